/* The rule of retention and the allowance, on a clock that the tests turn. */
#include "pages/retention.h"
#include "support/process.h"

enum { SECOND = 4 };
#define UNLIMITED SIZE_MAX

typedef struct Holder {
  Retention retention;
  size_t free;
} Holder;

static void set_free(Holder *holder, size_t bytes) {
  holder->free = bytes;
  retention_note(&holder->retention, bytes);
}

static size_t pass(Holder *holder, Tick ticks) {
  size_t going = retention_advance(&holder->retention, holder->free, ticks);
  assert_true(going <= holder->free);
  holder->free -= going;
  return going;
}

TEST(memory_stays_for_a_second_and_then_halves_each_tick) {
  Holder holder = {0};
  set_free(&holder, 64 * MIB);
  assert_int_equal(tick_at(1000000000), SECOND);
  assert_int_equal(pass(&holder, SECOND), 0);
  for (size_t left = 32 * MIB; left >= MIB; left /= 2) {
    pass(&holder, 1);
    assert_int_equal(holder.free, left);
  }
  assert_int_equal(pass(&holder, 1), MIB);
}

TEST(what_is_needed_every_second_stays_and_the_rest_goes) {
  Holder holder = {0};
  set_free(&holder, 100 * MIB);
  for (int second = 0; second < 60; second++) {
    assert_true(holder.free >= 30 * MIB);
    set_free(&holder, holder.free - 30 * MIB);
    set_free(&holder, holder.free + 30 * MIB);
    pass(&holder, SECOND);
  }
  assert_int_equal(holder.free, 30 * MIB);
}

TEST(a_long_pause_does_what_its_ticks_would_have_done) {
  uint64_t seed = 1;
  Holder at_once = {0};
  Holder by_steps = {0};
  for (int round = 0; round < 5000; round++) {
    size_t bytes = random_size(&seed, 12, 34);
    set_free(&at_once, bytes);
    set_free(&by_steps, bytes);
    Tick ticks = (Tick)random_size(&seed, 0, 7);
    pass(&at_once, ticks);
    while (ticks-- != 0) {
      pass(&by_steps, 1);
    }
    assert_int_equal(at_once.free, by_steps.free);
  }
  set_free(&at_once, (size_t)1 << 47);
  pass(&at_once, UINT32_MAX);
  assert_int_equal(at_once.free, 0);
}

TEST(expiry_survives_the_clock_wrapping) {
  for (Tick needed = UINT32_MAX - 8; needed != 8; needed++) {
    assert_false(retention_has_expired(needed, needed - 1));
    assert_false(retention_has_expired(needed, needed + SECOND));
    assert_true(retention_has_expired(needed, needed + SECOND + 1));
  }
}

static size_t allowed(Allowance allowance) {
  return allowance_bytes(allowance, 0, UNLIMITED);
}

static void burst(Allowance *allowance, size_t bytes) {
  size_t missing = excess_of(bytes, allowed(*allowance));
  allowance_note_demand(allowance, missing, false);
  allowance_note_return(allowance, excess_of(bytes, allowed(*allowance)), false);
}

TEST(the_allowance_starts_at_16_mib_or_a_sixteenth_of_the_heap) {
  assert_int_equal(allowed((Allowance){0}), 16 * MIB);
  assert_int_equal(allowance_bytes((Allowance){0}, 1600 * MIB, UNLIMITED), 100 * MIB);
}

TEST(a_limit_overrules_whatever_was_earned) {
  Allowance rich = {.earned = 4096 * MIB};
  assert_int_equal(allowance_bytes(rich, 1600 * MIB, 32 * MIB), 2 * MIB);
  assert_int_equal(allowance_bytes(rich, 1600 * MIB, 0), 0);
}

TEST(one_burst_earns_nothing_and_a_second_earns_its_size) {
  Allowance allowance = {0};
  burst(&allowance, 40 * MIB);
  assert_int_equal(allowed(allowance), 16 * MIB);
  burst(&allowance, 40 * MIB);
  assert_int_equal(allowed(allowance), 40 * MIB);
}

TEST(very_large_bursts_must_recur_often_to_be_kept) {
  Allowance allowance = {0};
  for (int i = 0; i < 3; i++) {
    burst(&allowance, 200 * MIB);
  }
  assert_in_range(allowed(allowance), 64 * MIB, 80 * MIB);
  for (int i = 0; i < 200; i++) {
    burst(&allowance, 200 * MIB);
  }
  assert_in_range(allowed(allowance), 195 * MIB, 200 * MIB);
}

TEST(each_burst_that_recurs_earns_more_than_the_last) {
  Allowance allowance = {0};
  burst(&allowance, 1000 * MIB);
  burst(&allowance, 1000 * MIB);
  size_t gain = 0;
  for (int i = 0; i < 4; i++) {
    size_t before = allowed(allowance);
    burst(&allowance, 1000 * MIB);
    assert_true(allowed(allowance) - before > gain);
    gain = allowed(allowance) - before;
  }
  allowance_advance(&allowance, 0, 60 * SECOND);
  for (int i = 0; i < 3; i++) {
    burst(&allowance, 200 * MIB);
  }
  assert_in_range(allowed(allowance), 64 * MIB, 80 * MIB); /* a quiet minute starts it afresh */
}

TEST(one_block_that_recurs_is_kept_whole) {
  Allowance allowance = {0};
  allowance_note_return(&allowance, 300 * MIB, true);
  allowance_note_demand(&allowance, 300 * MIB, true);
  assert_true(allowed(allowance) >= 300 * MIB);
}

TEST(an_allowance_lasts_while_it_is_used_and_then_fades) {
  Allowance allowance = {.earned = 32 * MIB, .returned = 32 * MIB};
  for (int tick = 0; tick < 100; tick++) {
    allowance_advance(&allowance, 48 * MIB, 1);
  }
  assert_int_equal(allowed(allowance), 48 * MIB);
  assert_true(allowance.returned < KIB);
  allowance_advance(&allowance, 0, 60 * SECOND);
  assert_in_range(allowed(allowance), 16 * MIB, 17 * MIB);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(memory_stays_for_a_second_and_then_halves_each_tick),
      cmocka_unit_test(what_is_needed_every_second_stays_and_the_rest_goes),
      cmocka_unit_test(a_long_pause_does_what_its_ticks_would_have_done),
      cmocka_unit_test(expiry_survives_the_clock_wrapping),
      cmocka_unit_test(the_allowance_starts_at_16_mib_or_a_sixteenth_of_the_heap),
      cmocka_unit_test(a_limit_overrules_whatever_was_earned),
      cmocka_unit_test(one_burst_earns_nothing_and_a_second_earns_its_size),
      cmocka_unit_test(very_large_bursts_must_recur_often_to_be_kept),
      cmocka_unit_test(each_burst_that_recurs_earns_more_than_the_last),
      cmocka_unit_test(one_block_that_recurs_is_kept_whole),
      cmocka_unit_test(an_allowance_lasts_while_it_is_used_and_then_fades),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
