/* croft compare, from the outside. */

#include "results.h"

#include <string.h>

#define ONCE "croft compare --runs 1 --warmup 0 --json r.json "
#define FAULTY "$BUILD/tests/libfaulty_malloc.so"

TEST(installed_contenders_are_found_and_fully_measured) {
  Outcome outcome = shell("croft compare --runs 3 --json r.json -- subject");
  assert_status(outcome, 0);
  assert_string_equal(outcome.err, "");
  assert_string_equal(text_of(result(0), "contender"), "system");
  const char *names[] = {"system", "croft", "jemalloc"};
  for (size_t i = 0; i < 3; i++) {
    json_t *entry = result_for(names[i]);
    assert_string_equal(text_of(entry, "workload"), "subject");
    assert_true(number_of(entry, "wall_s") > 0 && number_of(entry, "page_faults") > 10);
    assert_true(number_of(entry, "cpu_s") >= 0 && number_of(entry, "context_switches") >= 0);
    assert_int_equal(size_of(entry, "samples"), 3);
  }
  assert_lacks(outcome.out, "libgc");
  assert_lacks(outcome.out, "\033");
  json_t *machine = json_object_get(saved(), "machine");
  assert_contains(shell("uname -r").out, text_of(machine, "kernel"));
  assert_true(strlen(text_of(machine, "huge_pages")) > 0);
  assert_contains(text_of(json_object_get(machine, "libraries"), "jemalloc"), "5.");
}

TEST(collectors_join_when_the_program_uses_one) {
  assert_status(shell(ONCE "sh -c 'subject_with_rpath; true'"), 0);
  const char *names[] = {"system", "croft", "libgc", "croft-gc"};
  for (size_t i = 0; i < 4; i++) {
    json_t *entry = result_for(names[i]);
    assert_in_range(number_of(entry, "collections"), 3, 10);
    assert_true(number_of(entry, "gc_heap_bytes") >= 100000);
    assert_true(number_of(entry, "longest_pause_s") > 0);
    assert_true(number_of(entry, "total_pause_s") > number_of(entry, "longest_pause_s"));
  }
}

TEST(malloc_on_the_collector_is_a_contender) {
  shell(ONCE "--with collect,collect-only -- lua5.4 -e 'for i = 1, 1e5 do local s = "
             "(\"x\"):rep(999) end'");
  assert_contains(text_of(result(0), "use"), "croft run --collect -- lua5.4");
  assert_true(number_of(result(1), "collections") > 0);
}

TEST(peak_memory_is_the_programs_and_not_the_commands) {
  shell("croft compare --runs 5 --json r.json --with system,fat=" FAULTY ":FAULT=fat subject");
  assert_in_range(number_of(result(0), "peak_rss_bytes"), 256 << 10, 3 << 20);
  assert_in_range(number_of(result(1), "peak_rss_bytes"), 32 << 20, 38 << 20);
  json_t *ratio = json_object_get(json_object_get(result(1), "ratios"), "peak_rss_bytes");
  assert_true(json_is_true(json_object_get(ratio, "clear")));
  assert_true(json_is_false(json_object_get(result(1), "no_worse")));
}

TEST(memory_over_time_follows_the_programs_children) {
  write_await_readings();
  shell(ONCE "--with system -- sh -c 'FAULT=fat LD_PRELOAD=" FAULTY " sh -c \"unset FAULT; "
             "sh await-readings $PPID; true\"; true'");
  assert_in_range(highest_point(result(0)), 30 << 20, 38 << 20);
}

TEST(a_faulty_contender_fails_with_its_reason_and_the_others_finish) {
  Outcome outcome = shell("croft compare --runs 2 --timeout 2 --json r.json "
                          "--with status=" FAULTY ":FAULT=status,crash=" FAULTY ":FAULT=crash "
                          "--with hang=" FAULTY ":FAULT=hang,libgc,croft,sound=" FAULTY " "
                          "--with idle=$BUILD/tests/liboverrides_nothing.so subject");
  assert_status(outcome, 0);
  assert_failed(result_for("status"), "exited with status 7 instead of 0");
  assert_failed(result_for("crash"), "was killed by SIGSEGV (it said: heap is broken)");
  assert_failed(result_for("hang"), "timed out after 2.00 s");
  assert_failed(result_for("libgc"), "subject does not use libgc");
  assert_failed(result_for("idle"), "did not serve malloc: the calls went to libc.so.6");
  assert_int_equal(size_of(result_for("croft"), "samples"), 2);
  assert_int_equal(size_of(result_for("sound"), "samples"), 2);
  assert_contains(outcome.out, "ratios to croft");
  assert_contains(outcome.out, "crash failed: ");
}

