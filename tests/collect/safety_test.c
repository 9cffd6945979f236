/* --collect frees no block that a correct program can reach, and cuts no wait short. */
#include "support/shell.h"

#include <stdlib.h>
#include <string.h>

enum { CANNOT_BE_TRIED = 77 };

static Outcome run(const char *program, const char *scene) {
  Outcome outcome =
      shell("LD_PRELOAD=$BUILD/lib/croft/libcroft-collect.so collect_%s %s", program, scene);
  require(outcome.status == CANNOT_BE_TRIED ? "false" : "true");
  return outcome;
}

static void all_are_kept(void **scene) {
  Outcome outcome = run("hider", *scene);
  assert_string_equal(outcome.err, "");
  assert_string_equal(outcome.out, "kept 32, collecting\n");
}

/* A stale word may keep a few, and the kernel's ring still shows the 16 requests that were last. */
static void they_are_freed(void **scene) {
  Outcome outcome = run("hider", *scene);
  assert_contains(outcome.out, ", collecting");
  assert_in_range(atoi(outcome.out + strlen("kept ")), 0, 20);
}

static void collecting_stops(void **state) {
  const char *const *scene_and_reason = *state;
  Outcome outcome = run("hider", scene_and_reason[0]);
  assert_contains(outcome.out, "kept 32,");
  assert_contains(outcome.err, scene_and_reason[1]);
  assert_ptr_equal(strchr(outcome.err, '\n'), strrchr(outcome.err, '\n'));
}

static void waits_are_whole(void **scene) {
  assert_status(run("waiter", *scene), 0);
}

#define CASE(check, scene)                                                                         \
  { #check "_" #scene, check, .initial_state = #scene }
#define BEYOND(scene, reason)                                                                      \
  {                                                                                                \
    "collecting_stops_" #scene, collecting_stops, .initial_state = (const char *[]) {              \
#scene, reason                                                                               \
    }                                                                                              \
  }

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(all_are_kept, packed_in_a_block),
      CASE(all_are_kept, packed_at_the_ends_of_small_blocks),
      CASE(all_are_kept, packed_in_static_data),
      CASE(all_are_kept, packed_across_pages),
      CASE(all_are_kept, in_generated_code),
      CASE(all_are_kept, in_a_protected_mapping),
      CASE(all_are_kept, in_a_protected_block),
      CASE(all_are_kept, in_shared_memory_across_a_fork),
      CASE(all_are_kept, in_epoll),
      CASE(all_are_kept, in_timers),
      CASE(all_are_kept, in_timers_that_have_fired),
      CASE(all_are_kept, in_message_queues),
      CASE(all_are_kept, in_kernel_requests),
      CASE(all_are_kept, in_posix_requests),
      CASE(all_are_kept, in_a_signal_stack),
      CASE(all_are_kept, in_a_thread_of_the_c_library),
      CASE(all_are_kept, in_the_arguments_of_a_wait),
      CASE(they_are_freed, nowhere),
      CASE(they_are_freed, in_deleted_timers),
      CASE(they_are_freed, in_reaped_requests),
      BEYOND(in_queued_signals, "a signal is pending"),
      BEYOND(in_signals_of_finished_requests, "a signal is pending"),
      BEYOND(behind_io_uring, "uses io_uring"),
      BEYOND(behind_clone, "through clone"),
      BEYOND(behind_clone_with_nobody_to_tell, ""),
      BEYOND(behind_a_library, "uses Fontconfig"),
      BEYOND(behind_a_sandbox, "seccomp sandbox"),
      CASE(waits_are_whole, timeouts),
      CASE(waits_are_whole, timeouts_in_a_thread_of_the_c_library),
      CASE(waits_are_whole, a_long_write),
      CASE(waits_are_whole, the_programs_own_signals),
      CASE(waits_are_whole, cancellation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
