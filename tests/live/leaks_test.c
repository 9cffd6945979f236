/* croft leaks --pid. */
#include "live/subject.h"

#include <glib.h>
#include <jansson.h>
#include <signal.h>

enum { LEAKED = 23 };

/* A stale pointer, or one to the end of the block before, may hide a block or two. */
enum { HIDDEN_MOST = 2 };

static json_t *search(pid_t pid, const char *options, int status) {
  Outcome outcome = shell("croft leaks --pid %d --json - %s", pid, options);
  assert_status(outcome, status);
  return json_loads(outcome.out, 0, NULL);
}

static json_int_t blocks_of(const json_t *report, const char *total) {
  return json_integer_value(json_object_get(json_object_get(report, total), "blocks"));
}

static json_int_t lost_of_size(const json_t *report, json_int_t size, const char *kind) {
  json_t *leaks = json_object_get(json_array_get(json_object_get(report, "processes"), 0), "leaks"),
         *leak;
  size_t i;
  json_array_foreach(leaks, i, leak) {
    if (json_integer_value(json_object_get(leak, "block_size")) == size &&
        g_str_equal(json_string_value(json_object_get(leak, "kind")), kind)) {
      return json_integer_value(json_object_get(leak, "blocks"));
    }
  }
  return 0;
}

static void assert_finds_every_size(const char *command) {
  static const int sizes[] = {16, 48, 208, 4096, 8192, 65536, 1 << 20, 64 << 20};
  pid_t pid = subject_start(command);
  for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
    subject_tell(g_strdup_printf("hold %d %d", sizes[i] > 65536 ? 1 : 300, sizes[i]));
  }
  subject_tell("release 0");
  subject_tell("hold 1000 208");
  assert_in_range(blocks_of(search(pid, "", 0), "reachable"), 1000, 1020);
  for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
    subject_tell(g_strdup_printf("lose %d %d", sizes[i] > 65536 ? 3 : 200, sizes[i]));
  }
  json_t *report = search(pid, "", LEAKED);
  for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
    int count = sizes[i] > 65536 ? 3 : 200;
    assert_in_range(lost_of_size(report, sizes[i], "direct"), count - HIDDEN_MOST, count);
  }
  subject_tell("ping");
}

TEST(lost_blocks_of_every_size_are_found_and_free_ones_are_not) {
  assert_finds_every_size(PRELOADED "live_subject");
}

TEST(so_they_are_in_a_stripped_static_program) {
  assert_finds_every_size("live_subject_static");
}

TEST(a_list_is_lost_through_its_head) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("lose-list 5000 48");
  subject_tell("hold 100 16");
  json_t *report = search(pid, "", LEAKED);
  assert_int_equal(lost_of_size(report, 48, "direct"), 1);
  assert_in_range(lost_of_size(report, 48, "indirect"), 4999 - HIDDEN_MOST, 4999);
  assert_contains(shell("croft leaks --pid %d", pid).err,
                  "\n  48 bytes in 1 block directly lost, of size 48\n");
  assert_status(shell("croft leaks --pid %d --exit-code 0", pid), 0);
}

TEST(a_freed_block_keeps_nothing_and_nor_does_an_ended_threads_stack) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("orphan 100 96");
  subject_tell("lose-in-thread 112");
  json_t *report = search(pid, "", LEAKED);
  assert_in_range(lost_of_size(report, 96, "direct"), 100 - HIDDEN_MOST, 100);
  assert_in_range(lost_of_size(report, 112, "direct"), 100 - HIDDEN_MOST, 100);
  assert_in_range(blocks_of(report, "direct"), 0, 200);
}

TEST(samples_give_stacks_and_keep_no_block) {
  static const char *const options[] = {"profile", "recorder=.", "profile,guard"};
  for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
    pid_t pid =
        subject_start(g_strdup_printf(PRELOADED "CROFT_OPTIONS=%s live_subject", options[i]));
    subject_tell("hold 10000 1024");
    subject_tell("lose 20000 1024");
    assert_contains(shell("croft leaks --pid %d", pid).err, " among them allocated at\n    lose  ");
    json_int_t lost = lost_of_size(search(pid, "", LEAKED), 1024, "direct");
    assert_in_range(lost, i == 2 ? 19000 : 20000 - HIDDEN_MOST, 20000);
    shell_write("known", "leak:^lose$\n");
    assert_in_range(blocks_of(search(pid, "--suppressions known", LEAKED), "suppressed"), 1, 1000);
    subject_stop(NULL);
  }
}

TEST(busy_threads_and_forks_give_no_false_leak_and_take_no_harm) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("shuffle 6");
  for (int i = 0; i < 20; i++) {
    assert_status(shell("croft leaks --pid %d", pid), 0);
  }
  subject_tell("ping");
}

TEST(a_tree_is_searched_process_by_process) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("workers 3 0");
  assert_contains(shell("croft leaks --pid %d", pid).err, "which --tree includes");
  AWAIT(shell("croft leaks --pid %d --tree", pid).status == LEAKED);
  assert_int_equal(json_array_size(json_object_get(search(pid, "--tree", LEAKED), "processes")), 4);
}

TEST(a_suspended_process_is_searched_and_stays_suspended) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("lose 100 48");
  kill(pid, SIGSTOP);
  AWAIT(shell("grep -q 'T (stopped)' /proc/%d/status", pid).status == 0);
  search(pid, "", LEAKED);
  AWAIT(shell("grep -q 'T (stopped)' /proc/%d/status", pid).status == 0);
}

TEST(mistakes_are_named) {
  pid_t pid = subject_start("live_subject");
  assert_contains(shell("croft leaks --pid %d", pid).err, "is not running on Croft");
  assert_contains(shell("croft leaks --pid %d true", pid).err, "but not both");
  assert_contains(shell("croft leaks --pid %d --signal USR1", pid).err, "--signal needs a program");
  assert_contains(shell("croft leaks --tree true").err, "--tree needs --pid");
  assert_status(shell("croft leaks"), 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SUBJECT_TEST(lost_blocks_of_every_size_are_found_and_free_ones_are_not),
      SUBJECT_TEST(so_they_are_in_a_stripped_static_program),
      SUBJECT_TEST(a_list_is_lost_through_its_head),
      SUBJECT_TEST(a_freed_block_keeps_nothing_and_nor_does_an_ended_threads_stack),
      SUBJECT_TEST(samples_give_stacks_and_keep_no_block),
      SUBJECT_TEST(busy_threads_and_forks_give_no_false_leak_and_take_no_harm),
      SUBJECT_TEST(a_tree_is_searched_process_by_process),
      SUBJECT_TEST(a_suspended_process_is_searched_and_stays_suspended),
      SUBJECT_TEST(mistakes_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
