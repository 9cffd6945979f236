/* However a comparison ends, its finished rounds are kept and its processes are gone. */

#include "results.h"

/* In its sixth run, it leaves a daemon behind and hangs. */
static const char program[] = "echo >>count\n"
                              "[ $(wc -l <count) = 6 ] || exit 0\n"
                              "setsid sleep 100 &\n"
                              "touch stuck\n"
                              "sleep 100\n";

static Outcome stop_by(const char *signal, const char *options) {
  shell_write("program", program);
  return shell(UNTIL_ALL_ARE_GONE("rm -f count stuck r.json; "
                                  "croft compare --with system,croft --warmup 0 --json r.json %s "
                                  "sh program & until [ -e stuck ]; do sleep 0.02; done; "
                                  "kill -%s $!; wait $!; echo status $?"),
               options, signal);
}

TEST(ctrl_c_keeps_the_finished_rounds_and_leaves_no_process) {
  Outcome outcome = stop_by("INT", "--runs 50");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "status 130");
  assert_contains(outcome.out, "2 rounds");
  assert_true(json_is_true(json_object_get(saved(), "interrupted")));
  assert_int_equal(size_of(result(0), "samples"), 2);
  assert_int_equal(size_of(result(1), "samples"), 2);
}

TEST(the_load_stops_when_the_command_is_terminated) {
  Outcome outcome = stop_by("TERM", "--runs 2 --load 1");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "status 143");
  assert_int_equal(size_of(result(0), "samples"), 2);
  assert_failed(result(2), "stopped before");
}

TEST(even_sigkill_leaves_no_process) {
  Outcome outcome = stop_by("KILL", "--runs 2 --load 1");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "status 137");
}

TEST(an_early_interruption_does_not_replace_an_older_report) {
  Outcome outcome = shell(UNTIL_ALL_ARE_GONE(
      "echo old >r.json; rm -f stuck; croft compare --json r.json sh -c 'touch stuck; sleep 100' & "
      "until [ -e stuck ]; do sleep 0.02; done; kill -INT $!; wait $!; cat r.json"));
  assert_contains(outcome.out, "\nold\n");
}

TEST(the_report_is_written_even_if_nobody_reads_the_tables) {
  shell("rm -f r.json gone; croft compare --runs 2 --with system --json r.json -- "
        "sh -c 'until [ -e gone ]; do sleep 0.02; done' | { exec <&-; touch gone; }");
  assert_int_equal(size_of(result(0), "samples"), 2);
}

TEST(what_a_run_leaves_behind_is_killed) {
  assert_status(shell(UNTIL_ALL_ARE_GONE("croft compare --runs 1 --with system -- "
                                         "sh -c 'setsid sleep 100 & sleep 100 & true'")),
                0);
}

TEST(load_repeats_the_comparison_beside_busy_processes) {
  shell_write("census",
              "grep -ls \"(croft-load) . $(cat command) \" /proc/[0-9]*/stat | wc -l >>seen");
  /* A busy process has the command's name until it first runs. */
  shell_write("await-names", "while grep -qs \"(croft) . $(cat command) \" /proc/[0-9]*/stat; do\n"
                             "  sleep 0.01\n"
                             "done\n");
  Outcome outcome = shell(UNTIL_ALL_ARE_GONE(
      "sh -c 'echo $$ >command; exec croft compare --runs 1 --warmup 0 --load 2 --with system "
      "--prepare \"sh await-names\" --json r.json sh census'"));
  assert_status(outcome, 0);
  assert_string_equal(shell("cat seen").out, "0\n2\n");
  assert_true(number_of(result(0), "load") == 0 && number_of(result(1), "load") == 2);
  assert_contains(outcome.out, "beside 2 busy processes");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ctrl_c_keeps_the_finished_rounds_and_leaves_no_process),
      cmocka_unit_test(the_load_stops_when_the_command_is_terminated),
      cmocka_unit_test(even_sigkill_leaves_no_process),
      cmocka_unit_test(an_early_interruption_does_not_replace_an_older_report),
      cmocka_unit_test(the_report_is_written_even_if_nobody_reads_the_tables),
      cmocka_unit_test(what_a_run_leaves_behind_is_killed),
      cmocka_unit_test(load_repeats_the_comparison_beside_busy_processes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
