/* croft record, as a user runs it. */
#include "figures.h"

#include <signal.h>
#include <stdlib.h>

static json_t *record(const char *scene) {
  assert_status(shell("croft record -o t -- trace_subject %s", scene), 0);
  json_t *info = info_of("t");
  assert_true(json_is_false(json_object_get(info, "cut_off")));
  return info;
}

TEST(every_call_is_recorded_and_nothing_else) {
  json_t *info = record("known");
  assert_int_equal(figure(info, "allocations"), 6);
  assert_int_equal(figure(info, "reallocations"), 1);
  assert_int_equal(figure(info, "frees"), 5);
  assert_int_equal(figure(info, "failed_allocations"), 2);
  assert_int_equal(figure(info, "peak_live_bytes"), 5030);
  assert_int_equal(figure(info, "never_freed_bytes"), 512);
  assert_string_equal(shell("zstd -dc t | head -c 8").out, "CROFTTRC");
}

TEST(blocks_are_followed_from_thread_to_thread) {
  json_t *info = record("threads");
  assert_int_equal(figure(info, "threads"), 7);
  assert_int_equal(figure(info, "reallocations"), 150000);
  assert_int_equal(figure(info, "cross_thread_frees"), 150000);
  assert_int_equal(figure(info, "unknown_frees"), 0);
  assert_in_range(figure(info, "never_freed_blocks"), 0, 6); /* the threads' own tables */
}

TEST(fork_clone_and_exec_each_start_a_process) {
  static const long long expected[] = {11, 20, 30, 6};
  json_t *info = record("family");
  assert_int_equal(json_array_size(json_object_get(info, "processes")), 4);
  for (size_t i = 0; i < 4; i++) {
    assert_int_equal(figure(element(info, "processes", i), "allocations"), expected[i]);
  }
  assert_int_equal(figure(element(info, "processes", 0), "pid"),
                   figure(element(info, "processes", 3), "pid"));
  assert_int_equal(figure(info, "unknown_frees"), 1);
}

TEST(a_crowd_of_children_is_recorded_whole) {
  json_t *info = record("crowd");
  assert_int_equal(json_array_size(json_object_get(info, "processes")), 100);
  assert_int_equal(figure(info, "frees"), 1000);
}

TEST(a_killed_program_loses_no_call) {
  assert_int_equal(shell("exec croft record -o t trace_subject killed").signal, SIGKILL);
  json_t *info = info_of("t");
  assert_int_equal(figure(info, "allocations"), 300001);
  assert_int_equal(figure(info, "never_freed_bytes"), 12345);
}

TEST(threads_that_die_amid_a_call_hide_no_later_one) {
  assert_status(shell("croft record -o t trace_subject exit-amid-calls"), 7);
  json_t *info = info_of("t");
  assert_true(figure(info, "never_freed_bytes") >= 1 << 20);
  assert_int_equal(figure(info, "unknown_frees"), 0);
}

TEST(a_full_disk_leaves_a_readable_trace_and_a_running_program) {
  Outcome outcome = shell("ulimit -f 200; croft record -o t trace_subject noisy");
  assert_status(outcome, 1);
  assert_string_equal(outcome.out, "finished\n");
  assert_contains(outcome.err, "cannot write 't'");
  json_t *info = info_of("t");
  assert_true(json_is_true(json_object_get(info, "cut_off")));
  assert_in_range(figure(info, "allocations"), 20000, 400000);
}

TEST(the_program_outlives_a_killed_recorder) {
  Outcome outcome = shell("croft record -o t trace_subject kill-recorder | cat");
  assert_string_equal(outcome.out, "finished\n");
  json_t *info = info_of("t");
  assert_true(json_is_true(json_object_get(info, "cut_off")));
  assert_true(figure(info, "allocations") > 100000);
}

TEST(a_process_left_running_is_let_go) {
  Outcome outcome =
      shell("mkfifo go; (croft record -o t sh -c '(: >up; read x <go; trace_subject noisy) &"
            " until [ -e up ]; do :; done'; echo >go) | cat");
  assert_string_equal(outcome.out, "finished\n");
  assert_contains(outcome.err, "1 process that the program left running");
}

TEST(descriptors_signals_and_errno_are_left_alone) {
  Outcome recorded = shell("croft record -q -o t trace_subject observe");
  assert_string_equal(recorded.out, shell("trace_subject observe").out);
  assert_string_equal(recorded.err, "");
}

TEST(a_preloaded_allocator_still_serves_the_program) {
  Outcome outcome =
      shell("croft run --stats -- croft record -o t trace_subject threads 2>&1 | grep -c 'in use'");
  assert_int_equal(figure(info_of("t"), "cross_thread_frees"), 150000);
  assert_true(atoi(outcome.out) >= 2);
}

TEST(blocks_aligned_to_only_eight_bytes_are_told_apart) {
  assert_status(shell("LD_PRELOAD=libjemalloc.so.2 croft record -o t trace_subject tiny"), 0);
  json_t *info = info_of("t");
  assert_int_equal(figure(element(info, "sizes", 0), "blocks"), 1000);
  assert_true(figure(info, "frees") >= 1000);
  assert_int_equal(figure(info, "unknown_frees"), 0);
}

TEST(a_real_program_gives_the_same_answer_and_a_small_trace) {
  Outcome outcome = shell("echo 100000 | croft record -o t lua5.4 -e "
                          "'t = {} for i = 1, io.read(\"n\") do t[i] = {i} end print(#t)'");
  assert_status(outcome, 0);
  assert_string_equal(outcome.out, "100000\n");
  json_t *info = info_of("t");
  assert_in_range(figure(info, "allocations"), 200000, 202000);
  assert_int_equal(figure(info, "unknown_frees"), 0);
  assert_in_range(atoi(shell("wc -c <t").out), 1, 100000);
}

TEST(mistakes_are_found_before_anything_runs_or_is_overwritten) {
  static const char *const cases[][2] = {{"-o kept", "no program"},
                                         {"-o kept absent", "absent"},
                                         {"-o kept /sbin/ldconfig -p", "statically linked"},
                                         {"-o no/where echo ran", "no/where"},
                                         {"-o /dev/full echo ran", "No space left"},
                                         {"-o - echo ran", "standard output"}};
  shell_write("kept", "precious");
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Outcome outcome = shell("croft record %s", cases[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, cases[i][1]);
    assert_string_equal(outcome.out, "");
  }
  assert_string_equal(shell("cat kept").out, "precious");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_call_is_recorded_and_nothing_else),
      cmocka_unit_test(blocks_are_followed_from_thread_to_thread),
      cmocka_unit_test(fork_clone_and_exec_each_start_a_process),
      cmocka_unit_test(a_crowd_of_children_is_recorded_whole),
      cmocka_unit_test(a_killed_program_loses_no_call),
      cmocka_unit_test(threads_that_die_amid_a_call_hide_no_later_one),
      cmocka_unit_test(a_full_disk_leaves_a_readable_trace_and_a_running_program),
      cmocka_unit_test(the_program_outlives_a_killed_recorder),
      cmocka_unit_test(a_process_left_running_is_let_go),
      cmocka_unit_test(descriptors_signals_and_errno_are_left_alone),
      cmocka_unit_test(a_preloaded_allocator_still_serves_the_program),
      cmocka_unit_test(blocks_aligned_to_only_eight_bytes_are_told_apart),
      cmocka_unit_test(a_real_program_gives_the_same_answer_and_a_small_trace),
      cmocka_unit_test(mistakes_are_found_before_anything_runs_or_is_overwritten),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
