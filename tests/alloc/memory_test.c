/* Memory goes back, and is not wasted: failures that users have reported of other allocators. */
#include "common.h"

static void **burst(size_t count) {
  void **blocks = scratch(count);
  uint64_t random = 1;
  for (size_t i = 0; i < count; i++) {
    blocks[i] = filled(random_size(&random, 4, 13));
  }
  return blocks;
}

ISOLATED_TEST(memory_falls_after_a_burst_with_no_further_calls) {
  skip_if_emulated();
  enum { COUNT = 200000 };
  for (size_t stride = 1; stride < 10000; stride += 7918) { /* in order, then scattered */
    void **blocks = burst(COUNT);
    REQUIRE(resident() > 200 * MIB);
    filled(100);
    for (size_t i = 0; i < COUNT; i++) {
      free(blocks[i * stride % COUNT]);
    }
    REQUIRE_AT_MOST(resident(), 64 * MIB);
  }
}

ISOLATED_TEST(small_blocks_freed_in_no_order_go_back_too) {
  enum { COUNT = 1000000 };
  void **blocks = scratch(COUNT);
  uint64_t random = 1;
  for (size_t i = 0; i < COUNT; i++) {
    size_t other = random_below(&random, i + 1);
    blocks[i] = blocks[other];
    blocks[other] = malloc(16 + random_below(&random, 240));
  }
  for (size_t i = 0; i < COUNT; i++) {
    free(blocks[i]);
  }
  REQUIRE_AT_MOST(stats().holes, 12 * MIB);
}

ISOLATED_TEST(trimming_releases_the_pages_between_survivors) {
  enum { COUNT = 20000, SIZE = 3000 };
  skip_if_emulated();
  void **blocks = scratch(COUNT);
  for (size_t i = 0; i < COUNT; i++) {
    blocks[i] = filled(SIZE);
  }
  for (size_t i = 0; i < COUNT; i++) {
    free(i % 20 != 0 ? blocks[i] : NULL);
  }
  croft_trim(0);
  REQUIRE_AT_MOST(resident(), COUNT / 20 * 2 * (size_t)getpagesize() + 2 * MIB);
  for (size_t i = 0; i < COUNT; i += 20) {
    REQUIRE(all_bytes_are(blocks[i], SIZE, 0x5a));
  }
}

ISOLATED_TEST(empty_slabs_serve_other_sizes) {
  enum { COUNT = 200000 };
  void **blocks = scratch(COUNT);
  for (size_t size = 48; size < 100000; size *= 5) {
    size_t count = COUNT * 48 / size;
    for (size_t i = 0; i < count; i++) {
      blocks[i] = filled(size);
    }
    for (size_t i = 0; i < count; i++) {
      free(blocks[i]);
    }
  }
  REQUIRE_AT_MOST(stats().peak_held, COUNT * 48 * 5 / 4);
}

ISOLATED_TEST(freeing_every_other_large_block_adds_few_mappings) {
  enum { COUNT = 4000 };
  void **blocks = scratch(COUNT);
  size_t before = process_mappings();
  for (size_t i = 0; i < COUNT; i++) {
    blocks[i] = malloc(300 * KIB);
  }
  for (size_t i = 0; i < COUNT; i += 2) {
    free(blocks[i]);
  }
  croft_trim(0);
  REQUIRE_AT_MOST(process_mappings(), before + 16);
}

ISOLATED_TEST(large_blocks_that_stay_untouched_stay_off_huge_pages) {
  skip_if_emulated();
  for (int i = 0; i < 20000; i++) {
    filled(1000);
  }
  for (int i = 0; i < 1000; i++) {
    *(char *)malloc(MIB) = 1;
  }
  REQUIRE_AT_MOST(resident(), 80 * MIB + 2000 * (size_t)getpagesize());
}

ISOLATED_TEST(mapped_blocks_that_stay_untouched_stay_off_huge_pages) {
  skip_if_emulated();
  size_t before = resident();
  *(char *)calloc(40 * MIB, 1) = 1;
  if (resident() > before + MIB) {
    _exit(SKIPPED); /* This kernel gives every mapping huge pages, whoever makes it. */
  }
  for (int i = 0; i < 200; i++) {
    *(char *)malloc(40 * MIB) = 1;
  }
  REQUIRE_AT_MOST(resident(), before + 10 * MIB + 200 * (size_t)getpagesize());
}

ISOLATED_TEST(doubling_a_buffer_to_a_gib_peaks_near_a_gib) {
  skip_if_emulated();
  char *buffer = filled(1);
  for (size_t size = 1; size < GIB; size *= 2) {
    buffer = realloc(buffer, 2 * size);
    memset(buffer + size, 0x5a, size);
    filled(size < MIB ? size : MIB);
  }
  REQUIRE(all_bytes_are(buffer, GIB, 0x5a));
  REQUIRE_AT_MOST(process_status("VmHWM:") * KIB, GIB + GIB / 16);
}

