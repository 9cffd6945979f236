/* The manual pages and the completions know everything that the command accepts. */
#include "support/shell.h"

#include <stdio.h>
#include <string.h>

/* Calls `check` with each "COMMAND --OPTION" in the help. */
static void for_each_option(void (*check)(const char *command, const char *option)) {
  char *pairs = shell("for name in $(croft --help | sed -n 's/^  \\([a-z]*\\) .*/\\1/p'); do"
                      "  croft $name --help |"
                      "  sed -En \"s/^  (-., )?(--[a-z0-9-]*).*/$name \\2/p\"; done")
                    .out;
  assert_contains(pairs, "compare --with\n");
  for (char *line; (line = strsep(&pairs, "\n"))[0] != '\0';) {
    const char *command = strsep(&line, " ");
    if (strcmp(line, "--help") != 0) {
      check(command, line);
    }
  }
}

static const char *rendered(const char *page) {
  Outcome run = shell("groff -man -Tascii -P-cbou -ww -rHY=0 %s", page);
  assert_string_equal(run.err, "");
  return run.out;
}

static void check_page(const char *command, const char *option) {
  assert_status(shell("sed 's/\\\\-/-/g' \"$BUILD\"/share/man/man1/croft-%s.1 |"
                      "grep -A1 '^.TP' | grep -w -e %s || ! echo croft %s lacks %s",
                      command, option, command, option),
                0);
}

TEST(every_option_has_an_entry_in_its_manual_page) {
  for_each_option(check_page);
}

TEST(the_pages_render_without_warnings) {
  const char *pages = rendered("\"$BUILD\"/share/man/man1/*.1");
  assert_contains(pages, "croft-compare(1)");
  assert_contains(pages, "--target-time");
  assert_contains(pages, "CROFT_OPTIONS");
}

TEST(the_library_page_names_every_function) {
  shell_write("page", rendered("\"$SOURCE\"/docs/man/croft.3"));
  assert_string_equal(shell("grep -o 'croft_[a-z_]*(' \"$SOURCE\"/include/croft/croft.h |"
                            "while read -r name; do grep -qF $name page || echo $name; done")
                          .out,
                      "croft_visitor(\n");
}

/* What Tab offers at the end of the line, one a line. */
static const char *offered(const char *which_shell, const char *line) {
  Outcome run = shell("%s \"$SOURCE\"/tests/package/complete.%s \"$SOURCE\"/tool/cli '%s'",
                      which_shell, which_shell, line);
  assert_status(run, 0);
  return run.out;
}

static void check_completion(const char *command, const char *option) {
  static char line[64];
  static const char *in_bash, *in_zsh;
  char wanted[64];
  snprintf(wanted, sizeof wanted, "croft %s --", command);
  if (strcmp(line, wanted) != 0) {
    strcpy(line, wanted);
    in_bash = offered("bash", line);
    in_zsh = offered("zsh", line);
  }
  snprintf(wanted, sizeof wanted, "%s\n", option);
  assert_contains(in_bash, wanted);
  assert_contains(in_zsh, wanted);
}

TEST(both_shells_complete_every_option) {
  for_each_option(check_completion);
}

TEST(both_shells_complete_commands_workloads_choices_and_programs) {
  for (const char *const *each = (const char *const[]){"bash", "zsh", NULL}; *each; each++) {
    assert_string_equal(offered(*each, "croft com"), "compare\n");
    assert_string_equal(offered(*each, "croft bench gcb"), "gcbench\n");
    assert_string_equal(offered(*each, "croft bench churn/sm"), "churn/small\n");
    assert_string_equal(offered(*each, "croft bench --target-t"), "--target-time\n");
    assert_string_equal(offered(*each, "croft bench --container d"), "deque\n");
    assert_string_equal(offered(*each, "croft run --only m"), "malloc\n");
    assert_contains(offered(*each, "croft run -- sha256s"), "sha256sum\n");
    assert_contains(offered(*each, "croft leaks --top 3 sha256s"), "sha256sum\n");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_option_has_an_entry_in_its_manual_page),
      cmocka_unit_test(the_pages_render_without_warnings),
      cmocka_unit_test(the_library_page_names_every_function),
      cmocka_unit_test(both_shells_complete_every_option),
      cmocka_unit_test(both_shells_complete_commands_workloads_choices_and_programs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
