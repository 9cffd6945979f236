/* What thread caches may hold, and where they find blocks. */
#include "alloc/thread/registry.h"
#include "support/process.h"

#include <croft/croft.h>

TEST(more_caches_than_processors_add_only_their_own_part) {
  size_t shared = 2 * cache_budget(8 * MIB, 2, 2, SIZE_MAX).blocks - 2 * BUDGET_OWN;
  for (size_t caches = 4; caches <= 1024; caches *= 2) {
    Budget budget = cache_budget(8 * MIB, caches, 2, SIZE_MAX);
    assert_int_equal(caches * budget.blocks, shared + caches * BUDGET_OWN);
  }
}

TEST(all_caches_together_fit_an_eighth_of_what_a_limit_leaves) {
  for (size_t headroom = MIB; headroom <= 4096 * MIB; headroom *= 4) {
    for (size_t caches = 1; caches <= 1000; caches *= 10) {
      Budget budget = cache_budget(100 * MIB, caches, min_size(caches, 8), headroom);
      assert_true(caches * budget.room <= headroom / 8);
      assert_true(4 * budget.blocks <= budget.room);
    }
  }
}

TEST(room_settles_in_proportion_to_misses_and_ends_without_them) {
  size_t rooms[2] = {0};
  for (int step = 0; step < 100; step++) {
    for (size_t miss = 0; miss < 40; miss++) {
      rooms[miss % 4 != 0] = room_after_miss(rooms[miss % 4 != 0], 4096);
    }
    rooms[0] = room_lowered(rooms[0]), rooms[1] = room_lowered(rooms[1]);
  }
  assert_in_range(rooms[1], 29 * rooms[0] / 10, 31 * rooms[0] / 10);
  for (int step = 0; step < 100; step++) {
    rooms[1] = room_lowered(rooms[1]);
  }
  assert_int_equal(rooms[1], 0);
}

static void *blocks_in_transit[2000];

static void *free_all_in_transit(void *unused) {
  for (size_t i = 0; i < COUNT_OF(blocks_in_transit); i++) {
    croft_free(blocks_in_transit[i]);
  }
  return unused;
}

ISOLATED_TEST(blocks_come_back_from_a_consumer_as_chains_that_no_slab_sees) {
  enum { ROUNDS = 50, COUNT = COUNT_OF(blocks_in_transit) };
  size_t visits = 0;
  for (int round = 0; round < 2 * ROUNDS; round++) {
    visits = round == ROUNDS ? arenas[0]->visits : visits;
    for (size_t i = 0; i < COUNT; i++) {
      blocks_in_transit[i] = croft_malloc(i % 2 != 0 ? 64 : 128);
    }
    pthread_t consumer;
    REQUIRE(pthread_create(&consumer, NULL, free_all_in_transit, NULL) == 0);
    pthread_join(consumer, NULL);
  }
  REQUIRE_AT_MOST(arenas[0]->visits - visits, ROUNDS * 5); /* By the slabs it takes over 15. */
}

ISOLATED_TEST(an_arena_uses_anothers_spare_blocks_before_the_heap_grows) {
  enum { BLOCKS = 100000, SIZE = 64 };
  static void *blocks[BLOCKS];
  for (size_t i = 0; i < BLOCKS; i++) {
    blocks[i] = croft_malloc(SIZE);
  }
  for (size_t i = 0; i < BLOCKS; i += 2) {
    croft_free(blocks[i]);
  }
  croft_trim(0);
  size_t held = pages_held(&alloc_pages);
  Arena *second = local.cache->choice.arena = &arena_shared(1)->arena;
  for (size_t i = 0; i < BLOCKS / 2; i += 2) {
    blocks[i] = croft_malloc(SIZE);
  }
  REQUIRE(local.cache->choice.arena == second && second->slab_bytes == 0 &&
          pages_held(&alloc_pages) <= held);
  croft_verify();
}

ISOLATED_TEST(an_extent_that_was_outgrown_is_not_cached) {
  for (int round = 0; round < 1000; round++) {
    croft_free(croft_malloc(64 * KIB));
  }
  char *block = croft_malloc(64 * KIB);
  block[64 * KIB - 1] = 7;
  REQUIRE(croft_malloc(64 * KIB) != NULL); /* It is in the way. */
  char *larger = croft_realloc(block, 200 * KIB);
  REQUIRE(larger != block && larger[64 * KIB - 1] == 7);
  REQUIRE(local.cache->bins[class_of(64 * KIB)].room != 0);
  REQUIRE(!cache_holds(local.cache, class_of(64 * KIB), block));
  croft_verify();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(more_caches_than_processors_add_only_their_own_part),
      cmocka_unit_test(all_caches_together_fit_an_eighth_of_what_a_limit_leaves),
      cmocka_unit_test(room_settles_in_proportion_to_misses_and_ends_without_them),
      cmocka_unit_test(blocks_come_back_from_a_consumer_as_chains_that_no_slab_sees),
      cmocka_unit_test(an_arena_uses_anothers_spare_blocks_before_the_heap_grows),
      cmocka_unit_test(an_extent_that_was_outgrown_is_not_cached),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
