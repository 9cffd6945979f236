#include "inspect/promises.h"

#include <signal.h>

static Outcome check(const char *level, const char *scenarios) {
  return shell("ulimit -c 0; exec croft run --check%s inspect_misuse %s finish", level, scenarios);
}

static Outcome assert_stops(const char *scenarios, const char *title, const char *detail) {
  Outcome outcome = check("", scenarios);
  assert_contains(outcome.err, title);
  assert_contains(outcome.err, detail);
  assert_int_equal(outcome.signal, SIGABRT);
  return outcome;
}

static void assert_noticed_at_exit(const char *scenario, const char *title, const char *detail) {
  Outcome outcome = check("", scenario);
  assert_status(outcome, 1);
  assert_contains(outcome.err, title);
  assert_contains(outcome.err, detail);
  assert_contains(outcome.err, "Noticed at exit");
  assert_string_equal(outcome.out, "finished\n");
}

TEST(a_double_free_names_the_block_and_three_places) {
  Outcome outcome =
      assert_stops("double_free", "croft: double free in inspect_misuse", "40 bytes at 0x");
  assert_contains(outcome.err, "Allocated at\n    obtain(unsigned long)  ");
  assert_contains(outcome.err, "Freed at\n    discard(void*)  ");
  assert_contains(outcome.err, "Noticed in free at\n");
  assert_contains(outcome.err, "misuse.cc:");
  assert_stops("double_free_across_threads", "double free", "Freed at\n    discard");
  assert_stops("realloc_freed", "double free", "when realloc was given it");
}

TEST(frees_of_what_is_no_block_are_caught) {
  assert_stops("free_interior", "invalid free", "by a pointer to offset 8.");
  assert_stops("free_stack", "invalid free", "in no block of the heap");
}

TEST(one_byte_past_either_end_is_caught) {
  assert_stops("overflow", "write past the end", "at offset 13.");
  assert_stops("overflow_big", "write past the end", "at offset 4194304.");
  assert_stops("overflow_after_shrinking", "write past the end", "at offset 8000.");
  assert_stops("underflow", "write before the start", "at offset -1.");
  assert_noticed_at_exit("overflow_never_freed", "write past the end", "at offset 24.");
}

TEST(a_long_overflow_is_traced_to_the_block_that_it_came_from) {
  assert_stops("overflow_into_neighbours", "write past the end", "at offset 600.");
}

TEST(writes_after_free_are_caught_at_reuse_or_at_exit) {
  assert_stops("write_after_free many_calls", "write after free", "at offset 17.");
  assert_noticed_at_exit("write_after_free", "write after free", "Freed at\n    discard");
  assert_noticed_at_exit("write_after_free_big", "write after free", "at offset 5000000.");
  assert_noticed_at_exit("write_after_realloc", "write after free", "at offset 0.");
}

TEST(each_block_must_be_given_back_the_way_it_came) {
  assert_stops("new_then_free", "mismatched", "came from new, but was given to free.");
  assert_stops("array_then_delete", "mismatched", "came from new[], but was given to delete.");
  assert_stops("new_then_delete_array", "mismatched", "came from new, but was given to delete[].");
  assert_stops("malloc_then_delete", "mismatched", "came from malloc, but was given to delete.");
}

TEST(higher_levels_notice_sooner) {
  assert_status(check("=1", "write_after_free some_calls"), 1);
  assert_int_equal(check("=2", "write_after_free some_calls").signal, SIGABRT);
  assert_status(check("=3", "some_calls"), 0);
  Outcome outcome = check("=3", "some_calls overflow_never_freed one_call");
  assert_int_equal(outcome.signal, SIGABRT);
  assert_contains(outcome.err, "Noticed in an allocation at\n    churn(int)");
  assert_status(check("=4", ""), 2);
}

TEST(an_error_in_a_child_fails_the_run) {
  Outcome outcome = check("", "in_child");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "double free");
  assert_string_equal(outcome.out, "finished\n");
}

TEST(a_correct_program_keeps_its_status_and_hears_nothing) {
  Outcome outcome = shell("croft run --check=2 sh -c 'inspect_tidy contract; exit 9'");
  assert_status(outcome, 9);
  assert_string_equal(outcome.err, "");
}

TEST(programs_get_what_malloc_and_new_promise) {
  assert_keeps_the_malloc_contract("croft run --check");
}

TEST(descriptors_and_signals_are_left_alone) {
  assert_leaves_descriptors_and_signals_alone("croft run --check");
}

TEST(forks_among_busy_threads_work) {
  assert_survives_forks_among_busy_threads("croft run --check");
}

TEST(real_programs_run_clean) {
  assert_runs_real_programs("croft run --check");
}

TEST(sparse_buffers_stay_sparse) {
  assert_keeps_sparse_buffers_sparse("croft run --check");
}

TEST(a_write_into_a_freed_sparse_buffer_is_caught) {
  Outcome outcome = shell("croft run --check inspect_sparse written_after_free");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "was written to at offset 50000.");
  outcome = shell("croft run --check inspect_sparse vast_written_after_free");
  assert_contains(outcome.err, "was written to at offset 900000000.");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_double_free_names_the_block_and_three_places),
      cmocka_unit_test(frees_of_what_is_no_block_are_caught),
      cmocka_unit_test(one_byte_past_either_end_is_caught),
      cmocka_unit_test(a_long_overflow_is_traced_to_the_block_that_it_came_from),
      cmocka_unit_test(writes_after_free_are_caught_at_reuse_or_at_exit),
      cmocka_unit_test(each_block_must_be_given_back_the_way_it_came),
      cmocka_unit_test(higher_levels_notice_sooner),
      cmocka_unit_test(an_error_in_a_child_fails_the_run),
      cmocka_unit_test(a_correct_program_keeps_its_status_and_hears_nothing),
      cmocka_unit_test(programs_get_what_malloc_and_new_promise),
      cmocka_unit_test(descriptors_and_signals_are_left_alone),
      cmocka_unit_test(forks_among_busy_threads_work),
      cmocka_unit_test(real_programs_run_clean),
      cmocka_unit_test(sparse_buffers_stay_sparse),
      cmocka_unit_test(a_write_into_a_freed_sparse_buffer_is_caught),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
