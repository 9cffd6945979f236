/* croft profile --pid. */
#include "live/subject.h"
#include "process/request.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_diverted(pid_t pid) {
  Target target = target_open(pid);
  size_t limit;
  assert_true(
      target_read(&target, (uintptr_t)subject_published(pid).fast_limit, &limit, sizeof limit));
  target_close(&target);
  return limit == 0;
}

/* Whether 16 MiB of allocation leaves any trace in the log. */
static bool is_sampling(pid_t pid) {
  static char before[4096], after[4096];
  Target target = target_open(pid);
  uintptr_t log = subject_published(pid).reply.log;
  assert_true(target_read(&target, log, before, sizeof before));
  subject_tell("hold 16384 1024");
  subject_tell("release 0");
  assert_true(target_read(&target, log, after, sizeof after));
  target_close(&target);
  return memcmp(before, after, sizeof before) != 0;
}

/* Starts a long profile, and returns once the process has been asked to sample. */
static void begin_profile(pid_t pid, const char *options) {
  PublishedAllocator before = subject_published(pid), now;
  shell("rm -f status; { croft profile --pid %d --seconds 200 --folded folded %s 2>summary &"
        "echo $! >command; wait $!; echo $? >status; } >/dev/null 2>&1 &",
        pid, options);
  AWAIT((now = subject_published(pid)).request.session != before.request.session &&
        now.request.sampling_beat != before.request.sampling_beat);
}

static const char *await_end(void) {
  return shell("until [ -s status ]; do sleep 0.01; done; cat status summary").out;
}

static const char *end_profile(const char *signal) {
  shell("kill -%s $(cat command)", signal);
  return await_end();
}

static long folded_bytes(const char *function) {
  return atol(shell("awk '/;%s [0-9]*$/ {sum += $NF} END {print sum + 0}' folded", function).out);
}

/* The summary of a profile that lasts until the subject has leaked so many more blocks. */
static const char *profile_leaks(pid_t pid, const char *options, int count) {
  char line[32];
  snprintf(line, sizeof line, "await-leaks %d", count);
  begin_profile(pid, options);
  subject_tell(line);
  const char *summary = end_profile("TERM");
  assert_true(strncmp(summary, "0\n", 2) == 0);
  return summary;
}

static void assert_finds_the_leak(const char *command) {
  pid_t pid = subject_start(command);
  subject_tell("hold 8192 1024");
  subject_tell("leak 3");
  const char *summary = profile_leaks(pid, "--top 1 -o heap.pb.gz", 15000);
  assert_contains(summary, "allocated at\n    leak_slowly");
  assert_contains(summary, shell("cd \"$SOURCE\"/tests/live/programs && printf subject.c:%%s"
                                 " $(grep -n 'the leaking line' subject.c | cut -d: -f1)")
                               .out);
  assert_status(shell("gzip -dc heap.pb.gz | grep -qa leak_slowly"), 0);
  AWAIT(!is_diverted(pid));
}

TEST(a_slow_leak_stands_out_from_churn_and_from_older_blocks) {
  assert_finds_the_leak(PRELOADED "live_subject");
}

TEST(so_it_does_where_croft_is_linked_in) {
  assert_finds_the_leak("live_subject_linked");
}

TEST(the_summary_ranks_by_the_measure_that_was_asked_for) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("leak 1");
  assert_contains(profile_leaks(pid, "--top 1 --measure allocated", 2000),
                  "allocated at\n    churn");
  begin_profile(pid, "--top 1 --measure calls --interval 1");
  subject_tell("hold 200000 8");
  assert_contains(end_profile("TERM"), " 200,000 calls for 1.53 MiB, allocated at\n    hold");
}

