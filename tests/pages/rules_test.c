/* The page layer's rules, on a clock that the tests turn. */
#include "pages/rules.h"
#include "support/process.h"

enum { SECOND = 4 };
#define UNLIMITED SIZE_MAX

typedef struct Holder {
  Expiry expiry;
  size_t free, least;
} Holder;

static void set_free(Holder *holder, size_t bytes) {
  holder->free = bytes;
  holder->least = min_size(holder->least, bytes);
}

static size_t pass(Holder *holder, Tick ticks) {
  size_t going = expiry_advance(&holder->expiry, holder->least, holder->free, ticks);
  assert_true(going <= holder->free);
  holder->least = holder->free -= going;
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

static size_t allowed_in(Allowance allowance, size_t used, size_t headroom) {
  return allowance_bytes(allowance, (Circumstances){used, headroom, OPTION_AUTO});
}

/* As it stands when the next burst has been asked for. */
static size_t allowed(Allowance allowance) {
  allowance.returned = 0;
  return allowed_in(allowance, 0, UNLIMITED);
}

static void burst(Allowance *allowance, size_t bytes) {
  *allowance = allowance_after_demand(*allowance, excess_of(bytes, allowed(*allowance)), KIB);
  *allowance = allowance_after_return(*allowance, excess_of(bytes, allowed(*allowance)), false);
}

TEST(the_allowance_starts_at_16_mib_or_a_sixteenth_of_the_heap) {
  assert_int_equal(allowed((Allowance){0}), 16 * MIB);
  assert_int_equal(allowed_in((Allowance){0}, 1600 * MIB, UNLIMITED), 100 * MIB);
}

TEST(a_limit_overrules_whatever_bursts_have_earned) {
  Allowance rich = {.bursts = 4096 * MIB};
  assert_int_equal(allowed_in(rich, 1600 * MIB, 32 * MIB), 2 * MIB);
  assert_int_equal(allowed_in(rich, 1600 * MIB, 0), 0);
  assert_int_equal(allowance_for_scattered(rich, (Circumstances){0, 32 * MIB, OPTION_AUTO}), 0);
}

TEST(a_heap_that_has_swung_back_keeps_scattered_pages_until_they_expire) {
  Circumstances now = {200 * MIB, UNLIMITED, OPTION_AUTO};
  Allowance once = allowance_after_return((Allowance){0}, 200 * MIB, false);
  assert_int_equal(allowance_for_scattered(once, now), 64 * MIB);
  Allowance again = allowance_after_demand(once, 200 * MIB, MIB);
  assert_int_equal(allowance_for_scattered(again, now), 400 * MIB);
  now.headroom = 1600 * MIB;
  assert_int_equal(allowance_for_scattered(again, now), 100 * MIB);
}

TEST(churn_earns_its_gaps_near_a_limit_and_with_little_retained) {
  Allowance allowance = {0};
  for (int i = 0; i < 20; i++) {
    allowance = allowance_after_demand(allowance_after_return(allowance, KIB, false), KIB, KIB);
  }
  assert_int_equal(allowed_in(allowance, 100 * MIB, 16 * MIB), 12 * MIB);
  assert_int_equal(allowance_bytes(allowance, (Circumstances){6 * MIB, UNLIMITED, 0}), 6 * MIB);
  assert_int_equal(allowance_bytes(allowance, (Circumstances){0, UNLIMITED, 0}), 512 * KIB);
}

TEST(one_burst_earns_nothing_and_a_second_earns_its_size) {
  Allowance allowance = {0};
  burst(&allowance, 40 * MIB);
  assert_int_equal(allowed(allowance), 16 * MIB);
  burst(&allowance, 40 * MIB);
  assert_in_range(allowed(allowance), 40 * MIB, 41 * MIB);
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
  assert_in_range(allowed(allowance), 195 * MIB, 240 * MIB);
  allowance = allowance_after_ticks(allowance, 0, 60 * SECOND);
  assert_int_equal(allowed(allowance), 16 * MIB); /* a quiet minute starts it afresh */
}

TEST(one_block_that_recurs_is_kept_whole) {
  Allowance allowance = allowance_after_return((Allowance){0}, 300 * MIB, true);
  assert_true(allowed(allowance_after_demand(allowance, 300 * MIB, 300 * MIB)) >= 300 * MIB);
}

TEST(an_allowance_lasts_while_it_is_used_and_then_fades) {
  Allowance allowance = {.bursts = 32 * MIB, .returned = 32 * MIB};
  for (int tick = 0; tick < 100; tick++) {
    allowance = allowance_after_ticks(allowance, 48 * MIB, 1);
  }
  assert_int_equal(allowed(allowance), 48 * MIB);
  assert_true(allowance.returned < KIB);
  assert_int_equal(allowed(allowance_after_ticks(allowance, 0, 60 * SECOND)), 16 * MIB);
}

TEST(free_pages_go_in_exchange_only_for_a_new_peak) {
  Exchange exchange = exchange_after_growth((Exchange){0}, 100 * MIB, 100 * MIB, 0);
  assert_int_equal(exchange_due(exchange, 100 * MIB, 40 * MIB, OPTION_AUTO), 0);
  assert_int_equal(exchange_due(exchange, 110 * MIB, 40 * MIB, OPTION_AUTO), 10 * MIB);
  assert_int_equal(exchange_due(exchange, 110 * MIB, MIB, OPTION_AUTO), 0);
  assert_int_equal(exchange_due(exchange, 110 * MIB, 40 * MIB, GIB), 0); /* the user keeps them */
  exchange = exchange_after_ticks(exchange, 50 * MIB, 10 * MIB, 60 * SECOND);
  assert_int_equal(exchange_due(exchange, 60 * MIB, 40 * MIB, OPTION_AUTO), 10 * MIB);
}

TEST(a_steady_heap_stops_exchanging_and_a_growing_one_does_not) {
  Exchange steady = {0};
  Exchange growing = {0};
  for (size_t i = 1; i <= 40; i++) {
    steady = exchange_after_growth(steady, 70 * MIB, 50 * MIB, 4 * MIB);
    growing = exchange_after_growth(growing, (20 + 2 * i) * MIB, 2 * i * MIB, 4 * MIB);
  }
  assert_int_equal(exchange_due(steady, 74 * MIB, 20 * MIB, OPTION_AUTO), 0);
  assert_int_equal(exchange_due(growing, 104 * MIB, 20 * MIB, OPTION_AUTO), 4 * MIB);
}

TEST(scattered_pages_are_exchanged_only_after_the_heap_has_shrunk) {
  Exchange exchange = exchange_after_growth((Exchange){0}, 100 * MIB, 60 * MIB, 0);
  assert_int_equal(exchange_due_scattered(exchange, 100 * MIB, 40 * MIB), 0);
  exchange = exchange_after_growth(exchange, 100 * MIB, 5 * MIB, 0);
  assert_int_equal(exchange_due_scattered(exchange, 90 * MIB, 85 * MIB), 25 * MIB);
}

TEST(a_sparse_table_does_not_cost_smaller_blocks_their_huge_pages) {
  Trust trust = trust_after_verdict(trust_after_verdict((Trust){0}, MIB, true), 8 * MIB, false);
  assert_int_equal(trust_grant(trust, MIB, false), HUGE_CREDIT);
}

TEST(medium_blocks_get_huge_pages_only_while_most_are_dense) {
  Trust trust = {0};
  assert_int_equal(trust_grant(trust, MIB, false), 0);
  trust = trust_after_verdict(trust, MIB, true);
  assert_int_equal(trust_grant(trust, MIB, false), HUGE_CREDIT);
  for (int i = 0; i < 20; i++) {
    trust = trust_after_verdict(trust, MIB, i % 2 != 0);
    assert_int_equal(trust_grant(trust, MIB, false), 0);
  }
}

TEST(trust_is_lost_after_two_sparse_blocks_and_back_after_a_dense_one) {
  Trust trust = trust_after_verdict((Trust){0}, MIB, false);
  assert_false(trust_is_lost(trust));
  trust = trust_after_verdict(trust, MIB, false);
  assert_true(trust_is_lost(trust));
  assert_false(trust_is_lost(trust_after_verdict(trust, MIB, true)));
}

TEST(a_large_block_gets_the_credit_unless_it_continues_a_series) {
  Trust trust = trust_after_verdict((Trust){0}, 200 * MIB, true);
  assert_int_equal(trust_grant(trust, 200 * MIB, false), HUGE_CREDIT);
  trust = trust_after_verdict(trust, 400 * MIB, true);
  assert_true(trust_grant(trust, 800 * MIB, false) >= 800 * MIB);
  assert_int_equal(trust_grant(trust, GIB, false), HUGE_CREDIT);
  trust.spent = HUGE_CREDIT;
  assert_int_equal(trust_grant(trust_after_verdict(trust, 800 * MIB, false), 800 * MIB, false), 0);
}

TEST(in_the_mode_always_large_blocks_get_huge_pages_until_one_is_sparse) {
  assert_true(trust_grant((Trust){0}, GIB, true) >= GIB);
  assert_int_equal(trust_grant(trust_after_verdict((Trust){0}, GIB, false), GIB, true),
                   HUGE_CREDIT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(memory_stays_for_a_second_and_then_halves_each_tick),
      cmocka_unit_test(what_is_needed_every_second_stays_and_the_rest_goes),
      cmocka_unit_test(a_long_pause_does_what_its_ticks_would_have_done),
      cmocka_unit_test(the_allowance_starts_at_16_mib_or_a_sixteenth_of_the_heap),
      cmocka_unit_test(a_limit_overrules_whatever_bursts_have_earned),
      cmocka_unit_test(a_heap_that_has_swung_back_keeps_scattered_pages_until_they_expire),
      cmocka_unit_test(churn_earns_its_gaps_near_a_limit_and_with_little_retained),
      cmocka_unit_test(one_burst_earns_nothing_and_a_second_earns_its_size),
      cmocka_unit_test(very_large_bursts_must_recur_often_to_be_kept),
      cmocka_unit_test(one_block_that_recurs_is_kept_whole),
      cmocka_unit_test(an_allowance_lasts_while_it_is_used_and_then_fades),
      cmocka_unit_test(free_pages_go_in_exchange_only_for_a_new_peak),
      cmocka_unit_test(a_steady_heap_stops_exchanging_and_a_growing_one_does_not),
      cmocka_unit_test(scattered_pages_are_exchanged_only_after_the_heap_has_shrunk),
      cmocka_unit_test(a_sparse_table_does_not_cost_smaller_blocks_their_huge_pages),
      cmocka_unit_test(medium_blocks_get_huge_pages_only_while_most_are_dense),
      cmocka_unit_test(trust_is_lost_after_two_sparse_blocks_and_back_after_a_dense_one),
      cmocka_unit_test(a_large_block_gets_the_credit_unless_it_continues_a_series),
      cmocka_unit_test(in_the_mode_always_large_blocks_get_huge_pages_until_one_is_sparse),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
