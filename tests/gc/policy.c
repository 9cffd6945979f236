/* The collector's policy, as the pure functions that it is. */
#include "gc/policy/pacing.h"
#include "gc/policy/sizing.h"
#include "support/test.h"

static const Tuning usual = {
    .divisor = 3, .min_budget = 1, .max_heap = SIZE_MAX, .minors_between_fulls = SIZE_MAX};

/* Of a program that does nothing but allocate. */
static CycleReport leaving(size_t scanned) {
  return (CycleReport){
      .census = {.scanned = scanned, .occupied = scanned}, .allocated = MIB, .cost = scanned};
}

static Policy after(CycleReport report) {
  Policy policy = {0};
  policy_start(&policy);
  policy_update(&policy, &usual, &report);
  return policy;
}

static bool is_due_after(const Policy *policy, size_t allocated, size_t finalizers) {
  Consumption since = {policy->census.occupied + allocated, allocated, finalizers, SIZE_MAX};
  return policy_is_due(policy, 0, since);
}

TEST(a_busy_heap_gets_three_quarters_of_its_scanned_bytes_as_room) {
  Policy policy = after(leaving(300 * MIB));
  assert_false(is_due_after(&policy, 224 * MIB, 0));
  assert_true(is_due_after(&policy, 225 * MIB, 0));
}

TEST(a_quieter_one_gets_a_square_root_which_the_divisor_still_divides) {
  SizingInput input = {.work = 1600 * MIB, .process = 800 * MIB, .appetite = MIB, .divisor = 3};
  assert_int_equal(sizing_room(input), 40 * MIB);
  input.appetite *= 4;
  assert_int_equal(sizing_room(input), 80 * MIB);
  input.divisor *= 2;
  assert_int_equal(sizing_room(input), 40 * MIB);
}

TEST(a_small_heap_in_a_large_process_is_bounded_by_the_process) {
  SizingInput input = {.work = MIB, .process = 90 * MIB, .appetite = SIZE_MAX, .divisor = 3};
  assert_int_equal(sizing_room(input), 30 * MIB);
}

TEST(appetite_rises_at_once_and_falls_by_halves) {
  assert_int_equal(sizing_appetite(MIB, 40 * MIB, 1000, 100), 4 * MIB);
  assert_int_equal(sizing_appetite(4 * MIB, 0, 1000, 100), 2 * MIB);
  assert_true(sizing_appetite(0, MIB, 0, 0) > 1024 * MIB);
}

TEST(a_full_container_brings_on_a_collection_whatever_was_promised_but_not_without_end) {
  Policy policy = after(leaving(320 * MIB));
  Consumption since = {.used = 340 * MIB, .allocated = 20 * MIB, .capacity = 341 * MIB};
  assert_false(policy_is_due(&policy, 1000 * MIB, since));
  since.capacity = 340 * MIB;
  assert_true(policy_is_due(&policy, 1000 * MIB, since));
  since.allocated = MIB;
  assert_false(policy_is_due(&policy, 1000 * MIB, since));
}

TEST(the_ceiling_respects_the_clients_limit) {
  Policy policy = after(leaving(0));
  Tuning limited = usual;
  limited.max_heap = 40 * MIB;
  CycleReport report = leaving(30 * MIB);
  policy_update(&policy, &limited, &report);
  assert_int_equal(policy.ceiling, 40 * MIB);
}

TEST(many_new_finalizers_take_away_a_small_heaps_extra_room_and_no_more) {
  Policy policy = after(leaving(300 * KIB));
  assert_false(is_due_after(&policy, 2 * MIB, MANY_FINALIZERS - 1));
  assert_true(is_due_after(&policy, 200 * KIB, MANY_FINALIZERS));
  assert_false(is_due_after(&policy, 199 * KIB, 1000000));
}

TEST(the_tables_of_weak_references_come_out_of_the_room) {
  CycleReport report = leaving(300 * MIB);
  report.entries = 25 * MIB / ENTRY_BYTES;
  assert_int_equal(after(report).budget, 200 * MIB);
}

TEST(what_awaits_finalizers_earns_no_room) {
  CycleReport report = leaving(300 * MIB);
  report.finalizable = 270 * MIB;
  Policy policy = after(report);
  assert_true(is_due_after(&policy, 23 * MIB, 0));
}

TEST(but_a_chain_that_is_finalized_a_link_at_a_time_is_paid_for) {
  CycleReport report = leaving(300 * MIB);
  report.finalizable = 300 * MIB;
  report.allocated = 30 * MIB;
  report.finalizers = 1000;
  report.queued = 1;
  Policy policy = after(report);
  assert_false(is_due_after(&policy, 100 * MIB, 0));
}