static void grow_8_bytes_at_a_time(void) {
  enum { FINAL = 4 << 20 };
  void *buffers[2] = {NULL, NULL}; /* each is in the other's way */
  size_t copied = 0;
  for (size_t size = 8; size <= FINAL; size += 8) {
    for (int i = 0; i < 2; i++) {
      uintptr_t before = (uintptr_t)buffers[i];
      buffers[i] = realloc(buffers[i], size);
      copied += (uintptr_t)buffers[i] != before ? size : 0;
    }
  }
  REQUIRE_AT_MOST(copied, 2 * 10 * FINAL);
}

ISOLATED_TEST(growing_8_bytes_at_a_time_copies_a_linear_total) {
  enum { MMAP_THRESHOLD = -3 };
  int mallopt(int parameter, int value);
  grow_8_bytes_at_a_time();
  REQUIRE(mallopt(MMAP_THRESHOLD, 128 * KIB) == 1);
  grow_8_bytes_at_a_time();
#ifndef EMULATED /* qemu moves a mapping even to shrink it */
  uintptr_t mapped = (uintptr_t)malloc(MIB);
  REQUIRE((uintptr_t)realloc((void *)mapped, 200 * KIB) == mapped);
#endif
}

ISOLATED_TEST(calloc_does_not_touch_fresh_pages) {
  skip_if_emulated();
  REQUIRE(croft_set_option("huge", "off"));
  size_t before = resident();
  REQUIRE(calloc(GIB, 1) != NULL && calloc(20 * MIB, 1) != NULL);
  REQUIRE_AT_MOST(resident() - before, 128 * KIB);
  for (int i = 0; i < 100; i++) {
    REQUIRE(calloc(100 * KIB, 1) != NULL);
  }
  REQUIRE_AT_MOST(resident() - before, 128 * KIB + 200 * (size_t)getpagesize());
}

static size_t address_limit;

/* Allocates until refused; frees it all; returns the bytes that it got. */
static size_t exhaust(size_t size) {
  void *newest = NULL;
  size_t total = 0;
  errno = 0;
  for (void **block; (block = malloc(size)) != NULL; total += size) {
    *block = newest;
    newest = block;
  }
  REQUIRE(errno == ENOMEM);
  croft_verify();
  while (newest != NULL) {
    void *older = *(void **)newest;
    free(newest);
    newest = older;
  }
  return total;
}

static void live_under_an_address_limit(void) {
  REQUIRE(croft_set_option("huge", "off"));
  size_t headroom = address_limit - process_status("VmSize:") * KIB;
  struct rlimit limit = {address_limit, address_limit};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
  const size_t sizes[] = {address_limit / 32768, MIB, address_limit / 16, address_limit / 65536};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    REQUIRE_AT_MOST(headroom / 5 * 4, exhaust(sizes[i]));
  }
  REQUIRE(malloc(headroom / 5 * 4) != NULL);
}

TEST(an_address_space_limit_is_usable_and_survivable) {
#ifdef EMULATED
  skip();
#endif
  const size_t limits[] = {64 * MIB, 256 * MIB, 2 * GIB};
  for (size_t i = 0; i < COUNT_OF(limits); i++) {
    address_limit = limits[i];
    Ending ending = run_in_child(live_under_an_address_limit);
    if (ending.status != 0) {
      fail_msg("limit %zu: %#x %s", address_limit, ending.status, ending.errors);
    }
  }
}

ISOLATED_TEST(the_limit_option_bounds_the_heap_and_it_recovers) {
  REQUIRE(croft_set_option("limit", "50M"));
  const size_t sizes[] = {64, 3000, MIB, 44 * MIB};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    size_t got = exhaust(sizes[i]);
    REQUIRE(got >= 44 * MIB && got <= 50 * MIB);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(memory_falls_after_a_burst_with_no_further_calls),
      cmocka_unit_test(small_blocks_freed_in_no_order_go_back_too),
      cmocka_unit_test(trimming_releases_the_pages_between_survivors),
      cmocka_unit_test(empty_slabs_serve_other_sizes),
      cmocka_unit_test(freeing_every_other_large_block_adds_few_mappings),
      cmocka_unit_test(large_blocks_that_stay_untouched_stay_off_huge_pages),
      cmocka_unit_test(mapped_blocks_that_stay_untouched_stay_off_huge_pages),
      cmocka_unit_test(doubling_a_buffer_to_a_gib_peaks_near_a_gib),
      cmocka_unit_test(growing_8_bytes_at_a_time_copies_a_linear_total),
      cmocka_unit_test(calloc_does_not_touch_fresh_pages),
      cmocka_unit_test(an_address_space_limit_is_usable_and_survivable),
      cmocka_unit_test(the_limit_option_bounds_the_heap_and_it_recovers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