TEST(a_tree_names_the_worker_that_leaks) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("workers 3 0");
  subject_tell("churn 1");
  const char *profile = "croft profile --pid %d --seconds 1 --interval 1 --top 1 %s";
  assert_contains(shell(profile, pid, "").err, "3 child processes on Croft, which --tree includes");
  char expected[100];
  snprintf(expected, sizeof expected, ", in live_subject (pid %d), allocated at\n    leak_slowly",
           atoi(shell("awk '{print $NF}' /proc/%1$d/task/%1$d/children", pid).out));
  AWAIT(strstr(shell(profile, pid, "--tree").err, expected) != NULL);
}

TEST(a_master_that_only_sleeps_has_its_workers_sampled) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("workers 3 0");
  AWAIT(strstr(shell("croft profile --pid %d --seconds 1 --interval 1 --top 1", pid).err,
               "allocated at\n    leak_slowly") != NULL);
}

TEST(names_come_from_the_running_program_after_an_upgrade_has_replaced_it) {
  assert_status(shell("cp \"$BUILD\"/tests/live_subject server"), 0);
  pid_t pid = subject_start(PRELOADED "./server");
  subject_tell("leak 1");
  assert_contains(profile_leaks(pid, "--interval 1", 1000), "leak_slowly");
  assert_status(shell("rm server && cp \"$BUILD\"/bin/croft server"), 0);
  assert_contains(profile_leaks(pid, "--interval 1", 1000), "leak_slowly");
}

TEST(each_profile_counts_what_is_left_of_its_own_blocks) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  begin_profile(pid, "--interval 1");
  subject_tell("hold 1000 100");
  subject_tell("hold 10 1000000");
  subject_tell("release 10");
  subject_tell("buffer 100");
  subject_tell("buffer 50000");
  subject_tell("buffer 3000000");
  subject_tell("buffer 9000000");
  assert_contains(end_profile("TERM"), "0\ncroft: heap growth");
  assert_int_equal(folded_bytes("hold"), 100 * 100 + 1000000);
  assert_in_range(folded_bytes("grow_buffer"), 8990000, 9010000);

  begin_profile(pid, "");
  subject_tell("hold 100000 160");
  end_profile("TERM");
  assert_in_range(folded_bytes("hold"), 14000000, 18000000);
  assert_int_equal(folded_bytes("grow_buffer"), 0);
}

TEST(a_cache_that_only_turns_over_is_no_growth_and_comes_after_a_smaller_leak) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("hold 16384 1024");
  begin_profile(pid, "--interval 16K");
  subject_tell("replace");
  subject_tell("hold 4096 256");
  const char *summary = end_profile("TERM"),
             *cache = strstr(summary, ", in place of older blocks, allocated at\n    replace_held");
  assert_contains(summary, "grew by 1.00 MiB\n");
  assert_non_null(cache);
  assert_contains(g_strndup(summary, (size_t)(cache - summary)), "allocated at\n    hold");
}

TEST(older_buffers_that_grow_count_with_what_they_gain) {
  static const size_t sizes[] = {1024, 16384, 131072};
  for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
    pid_t pid = subject_start(PRELOADED "live_subject");
    subject_tell(g_strdup_printf("hold %zu %zu", 16 * MIB / sizes[i], sizes[i]));
    begin_profile(pid, "--interval 4K");
    subject_tell(g_strdup_printf("lengthen %zu %zu", sizes[i], sizes[i] + sizes[i] / 4));
    const char *total = strstr(end_profile("TERM"), "grew by ");
    assert_non_null(total);
    assert_in_range(10 * atof(total + strlen("grew by ")), 40, 120);
    assert_in_range(folded_bytes("lengthen_held"), 3 * MIB, 12 * MIB);
    subject_stop(NULL);
  }
}

TEST(memory_that_rises_outside_the_heap_is_pointed_out) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  begin_profile(pid, "");
  subject_tell("map 33554432");
  assert_contains(end_profile("TERM"), "grew by 0 B\n  but resident memory rose by 32.");
}

