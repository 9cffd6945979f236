/* Processes that cannot be looked into, or whose data is wrong. */
#include "live/subject.h"
#include "process/refusal.h"
#include "process/request.h"
#include "stack/log.h"
#include "symbols/notes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "

/* All three commands must fail with this message, and print no figures. */
static void assert_refused(const char *croft, pid_t pid, const char *message) {
  static const char *const commands[] = {"top --json -", "trim", "profile --seconds 0.1 --pid"};
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    Outcome outcome = shell("%s %s %d", croft, commands[i], pid);
    assert_status(outcome, 1);
    assert_contains(outcome.err, message);
    assert_string_equal(outcome.out, "");
  }
}

TEST(a_process_that_is_not_on_croft_or_not_there_is_named) {
  pid_t pid = subject_start("live_subject");
  assert_refused("croft", pid, "is not running on Croft");
  assert_refused("croft", INT32_MAX, "there is no process 2147483647");
  assert_contains(shell("croft top redis").err, "'redis' is not a process id");
  assert_status(shell("croft top"), 2);
  assert_status(shell("croft trim 1 2"), 2);
}

TEST(another_version_is_named_and_nothing_is_written_to_it) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  Target target = target_open(pid);
  uintptr_t allocator = notes_find(&target, true).allocators.addresses[0];
  PublishedHeader future = {"9.9.9", ALLOCATOR_LAYOUT + 1};
  assert_true(target_write(&target, allocator, &future, sizeof future));
  assert_refused("croft", pid, "incompatible build of Croft, version 9.9.9");
  PublishedAllocator published;
  assert_true(target_read(&target, allocator, &published, sizeof published));
  assert_memory_equal(&published.request, &(RemoteRequest){0}, sizeof published.request);
}

TEST(another_user_and_a_missing_capability_are_told_apart) {
  require(AS_NOBODY "true");
  assert_status(shell("chmod 755 . && install \"$BUILD\"/bin/croft "
                      "\"$BUILD\"/tests/live_subject_static ."),
                0);
  pid_t pid = subject_start("./live_subject_static");
  assert_refused(AS_NOBODY "./croft", pid, "belongs to another user, root; run this command with");
  subject_stop(NULL);
  pid = subject_start(AS_NOBODY "./live_subject_static");
  assert_refused("setpriv --bounding-set -sys_ptrace ./croft", pid, "lacks the capability");
}

TEST(each_other_refusal_has_its_own_remedy) {
  assert_contains(refusal_explain(&(AccessContext){.yama_scope = 1}), "ptrace_scope=0");
  assert_contains(
      refusal_explain(&(AccessContext){.yama_scope = 3, .is_root = true, .may_trace = true}),
      "even to root");
  assert_contains(refusal_explain(&(AccessContext){.yama_scope = 1, .other_user = "redis"}),
                  "another user, redis");
  assert_contains(refusal_explain(&(AccessContext){.privileged = true}), "not dumpable");
  assert_contains(refusal_explain(&(AccessContext){.other_group = true}), "another group");
  assert_contains(
      refusal_explain(&(AccessContext){.yama_scope = 1, .is_root = true, .may_trace = true}),
      "security module");
}

/* Replaces a word of the sleeping process by a likely troublemaker, for as long as `command` runs.
 */
static void run_on_damage(const Target *target, uintptr_t address, const char *command) {
  uint64_t old;
  assert_true(target_read(target, address, &old, sizeof old));
  const uint64_t values[] = {0, 8, old + 8, old - 8, address, UINT32_MAX, INT64_MAX, UINT64_MAX};
  uint64_t value = values[(size_t)rand() % COUNT_OF(values)];
  assert_true(target_write(target, address, &value, sizeof value));
  Outcome outcome = shell("timeout 60 croft %s %d", command, target->pid);
  if (outcome.status > 1) {
    print_error("croft %s, with %#" PRIx64 " in place of %#" PRIx64 "\n", command, value, old);
    assert_status(outcome, 0);
  }
  assert_true(target_write(target, address, &old, sizeof old));
}

TEST(damaged_data_neither_crashes_nor_hangs_the_command) {
  pid_t pid = subject_start(PRELOADED "CROFT_OPTIONS=profile live_subject");
  subject_tell("hold 4096 1024");
  subject_tell("buffer 1000000");
  Target target = target_open(pid);
  uintptr_t allocator = notes_find(&target, true).allocators.addresses[0];
  PublishedAllocator published;
  StackLog log;
  assert_true(request_read(&target, allocator, &published));
  assert_true(target_read(&target, published.reply.log, &log, sizeof log));
  srand(1);
  for (size_t at = 0; at < 3 * sizeof published; at += sizeof(uint64_t)) {
    run_on_damage(&target, allocator + at % sizeof published, "top --every 1ms --count 1");
    run_on_damage(&target, allocator + at % sizeof published, "leaks --exit-code 0 --pid");
  }
  for (size_t at = 0; at < min_size(log.used, 400); at += sizeof(uint64_t)) {
    run_on_damage(&target, published.reply.log + at, "profile -o heap.pb.gz --pid");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SUBJECT_TEST(a_process_that_is_not_on_croft_or_not_there_is_named),
      SUBJECT_TEST(another_version_is_named_and_nothing_is_written_to_it),
      SUBJECT_TEST(another_user_and_a_missing_capability_are_told_apart),
      cmocka_unit_test(each_other_refusal_has_its_own_remedy),
      SUBJECT_TEST(damaged_data_neither_crashes_nor_hangs_the_command),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
