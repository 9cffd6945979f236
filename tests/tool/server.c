/* croft compare on servers. */

#include "results.h"

#include <unistd.h>

#define ONCE "rm -f ready stopped; croft compare --runs 1 --warmup 0 --settle 0 --json r.json "
#define READY "--ready 'test -e ready' "

enum { MIB = 1 << 20 };

TEST(the_server_is_on_the_contender_and_the_client_is_not) {
  Outcome outcome =
      shell(ONCE READY "--with croft:WHO=me --client 'subject >client; echo $WHO >>client' "
                       "-- sh -c 'subject >server; exec subject_server'");
  assert_status(outcome, 0);
  assert_contains(shell("cat server").out, "libcroft.so");
  assert_contains(shell("cat client").out, "libc.so.6\n\n");
  assert_status(shell("test -e stopped"), 0);
  assert_contains(text_of(result(0), "client"), "subject >client");
  assert_contains(outcome.out, "Memory after the client");
}

TEST(the_client_waits_until_the_server_is_ready) {
  assert_status(shell(ONCE READY "--with system --client 'test -e ready' "
                                 "-- sh -c 'sleep 0.3; exec subject_server'"),
                0);
}

TEST(memory_and_cpu_are_the_servers_with_its_children_and_shared_pages_count_once) {
  for (const char *const *how = (const char *const[]){"", "daemon", NULL}; *how != NULL; how++) {
    assert_status(shell(ONCE READY "--with system --client true subject_server workers %s", *how),
                  0);
    assert_in_range(number_of(result(0), "peak_rss_bytes"), 80 * MIB, 86 * MIB);
    assert_in_range(number_of(result(0), "rss_after_client_bytes"), 80 * MIB, 86 * MIB);
    assert_true(number_of(result(0), "cpu_s") >= 0.29);
  }
}

TEST(the_clients_memory_is_not_the_servers) {
  shell(ONCE READY "--with system --client 'FAULT=fat LD_PRELOAD=$BUILD/tests/libfaulty_malloc.so "
                   "subject' subject_server");
  assert_true(number_of(result(0), "peak_rss_bytes") < 8 * MIB);
}

TEST(memory_is_followed_over_time_and_read_again_after_the_client) {
  write_await_readings();
  shell(ONCE READY "--with system --client 'touch load; until [ -e loaded ]; do sleep 0.01; done; "
                   "sh await-readings $(cat stopwatch); "
                   "rm load; while [ -e loaded ]; do sleep 0.01; done' "
                   "sh -c 'echo $PPID >stopwatch; exec subject_server'");
  assert_in_range(number_of(result(0), "peak_rss_bytes"), 32 * MIB, 36 * MIB);
  assert_in_range(number_of(result(0), "rss_after_client_bytes"), 1, 4 * MIB);
  assert_in_range(highest_point(result(0)), 32 * MIB, 36 * MIB);
}

TEST(each_way_to_fail_has_its_own_message) {
  const char *cases[][2] = {
      {READY "--client true sh -c 'echo port is taken; exit 3'",
       "the server exited with status 3 before it was ready (it said: port is taken)"},
      {READY "--client true true", "the server exited with status 0 before it was ready"},
      {"--timeout 300ms --ready 'echo refused >&2; false' --client true subject_server",
       "the server was not ready after 300 ms: --ready exited with status 1 (it said: refused)"},
      {"--timeout 300ms --ready 'sleep 100' --client true subject_server", "--ready timed out"},
      {"--ready no-such-command --client true subject_server", "--ready exited with status 127"},
      {READY "--client 'echo no route >&2; exit 4' subject_server",
       "the client exited with status 4 (it said: no route)"},
      {READY "--timeout 2 --client 'sleep 100' subject_server",
       "the client timed out after 2.00 s"},
      {READY "--client 'kill -SEGV $(cat id); sleep 100' sh -c 'echo $$ >id; exec subject_server'",
       "the server was killed by SIGSEGV while the client was running"},
      {READY "--client true subject_server fragile",
       "the server was killed by SIGABRT while it was shutting down"},
      {READY "--client 'echo done' --metric 'n=([0-9]+) served' subject_server",
       "metric n, '([0-9]+) served', matched nothing in the output (it said: done)"}};
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
    Outcome outcome =
        shell(UNTIL_ALL_ARE_GONE(ONCE "--with system %s; echo status $?"), cases[i][0]);
    assert_status(outcome, 0);
    assert_contains(outcome.out, "status 1\n");
    assert_contains(outcome.err, cases[i][1]);
    assert_failed(result(0), cases[i][1]);
  }
}