TEST(a_process_that_samples_from_its_start_shows_its_whole_heap) {
  pid_t pid = subject_start(PRELOADED "CROFT_OPTIONS=profile live_subject");
  subject_tell("hold 65536 1024");
  Outcome outcome = shell("croft profile --pid %d --folded folded", pid);
  assert_contains(outcome.err, "croft: live heap of live_subject");
  assert_in_range(folded_bytes("hold"), 58 * MIB, 70 * MIB);
  assert_contains(shell("croft profile --pid %d --seconds 0.1", pid).err, "grew by 0 B");
  subject_tell("release 0");
  assert_status(shell("croft profile --pid %d --folded folded", pid), 0);
  assert_int_equal(folded_bytes("hold"), 0);
}

TEST(sampling_ends_by_itself_when_the_command_is_killed) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  begin_profile(pid, "");
  subject_tell("hold 1000 1000");
  assert_true(is_sampling(pid));
  end_profile("KILL");
  AWAIT(!is_sampling(pid) && !is_diverted(pid));
  subject_tell("ping");
}

TEST(a_newer_command_takes_over_and_the_older_says_so) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  begin_profile(pid, "");
  assert_status(shell("croft profile --pid %d --seconds 0.1", pid), 0);
  assert_contains(await_end(), "1\ncroft: another 'croft profile' has taken over");
}

TEST(the_process_opens_nothing_and_catches_no_signal) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("leak 1");
  const char *look = "ls /proc/%1$d/fd /proc/%1$d/task; grep SigCgt /proc/%1$d/status";
  const char *before = shell(look, pid).out;
  begin_profile(pid, "");
  AWAIT(subject_published(pid).reply.log != 0);
  assert_string_equal(shell(look, pid).out, before);
  end_profile("TERM");
}

TEST(blocks_stay_whole_while_commands_come_and_go_and_the_process_forks) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("shuffle 3");
  assert_status(shell("for interval in 1 4K 1M 1 4K 1M; do croft trim %1$d &"
                      "croft top --every 10ms --count 10 %1$d &"
                      "croft profile --pid %1$d --seconds 0.2 --interval $interval || exit;"
                      "wait $! || exit; done",
                      pid),
                0);
  subject_tell("ping");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SUBJECT_TEST(a_slow_leak_stands_out_from_churn_and_from_older_blocks),
      SUBJECT_TEST(so_it_does_where_croft_is_linked_in),
      SUBJECT_TEST(the_summary_ranks_by_the_measure_that_was_asked_for),
      SUBJECT_TEST(a_tree_names_the_worker_that_leaks),
      SUBJECT_TEST(a_master_that_only_sleeps_has_its_workers_sampled),
      SUBJECT_TEST(names_come_from_the_running_program_after_an_upgrade_has_replaced_it),
      SUBJECT_TEST(each_profile_counts_what_is_left_of_its_own_blocks),
      SUBJECT_TEST(a_cache_that_only_turns_over_is_no_growth_and_comes_after_a_smaller_leak),
      SUBJECT_TEST(older_buffers_that_grow_count_with_what_they_gain),
      SUBJECT_TEST(memory_that_rises_outside_the_heap_is_pointed_out),
      SUBJECT_TEST(a_process_that_samples_from_its_start_shows_its_whole_heap),
      SUBJECT_TEST(sampling_ends_by_itself_when_the_command_is_killed),
      SUBJECT_TEST(a_newer_command_takes_over_and_the_older_says_so),
      SUBJECT_TEST(the_process_opens_nothing_and_catches_no_signal),
      SUBJECT_TEST(blocks_stay_whole_while_commands_come_and_go_and_the_process_forks),
      SUBJECT_TEST(a_tree_names_the_worker_that_leaks),
      SUBJECT_TEST(a_master_that_only_sleeps_has_its_workers_sampled),
      SUBJECT_TEST(names_come_from_the_running_program_after_an_upgrade_has_replaced_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
