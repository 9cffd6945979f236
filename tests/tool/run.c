/* croft run, and the command's front door. */

#include "support/shell.h"

#include <signal.h>
#include <string.h>

#define ON_CROFT_MALLOC "/lib/libcroft.so"
#define ON_CROFT_GC "/lib/croft/libgc.so.1"

TEST(help_and_version_work_and_mistakes_are_named) {
  assert_contains(shell("croft --help").out, "compare");
  assert_contains(shell("croft --version").out, "croft 0.");
  assert_contains(shell("croft help run").out, "--only malloc|gc");
  const char *mistakes[][2] = {{"frobnicate", "'frobnicate'"},
                               {"run", "no program"},
                               {"run --fast true", "'--fast'"},
                               {"run --only", "--only needs a value"},
                               {"run --only heap true", "'heap'"},
                               {"run --stats=1 true", "--stats takes no value"},
                               {"run --collect=all true", "'all'"},
                               {"run --only gc --collect true", "cannot be combined"},
                               {"run --check --stats true", "cannot be combined"},
                               {"run no-such-program", "'no-such-program'"},
                               {"run /etc/passwd", "Permission denied"}};
  for (size_t i = 0; i < sizeof mistakes / sizeof mistakes[0]; i++) {
    Outcome outcome = shell("croft %s", mistakes[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, mistakes[i][1]);
  }
}

TEST(croft_serves_the_program_and_its_children) {
  assert_contains(shell("croft run -- subject").out, ON_CROFT_MALLOC);
  assert_contains(shell("croft run sh -c 'subject; true'").out, ON_CROFT_MALLOC);
}

TEST(status_signals_streams_and_process_id_are_the_programs) {
  Outcome outcome = shell("echo in | croft run sh -c 'cat; echo err >&2; exit 42'");
  assert_status(outcome, 42);
  assert_string_equal(outcome.out, "in\n");
  assert_string_equal(outcome.err, "err\n");
  assert_int_equal(shell("exec croft run sh -c 'kill -USR1 $$'").signal, SIGUSR1);
  assert_status(shell("exec croft run sh -c \"test \\$\\$ = $$\""), 0);
  /* The allocator's own, on its control group, are closed by exec. */
  const char *inherited =
      "sh -c 'env -u LD_PRELOAD ls /proc/self/fd; grep -E \"^Sig(Ign|Blk)\" /proc/self/status'";
  assert_string_equal(shell("trap '' HUP; croft run %s <&-", inherited).out,
                      shell("trap '' HUP; %s <&-", inherited).out);
}

TEST(options_after_the_program_are_the_programs) {
  assert_string_equal(shell("croft run echo --stats --help ''").out, "--stats --help \n");
}

TEST(existing_preloads_and_options_are_kept) {
  Outcome outcome = shell("LD_PRELOAD=$BUILD/tests/liboverrides_nothing.so CROFT_OPTIONS=huge=off "
                          "croft run --stats sh -c 'echo $CROFT_OPTIONS; cat /proc/self/maps'");
  assert_contains(outcome.out, "huge=off,stats=1\n");
  assert_contains(outcome.out, "liboverrides_nothing.so");
  assert_contains(outcome.out, "libcroft.so");
}

TEST(stats_appear_only_when_asked_for) {
  assert_contains(shell("croft run --stats subject").err, "peak");
  assert_string_equal(shell("croft run subject").err, "");
}

TEST(a_program_that_ignores_preloads_is_pointed_out_and_still_runs) {
  Outcome outcome = shell("croft run subject_static");
  assert_status(outcome, 0);
  assert_contains(outcome.err, "subject_static is statically linked");
  outcome =
      shell("echo \"#!$BUILD/tests/subject_static\" >script; chmod +x script; croft run ./script");
  assert_contains(outcome.err, "interpreter ignores LD_PRELOAD");
}

TEST(a_setuid_program_is_pointed_out) {
  require("cp $BUILD/tests/subject setuid && chown 65534 setuid && chmod u+s setuid && "
          "! findmnt -no OPTIONS -T . | grep -q nosuid");
  assert_contains(shell("croft run ./setuid").err, "is setuid");
}

TEST(the_collector_takes_over_despite_an_rpath) {
  assert_lacks(shell("LD_LIBRARY_PATH=$BUILD/lib/croft subject_with_rpath").out, ON_CROFT_GC);
  Outcome outcome = shell("croft run subject_with_rpath");
  assert_contains(outcome.out, ON_CROFT_GC);
  assert_contains(outcome.out, ON_CROFT_MALLOC);
  assert_contains(shell("croft run env subject_with_rpath").out, ON_CROFT_GC);
  assert_contains(
      shell("echo subject_with_rpath >wrapper; chmod +x wrapper; croft run ./wrapper").out,
      ON_CROFT_GC);
}

TEST(programs_without_libgc_do_not_get_the_collector) {
  assert_lacks(shell("croft run cat /proc/self/maps").out, "libgc");
  assert_contains(shell("croft run subject_private_gc").out, "libprivate_gc.so");
}

TEST(only_chooses_one_half) {
  Outcome outcome = shell("croft run --only malloc subject_with_rpath");
  assert_contains(outcome.out, ON_CROFT_MALLOC);
  assert_lacks(outcome.out, ON_CROFT_GC);
  outcome = shell("croft run --only gc subject_with_rpath");
  assert_contains(outcome.out, ON_CROFT_GC);
  assert_lacks(outcome.out, ON_CROFT_MALLOC);
}

TEST(collect_serves_malloc_and_libgc_from_one_collector) {
  Outcome outcome = shell("croft run --collect subject_with_rpath | grep -c libcroft-collect.so");
  assert_string_equal(outcome.out, "2\n");
  assert_string_equal(shell("croft run --collect=only printenv CROFT_COLLECT").out, "only\n");
  assert_string_equal(shell("CROFT_COLLECT=only croft run --collect printenv CROFT_COLLECT").out,
                      "\n");
}

TEST(a_copy_in_a_folder_with_spaces_finds_its_own_libraries) {
  Outcome outcome = shell("mkdir -p 'a b/bin' 'a b/lib/croft' && cp $BUILD/bin/croft 'a b/bin' && "
                          "cp -L $BUILD/lib/libcroft.so 'a b/lib' && "
                          "cp -P $BUILD/lib/croft/lib*gc.so* 'a b/lib/croft' && "
                          "ln -s 'a b/bin/croft' link && ./link run subject_with_rpath");
  assert_contains(outcome.out, "a b" ON_CROFT_MALLOC);
  assert_contains(outcome.out, "a b/lib/croft/libcroft-gc.so");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(help_and_version_work_and_mistakes_are_named),
      cmocka_unit_test(croft_serves_the_program_and_its_children),
      cmocka_unit_test(status_signals_streams_and_process_id_are_the_programs),
      cmocka_unit_test(options_after_the_program_are_the_programs),
      cmocka_unit_test(existing_preloads_and_options_are_kept),
      cmocka_unit_test(stats_appear_only_when_asked_for),
      cmocka_unit_test(a_program_that_ignores_preloads_is_pointed_out_and_still_runs),
      cmocka_unit_test(a_setuid_program_is_pointed_out),
      cmocka_unit_test(the_collector_takes_over_despite_an_rpath),
      cmocka_unit_test(programs_without_libgc_do_not_get_the_collector),
      cmocka_unit_test(only_chooses_one_half),
      cmocka_unit_test(collect_serves_malloc_and_libgc_from_one_collector),
      cmocka_unit_test(a_copy_in_a_folder_with_spaces_finds_its_own_libraries),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