TEST(a_contender_that_fails_late_loses_its_earlier_samples) {
  shell("croft compare --runs 4 --json r.json --with system,flaky=system:FLAKY=1 -- "
        "sh -c 'test -z \"$FLAKY\" || { echo >>count; test $(wc -l <count) != 4; }'");
  assert_failed(result_for("flaky"), "status 1 instead of 0");
  assert_int_equal(size_of(result(0), "samples"), 4);
}

TEST(a_program_that_escapes_the_preload_gives_no_number) {
  const char *cases[][2] = {{"subject_static", "statically linked"},
                            {"sh -c 'subject_static; true'", "not loaded into subject_static"},
                            {"subject_own_malloc", "subject_own_malloc has its own"}};
  for (size_t i = 0; i < 3; i++) {
    assert_status(shell(ONCE "--with system,croft,glibc -- %s", cases[i][0]), 0);
    assert_true(number_of(result(0), "wall_s") > 0);
    assert_failed(result(1), cases[i][1]);
    assert_failed(result(2), cases[i][1]);
  }
  assert_contains(text_of(result(0), "note"), "malloc came from subject_own_malloc");
  assert_status(shell(ONCE "--with croft subject_static"), 1);
}

TEST(a_program_that_takes_the_address_of_malloc_is_not_mistaken_for_having_its_own) {
  shell(ONCE "--with glibc,croft subject_fixed");
  assert_true(number_of(result(0), "wall_s") > 0 && number_of(result(1), "wall_s") > 0);
}

TEST(a_program_may_always_exit_with_another_status) {
  Outcome outcome = shell(
      ONCE
      "--with croft,jemalloc -- sh -c 'printf \"no match\\ntrace:\\n  in main\\n\" >&2; exit 3'");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "exits with status 3");
  assert_contains(outcome.err, "says: no match\n");
  assert_true(number_of(result(1), "wall_s") > 0);
}

TEST(every_run_gets_its_preparation_and_its_input_and_rounds_are_interleaved) {
  shell_write("input", "i\n");
  assert_status(shell("croft compare --runs 3 --warmup 2 --input input --prepare 'echo p >>log' "
                      "--with system:WHO=a,system:WHO=b -- sh -c 'cat >>log; echo $WHO >>log'"),
                0);
  const char *log = shell("tr -d '\\n' <log").out;
  assert_int_equal(strlen(log), 5 * 6);
  for (; *log != '\0'; log += 6) {
    assert_true(strncmp(log, "piapib", 6) == 0 || strncmp(log, "pibpia", 6) == 0);
  }
}

TEST(a_failed_preparation_stops_everything) {
  Outcome outcome = shell("croft compare --prepare 'echo why >&2; exit 4' touch unprepared");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "exited with status 4: why");
  assert_status(shell("test -e unprepared"), 1);
}

TEST(settings_reach_the_program_and_the_line_to_paste_reproduces_them) {
  const char *with[][2] = {
      {"'jemalloc:MALLOC_CONF=narenas:1\\,tcache:false'", "MALLOC_CONF=narenas:1,tcache:false\n"},
      {"croft:huge=off:cache=5", "CROFT_OPTIONS=huge=off,cache=5\n"},
      {"croft:divisor=6", "GC_FREE_SPACE_DIVISOR=6\n"},
      {"system:generational", "GC_PAUSE_TIME_TARGET=999999\n"}};
  for (size_t i = 0; i < 4; i++) {
    assert_contains(shell(ONCE "--show-output --with %s env", with[i][0]).out, with[i][1]);
    assert_contains(shell("%s", text_of(result(0), "use")).out, with[i][1]);
  }
  shell(ONCE "--with jemalloc,croft -- sh -c 'subject; echo \"$0\"' \"it's \\$HOME\"");
  assert_contains(shell("%s", text_of(result(0), "use")).out, "libjemalloc.so.2\nit's $HOME\n");
  assert_contains(shell("%s", text_of(result(1), "use")).out, "libcroft.so\nit's $HOME\n");
}

TEST(a_time_budget_ends_the_rounds) {
  shell("croft compare --time 1ms --json r.json --with system,system true");
  assert_int_equal(size_of(result_for("system #2"), "samples"), 3);
}

TEST(a_program_that_floods_its_output_is_measured) {
  shell(ONCE "--with system -- sh -c 'yes | head -c 30000000 | tee /dev/stderr'");
  assert_true(number_of(result(0), "peak_rss_bytes") < 16 << 20);
}

