/* What blocks cost in resident memory and in page faults. */
#include "clock.h"

#include <sys/prctl.h>

ISOLATED_TEST(the_holes_of_sparse_slabs_serve_other_sizes) {
  enum { BLOCKS = 200000, SIZE = 200 };
  void **blocks = scratch(BLOCKS);
  for (size_t i = 0; i < BLOCKS; i++) {
    blocks[i] = filled(SIZE);
  }
  size_t peak = stats().peak_held;
  for (size_t i = 0; i < BLOCKS; i++) {
    croft_free(i % 12 != 0 ? blocks[i] : NULL); /* Every page keeps a block. */
  }
  void *larger = build_chain(BLOCKS * SIZE / 2, 3 * SIZE);
  REQUIRE_AT_MOST(stats().peak_held, peak + peak / 8);
  croft_verify();
  for (size_t i = 0; i < BLOCKS; i += 12) {
    REQUIRE(all_bytes_are(blocks[i], SIZE, 0x5a) && croft_usable_size(blocks[i]) == 208);
    croft_free(blocks[i]);
  }
  free_chain(larger);
  croft_trim(0);
  REQUIRE_AT_MOST(stats().held, MIB);
}

ISOLATED_TEST(holes_that_were_made_at_random_are_filled_in_address_order) {
  enum { BLOCKS = 200000, SIZE = 64, REFILLED = BLOCKS / 10 * 8 };
  void **blocks = scratch(BLOCKS);
  uint64_t random = 1;
  for (size_t i = 0; i < BLOCKS; i++) {
    size_t other = random_below(&random, i + 1);
    blocks[i] = blocks[other];
    blocks[other] = filled(SIZE);
  }
  for (size_t i = 0; i < BLOCKS / 10 * 9; i++) {
    croft_free(blocks[i]);
  }
  size_t jumps = 0;
  for (uintptr_t i = 0, last = 0; i < REFILLED; i++) {
    uintptr_t block = (uintptr_t)filled(SIZE);
    jumps += block - last > 8 * KIB;
    last = block;
  }
  REQUIRE_AT_MOST(jumps, REFILLED / 200); /* One for each slab would be REFILLED / 58. */
}

ISOLATED_TEST(an_array_that_grows_by_copying_leaves_no_old_copies) {
  size_t before = resident();
  size_t size = 64 * KIB;
  char *array = filled(size);
  for (; size < 100 * MIB; size += size / 2) {
    char *larger = memcpy(filled(size + size / 2), array, size);
    croft_free(array);
    array = larger;
  }
  REQUIRE_AT_MOST(process_status("VmHWM:") * KIB - before, (size + size / 3 * 2) / 10 * 11);
}

ISOLATED_TEST(realloc_touches_nothing_that_the_program_has_not) {
  char *columns[20];
  size_t before = resident();
  for (size_t size = 4 * KIB; size <= 16 * MIB; size *= 2) {
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
      columns[i] = size == 4 * KIB ? filled(size) : croft_realloc(columns[i], size);
      REQUIRE(all_bytes_are(columns[i], 4 * KIB, 0x5a));
    }
  }
  REQUIRE_AT_MOST(resident() - before, 24 * MIB);
}

ISOLATED_TEST(realloc_keeps_the_zeros_of_a_block_that_is_mostly_untouched) {
  for (size_t size = 64 * KIB; size < 20 * MIB; size += size / 2 + 16) {
    croft_free(filled(3 * size));
    croft_trim(size); /* The new block is then partly stale. */
    char *block = croft_calloc(1, size);
    void *neighbour = filled(size);
    block[0] = block[size / 3] = block[size - 1] = 1;
    block = croft_realloc(block, 2 * size);
    REQUIRE(block[0] == 1 && block[size / 3] == 1 && block[size - 1] == 1);
    block[0] = block[size / 3] = block[size - 1] = 0;
    REQUIRE(all_bytes_are(block, size, 0));
    croft_free(block);
    croft_free(neighbour);
  }
}