TEST(a_server_that_dies_on_one_contender_is_measured_on_the_others) {
  assert_status(shell(ONCE READY "--with system,bad=system:BAD=1,croft --client true "
                                 "sh -c 'test -z \"$BAD\" && exec subject_server'"),
                0);
  assert_failed(result_for("bad"), "before it was ready");
  assert_int_equal(size_of(result_for("croft"), "samples"), 1);
}

TEST(a_server_that_never_gets_ready_by_itself_is_waited_for_only_once) {
  shell(ONCE "--with system,croft --timeout 200ms --ready false --client true subject_server");
  assert_failed(result_for("croft"), "was not tried");
}

TEST(a_daemon_and_a_server_behind_a_script_are_asked_to_stop) {
  const char *servers[] = {"subject_server daemon workers", "sh -c 'subject_server; true'"};
  for (size_t i = 0; i < 2; i++) {
    Outcome outcome =
        shell(UNTIL_ALL_ARE_GONE(ONCE READY "--with croft --client 'setsid sleep 100 &' "
                                            "%s && ls stopped"),
              servers[i]);
    assert_status(outcome, 0);
    assert_contains(outcome.out, "\nstopped\n");
  }
}

TEST(no_signal_leaves_a_server_or_a_client_running) {
  const char *cases[][3] = {{"INT", "daemon workers stubborn", "status 130\n"},
                            {"INT", "", "status 130\nstopped\n"},
                            {"KILL", "daemon workers", "status 137\n"}};
  for (size_t i = 0; i < 3; i++) {
    Outcome outcome =
        shell(UNTIL_ALL_ARE_GONE(
                  "rm -f stuck ready stopped; croft compare " READY
                  "--client 'setsid sleep 100 & touch stuck; sleep 100' subject_server %s & "
                  "until [ -e stuck ]; do sleep 0.02; done; kill -%s $!; wait $!; echo status $?; "
                  "ls stopped"),
              cases[i][1], cases[i][0]);
    assert_status(outcome, 0);
    assert_contains(outcome.out, cases[i][2]);
  }
}

TEST(a_server_may_run_as_another_user) {
  require("setpriv --reuid 65534 test -r \"$BUILD\"/lib/libcroft.so");
  assert_status(shell("chmod 777 . && " ONCE READY "--with croft --client true "
                      "setpriv --reuid 65534 \"$BUILD\"/tests/subject_server workers"),
                0);
}

TEST(redis_is_measured_under_its_benchmark) {
  require_package("redis-server", "command -v redis-server && command -v redis-benchmark");
  assert_status(shell(ONCE "--with glibc=libc.so.6,croft --ready 'redis-cli -s r.sock ping' "
                           "--client 'redis-benchmark -s r.sock -q -t set -n 2000' "
                           "--metric 'served=([0-9.]+) requests per second' "
                           "-- redis-server --port 0 --unixsocket r.sock"),
                0);
  assert_true(number_of(result(0), "served") > 0 && number_of(result(1), "served") > 0);
  assert_status(shell("test -e r.sock"), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_server_is_on_the_contender_and_the_client_is_not),
      cmocka_unit_test(the_client_waits_until_the_server_is_ready),
      cmocka_unit_test(
          memory_and_cpu_are_the_servers_with_its_children_and_shared_pages_count_once),
      cmocka_unit_test(the_clients_memory_is_not_the_servers),
      cmocka_unit_test(memory_is_followed_over_time_and_read_again_after_the_client),
      cmocka_unit_test(each_way_to_fail_has_its_own_message),
      cmocka_unit_test(a_server_that_dies_on_one_contender_is_measured_on_the_others),
      cmocka_unit_test(a_server_that_never_gets_ready_by_itself_is_waited_for_only_once),
      cmocka_unit_test(a_daemon_and_a_server_behind_a_script_are_asked_to_stop),
      cmocka_unit_test(no_signal_leaves_a_server_or_a_client_running),
      cmocka_unit_test(a_server_may_run_as_another_user),
      cmocka_unit_test(redis_is_measured_under_its_benchmark),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
