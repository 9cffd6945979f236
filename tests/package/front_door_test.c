/* What `make` says and does on a machine that lacks the command's packages, and then gets them. */
#include "support/shell.h"

/* Configures for real, but builds and installs nothing, which would take minutes. */
static const char cmake[] = "#!/bin/sh\n"
                            "case $1 in --build | --install) echo did $1; exit ;; esac\n"
                            "PATH=${PATH#*:} exec cmake \"$@\"\n";

#define MAKE                                                                                       \
  "PATH=$PWD/fake:$PATH MAKEFLAGS= make -C \"$SOURCE\" --no-print-directory BUILD=$PWD/b "
#define BARE "CXX=no-such-compiler PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR=$PWD/fake "

TEST(make_says_last_that_the_command_was_left_out_and_notices_new_packages) {
  shell("mkdir fake");
  shell_write("fake/cmake", cmake);
  shell("chmod +x fake/cmake");
  const char *goals[][2] = {{"", "did --build\n\nThe croft command was left out"},
                            {"install", "did --install\n\nThe croft command was left out"}};
  for (size_t i = 0; i < 2; i++) {
    Outcome outcome = shell(BARE MAKE "%s >log 2>&1 && tail -n 5 log", goals[i][0]);
    assert_status(outcome, 0);
    assert_contains(outcome.out, goals[i][1]);
    assert_contains(outcome.out, "apt install g++ libglib2.0-dev libjansson-dev libzstd-dev");
  }
  Outcome outcome = shell(MAKE "2>&1 && grep -q tool/cli/main.c b/compile_commands.json");
  assert_status(outcome, 0);
  assert_lacks(outcome.out, "left out");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(make_says_last_that_the_command_was_left_out_and_notices_new_packages),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