ISOLATED_TEST(a_shrink_gives_the_rest_back) {
  for (size_t size = 2 * MIB; size < 100 * MIB; size *= 6) {
    size_t before = stats().in_use;
    REQUIRE(croft_realloc(filled(size), size / 10 * 9) != NULL);
    REQUIRE_AT_MOST(stats().in_use - before, size / 10 * 9 + 64 * KIB);
  }
}

static void *run_job(void *unused) {
  free_chain(build_chain(48 * MIB, 512 * KIB));
  return unused;
}

ISOLATED_TEST(a_quiet_thread_gives_back_what_other_threads_bursts_left) {
  for (int i = 0; i < 20000; i++) {
    croft_free(filled(1000)); /* so that it would not look up for a long while */
  }
  for (int job = 0; job < 4; job++) {
    run_thread(run_job, NULL);
  }
  REQUIRE(stats().idle > 32 * MIB);
  for (int request = 0; request < 80; request++) {
    croft_free(filled(80));
    now += 100 * MILLISECOND;
  }
  REQUIRE_AT_MOST(stats().idle, 4 * MIB);
}

static size_t alignment, size;

static void hold_aligned_blocks(void) {
  size_t rounded = (size + alignment - 1) / alignment * alignment;
  size_t before = resident();
  for (size_t i = 0; i < 32 * MIB / rounded; i++) {
    char *block = croft_aligned_alloc(alignment, size);
    REQUIRE(block != NULL && (uintptr_t)block % alignment == 0);
    memset(block, 1, size);
  }
  REQUIRE_AT_MOST(stats().held, 36 * MIB);
  REQUIRE_AT_MOST(resident() - before, 36 * MIB);
}

TEST(aligned_blocks_take_no_more_than_their_size) {
  static const size_t shapes[][2] = {{64, 64},      {64, 180},      {512, 1536}, {4096, 4096},
                                     {4096, 12288}, {65536, 65536}, {MIB, MIB}};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    alignment = shapes[i][0], size = shapes[i][1];
    Ending ending = run_in_child(hold_aligned_blocks);
    if (ending.status != 0) {
      fail_msg("%zu bytes aligned to %zu: %s", size, alignment, ending.errors);
    }
  }
}

static void reuse_a_buffer(void) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* so that a fault is a page */
  size_t before = 0;
  for (int round = 0; round < 6; round++) {
    before = round == 3 ? faults() : before;
    void *buffer = croft_aligned_alloc(alignment, size);
    croft_free(filled(100));
    croft_free(memset(buffer, 1, size));
  }
  REQUIRE_AT_MOST(faults() - before, 16);
}

TEST(a_big_buffer_is_reused_without_faults) {
  static const size_t shapes[][2] = {{16, 300000}, {16, 5 * MIB}, {64, 24 * MIB}, {4096, 70 * MIB}};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    alignment = shapes[i][0], size = shapes[i][1];
    Ending ending = run_in_child(reuse_a_buffer);
    if (ending.status != 0) {
      fail_msg("%zu bytes: %s", size, ending.errors);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_holes_of_sparse_slabs_serve_other_sizes),
      cmocka_unit_test(holes_that_were_made_at_random_are_filled_in_address_order),
      cmocka_unit_test(an_array_that_grows_by_copying_leaves_no_old_copies),
      cmocka_unit_test(realloc_touches_nothing_that_the_program_has_not),
      cmocka_unit_test(realloc_keeps_the_zeros_of_a_block_that_is_mostly_untouched),
      cmocka_unit_test(a_shrink_gives_the_rest_back),
      cmocka_unit_test(a_quiet_thread_gives_back_what_other_threads_bursts_left),
      cmocka_unit_test(aligned_blocks_take_no_more_than_their_size),
      cmocka_unit_test(a_big_buffer_is_reused_without_faults),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