TEST(bad_input_is_named_before_anything_runs) {
  const char *mistakes[][2] = {{"--with system,hoard", "'hoard'"},
                               {"--with system,", "--with needs NAME"},
                               {"--with lea", "'lea'"},
                               {"--with x=/no/such.so", "/no/such.so"},
                               {"--with x=/etc/passwd", "not a shared library"},
                               {"--with jemalloc:divisor=3", "no setting 'divisor=3'"},
                               {"--with libgc:divisor=many", "'many'"},
                               {"--with croft:hugh=off", "'hugh=off'"},
                               {"--with croft:huge=maybe", "'huge=maybe'"},
                               {"--runs 0", "--runs"},
                               {"--runs 3x", "'3x'"},
                               {"--time soon", "'soon'"},
                               {"--load -1", "--load"},
                               {"--input missing", "'missing'"},
                               {"--input .", "'.'"},
                               {"--json /no/such/r.json", "/no/such/r.json"},
                               {"--html .", "Is a directory"},
                               {"--json --runs 3", "file name is missing"},
                               {"--json x --csv x", "'x'"},
                               {"-- no-such-program", "'no-such-program'"},
                               {"'ls -l'", "separate words"}};
  for (size_t i = 0; i < sizeof mistakes / sizeof mistakes[0]; i++) {
    Outcome outcome = shell("croft compare %s touch ran", mistakes[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, mistakes[i][1]);
  }
  assert_status(shell("test -e ran || test -e x"), 1);
  assert_string_equal(
      shell("echo old >kept; croft compare --json kept --runs 0 true; cat kept").out, "old\n");
}

TEST(a_full_disk_is_reported_and_the_other_reports_are_still_written) {
  Outcome outcome = shell("croft compare --runs 1 --with system --json /dev/full --csv r.csv true");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "No space left");
  assert_contains(shell("cat r.csv").out, "true,0,system");
}

TEST(a_terminal_gets_progress_and_colour_unless_that_is_declined) {
  const char *command = "TERM=xterm script -qec 'croft compare --runs 2 --with system,croft "
                        "sleep 0.1' /dev/null";
  Outcome outcome = shell("NO_COLOR= %s", command);
  assert_contains(outcome.out, " left  ");
  assert_contains(outcome.out, "\033[1m");
  assert_lacks(shell("NO_COLOR=1 %s", command).out, "\033[0m");
}

TEST(the_demo_measures_both_programs_on_both_contenders) {
  Outcome outcome = shell("$SOURCE/scripts/demo $BUILD --runs 1 --warmup 0");
  assert_status(outcome, 0);
  assert_string_equal(outcome.err, "");
  assert_contains(outcome.out, "ratios to glibc");
  assert_contains(outcome.out, "ratios to libgc");
  assert_lacks(outcome.out, "failed");
}

TEST(a_standard_output_that_fails_is_named_and_costs_no_report) {
  const char *ways[][2] = {{">/dev/full", "No space left"}, {">&- <&-", "Bad file descriptor"}};
  for (size_t i = 0; i < 2; i++) {
    Outcome outcome = shell("rm -f r.json; " ONCE "--with system true %s", ways[i][0]);
    assert_status(outcome, 1);
    assert_contains(outcome.err, ways[i][1]);
    assert_int_equal(size_of(result(0), "samples"), 1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_standard_output_that_fails_is_named_and_costs_no_report),
      cmocka_unit_test(installed_contenders_are_found_and_fully_measured),
      cmocka_unit_test(collectors_join_when_the_program_uses_one),
      cmocka_unit_test(malloc_on_the_collector_is_a_contender),
      cmocka_unit_test(peak_memory_is_the_programs_and_not_the_commands),
      cmocka_unit_test(memory_over_time_follows_the_programs_children),
      cmocka_unit_test(a_faulty_contender_fails_with_its_reason_and_the_others_finish),
      cmocka_unit_test(a_contender_that_fails_late_loses_its_earlier_samples),
      cmocka_unit_test(a_program_that_escapes_the_preload_gives_no_number),
      cmocka_unit_test(
          a_program_that_takes_the_address_of_malloc_is_not_mistaken_for_having_its_own),
      cmocka_unit_test(a_program_may_always_exit_with_another_status),
      cmocka_unit_test(every_run_gets_its_preparation_and_its_input_and_rounds_are_interleaved),
      cmocka_unit_test(a_failed_preparation_stops_everything),
      cmocka_unit_test(settings_reach_the_program_and_the_line_to_paste_reproduces_them),
      cmocka_unit_test(a_time_budget_ends_the_rounds),
      cmocka_unit_test(a_program_that_floods_its_output_is_measured),
      cmocka_unit_test(bad_input_is_named_before_anything_runs),
      cmocka_unit_test(a_full_disk_is_reported_and_the_other_reports_are_still_written),
      cmocka_unit_test(a_terminal_gets_progress_and_colour_unless_that_is_declined),
      cmocka_unit_test(the_demo_measures_both_programs_on_both_contenders),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
