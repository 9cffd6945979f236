/* The runner of the software list must notice each way in which a job can go wrong. */
#include "support/shell.h"

#include <string.h>

#define RUN "\"$SOURCE/tests/software/run\" --build \"$BUILD\" --list jobs.txt "

static Outcome run(const char *jobs, const char *arguments) {
  shell_write("jobs.txt", jobs);
  return shell(RUN "%s", arguments);
}

TEST(each_kind_of_failure_is_named_and_the_other_jobs_still_run) {
  Outcome outcome = run("differs (printenv):\n  run printenv CROFT_OPTIONS\n"
                        "fails (dash):\n  run sh -c 'echo; test -z \"$LD_LIBRARY_PATH\"'\n"
                        "silent (true):\n  run true\n"
                        "escapes (echo):\n  run env -i echo text\n"
                        "unserved (echo):\n"
                        "  run sh -c 'LD_PRELOAD=${LD_PRELOAD#*:} exec /bin/echo text'\n"
                        "uncollected (echo): +libgc\n  run echo text\n"
                        "echo:\n  run echo text\n",
                        "");
  assert_status(outcome, 1);
  assert_contains(outcome.out, "FAILS on background: its output differs");
  assert_contains(outcome.out, "FAILS on croft: it ended with status 1");
  assert_contains(outcome.out, "FAILS on glibc: it printed nothing");
  assert_contains(outcome.out, "the preload did not reach echo; it reached env");
  assert_contains(outcome.out, "FAILS on croft: Croft did not serve malloc in echo");
  assert_contains(outcome.out, "FAILS on croft: Croft did not serve libgc's calls");
  assert_contains(outcome.out, "1 of 7 jobs agree");
}

TEST(a_job_that_hangs_is_ended_with_all_that_it_started) {
  shell("printf 'sleep:\\n  setsid sleep 999 & echo $! >%%s/pid; wait\\n' \"$PWD\" >jobs.txt");
  Outcome outcome = shell(RUN "--limit 2");
  assert_contains(outcome.out, "it did not end in time");
  assert_status(shell("test -s pid && ! test -e /proc/$(cat pid)"), 0);
}

TEST(one_job_runs_alone_and_the_table_has_the_worst_first) {
  const char *jobs = "\xef\xbb\xbf"
                     "even (dd):\r\n  run dd bs=9M count=1 if=/dev/zero | cksum\r\n\r\n"
                     "broken:\r\n\tfalse\r\n"
                     "large (dd):\r\n  run sh -c 'dd bs=1${LD_LIBRARY_PATH:+00}M count=1 "
                     "if=/dev/zero of=/dev/null; echo'\r\n";
  Outcome outcome = run(jobs, "--on croft even large");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "[  2/2] large");
  assert_contains(strstr(outcome.out, "\nlarge "), "\neven ");
}

TEST(mistakes_in_the_list_or_the_arguments_are_named) {
  const char *mistakes[][3] = {{"  run true\n", "", "jobs.txt:1: this command comes before"},
                               {"a:\n\nrun true\n", "", "jobs.txt:3: expected 'NAME: PACKAGE"},
                               {"a: +fast\n", "", "+fast is not one of"},
                               {"a:\na:\n", "", "already a job called a"},
                               {"a:\n", "b", "'b' is not one of: a"},
                               {"a:\n", "--on musl", "'musl' is not one of"}};
  for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
    Outcome outcome = run(mistakes[i][0], mistakes[i][1]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, mistakes[i][2]);
  }
}

TEST(the_manual_lists_every_job) {
  Outcome outcome = shell("cd \"$SOURCE\"; sed -n 's/^\\([^ #][^ :]*\\).*/\\1/p' "
                          "tests/software/jobs.txt | while read -r job; do "
                          "grep -qF \"\\`$job\\`\" docs/software.md || echo $job; done");
  assert_status(outcome, 0);
  assert_string_equal(outcome.out, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_kind_of_failure_is_named_and_the_other_jobs_still_run),
      cmocka_unit_test(a_job_that_hangs_is_ended_with_all_that_it_started),
      cmocka_unit_test(one_job_runs_alone_and_the_table_has_the_worst_first),
      cmocka_unit_test(mistakes_in_the_list_or_the_arguments_are_named),
      cmocka_unit_test(the_manual_lists_every_job),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