TEST(finalizers_that_grow_old_bring_on_a_full_collection) {
  CycleReport report = leaving(300 * MIB);
  report.armed = true;
  Policy policy = after(report);
  report = (CycleReport){.census = report.census, .allocated = MIB, .minor = true, .armed = true};
  policy_update(&policy, &usual, &report);
  assert_true(policy.minor);
  report.finalizers = MANY_FINALIZERS;
  policy_update(&policy, &usual, &report);
  assert_false(policy.minor);
}

TEST(minors_go_on_while_they_save_time_and_rest_as_soon_as_they_lose_it) {
  CycleReport report = leaving(300 * MIB);
  report.armed = true;
  Policy policy = after(report);
  uint64_t share = report.cost / 4; /* of a full collection, for winning back as much of its room */
  report.allocated = policy.room / 4;
  report.minor = true;
  report.cost = share / 2;
  for (int i = 0; i < 2; i++) {
    policy_update(&policy, &usual, &report);
    assert_true(policy.minor);
  }
  report.cost = 4 * share;
  policy_update(&policy, &usual, &report);
  assert_false(policy.minor || policy.generational);
  assert_false(policy_wants_minors(&policy, &usual, &(CycleReport){.traced = 300 * MIB}));
}

TEST(marking_is_owed_in_step_with_allocation_and_some_pause_is_the_last) {
  Policy policy = after(leaving(300 * MIB));
  assert_int_equal(pacing_owed(&policy, 0), 0);
  assert_true(pacing_owed(&policy, policy.room) >= 300 * MIB);
  assert_false(pacing_is_late(&policy, 0));
  assert_true(pacing_is_late(&policy, 2 * policy.room));
  assert_in_range(pacing_marking_time(2000000, 1), 1, 2000000);
  assert_int_equal(pacing_marking_time(2000000, 1000), 0);
  assert_int_equal(pacing_time_left(1000, 100), 900);
  assert_int_equal(pacing_time_left(1000, 3000), 1500);
}

TEST(a_cycle_starts_earlier_if_much_was_allocated_during_the_last) {
  Tuning short_pauses = usual;
  short_pauses.pause_target = 1;
  short_pauses.can_track = true;
  Policy policy = after(leaving(300 * MIB));
  CycleReport report = leaving(300 * MIB);
  report.meanwhile = 60 * MIB;
  policy_update(&policy, &short_pauses, &report);
  assert_int_equal(policy.most, policy.room - 90 * MIB);
  report.meanwhile = 900 * MIB;
  policy_update(&policy, &short_pauses, &report);
  assert_in_range(policy.most, policy.room / 10, policy.room / 4);
}

TEST(passes_go_on_while_they_are_long_and_getting_shorter) {
  PrecleanPass pass = {.scanning = 9000};
  for (uint64_t scanning = 8000; scanning > 5000; scanning -= 1000) {
    assert_true(pacing_next_pass(&pass, 2000));
    pass.scanning = scanning;
  }
  assert_false(pacing_next_pass(&pass, 40000));
  pass.scanning = pass.before;
  assert_false(pacing_next_pass(&pass, 2000));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_busy_heap_gets_three_quarters_of_its_scanned_bytes_as_room),
      cmocka_unit_test(a_quieter_one_gets_a_square_root_which_the_divisor_still_divides),
      cmocka_unit_test(a_small_heap_in_a_large_process_is_bounded_by_the_process),
      cmocka_unit_test(appetite_rises_at_once_and_falls_by_halves),
      cmocka_unit_test(
          a_full_container_brings_on_a_collection_whatever_was_promised_but_not_without_end),
      cmocka_unit_test(the_ceiling_respects_the_clients_limit),
      cmocka_unit_test(many_new_finalizers_take_away_a_small_heaps_extra_room_and_no_more),
      cmocka_unit_test(the_tables_of_weak_references_come_out_of_the_room),
      cmocka_unit_test(what_awaits_finalizers_earns_no_room),
      cmocka_unit_test(but_a_chain_that_is_finalized_a_link_at_a_time_is_paid_for),
      cmocka_unit_test(finalizers_that_grow_old_bring_on_a_full_collection),
      cmocka_unit_test(minors_go_on_while_they_save_time_and_rest_as_soon_as_they_lose_it),
      cmocka_unit_test(marking_is_owed_in_step_with_allocation_and_some_pause_is_the_last),
      cmocka_unit_test(a_cycle_starts_earlier_if_much_was_allocated_during_the_last),
      cmocka_unit_test(passes_go_on_while_they_are_long_and_getting_shorter),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
