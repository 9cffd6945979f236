/* What a drop-in malloc owes its callers. */
#include "common.h"

/* Declared here, since the C libraries' headers lack some and tell the compiler too much. */
typedef struct Info {
  size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
} Info;
Info mallinfo2(void);
int mallopt(int parameter, int value);
int malloc_trim(size_t keep);
int malloc_info(int flags, FILE *stream);
void malloc_stats(void);
void *memalign(size_t alignment, size_t size);
void *pvalloc(size_t size);
size_t malloc_usable_size(void *block);
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

static const size_t sizes[] = {0,    1,    16,    17,     256,     257,
                               1000, 4096, 34000, 200000, 9 * MIB, 40 * MIB};
static volatile size_t too_large = (size_t)PTRDIFF_MAX + 1;

#define assert_out_of_memory(call)                                                                 \
  do {                                                                                             \
    errno = 0;                                                                                     \
    assert_null(call);                                                                             \
    assert_int_equal(errno, ENOMEM);                                                               \
  } while (0)

TEST(croft_serves_malloc) {
  size_t before = stats().in_use;
  void *block = malloc(MIB);
  assert_true(stats().in_use >= before + MIB);
  free(block);
}

TEST(every_size_is_aligned_and_usable_to_its_end) {
  for (size_t size = 0; size < 70000; size += size < 5000 ? 1 : 61) {
    char *block = malloc(size);
    size_t usable = malloc_usable_size(block);
    assert_int_equal((uintptr_t)block % 16, 0);
    assert_in_range(usable, croft_good_size(size), size + size / 16 + 32);
    memset(block, 0xff, usable);
    free(block);
  }
  assert_int_equal(malloc_usable_size(NULL), 0);
  croft_verify();
}

TEST(empty_blocks_are_unique) {
  void *first = malloc(0);
  void *second = calloc(0, 8);
  assert_true(first != NULL && second != NULL && first != second);
  free(first);
  free(second);
}

TEST(impossible_sizes_fail_with_enomem) {
  size_t impossible[] = {too_large, too_large - 1, too_large * 2 - 1, too_large * 2 - 4096,
                         too_large >> 8};
  for (size_t i = 0; i < COUNT_OF(impossible); i++) {
    assert_out_of_memory(malloc(impossible[i]));
    assert_out_of_memory(calloc(1, impossible[i]));
    assert_out_of_memory(aligned_alloc(64, impossible[i]));
    assert_out_of_memory(memalign(GIB, impossible[i]));
    assert_out_of_memory(valloc(impossible[i]));
    assert_out_of_memory(pvalloc(impossible[i]));
  }
  assert_out_of_memory(calloc(too_large / 2, 4));
  assert_out_of_memory(memalign(too_large, 1));
}

TEST(free_preserves_errno) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    void *block = malloc(sizes[i]);
    errno = EDOM;
    free(block);
    free(NULL);
    assert_int_equal(errno, EDOM);
  }
}

TEST(realloc_to_zero_follows_the_c_library) {
  void *result = realloc(malloc(100), 0);
#ifdef __GLIBC__
  assert_null(result);
#else
  assert_non_null(result);
#endif
  free(result);
}

TEST(realloc_keeps_the_old_usable_size_between_all_kinds_of_block) {
  for (size_t from = 0; from < COUNT_OF(sizes); from++) {
    for (size_t to = 1; to < COUNT_OF(sizes); to++) {
      char *block = malloc(sizes[from]);
      size_t usable = malloc_usable_size(block);
      memset(block, (int)to, usable);
      block = realloc(block, sizes[to]);
      assert_true(all_bytes_are(block, usable < sizes[to] ? usable : sizes[to], (int)to));
      assert_in_range(malloc_usable_size(block), sizes[to], sizes[to] * 4 / 3 + 48);
      free_sized(block, sizes[to]);
    }
  }
  croft_verify();
}

TEST(a_failed_realloc_leaves_the_block_whole) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    void *volatile block = filled(sizes[i]);
    assert_out_of_memory(realloc(block, too_large));
    assert_out_of_memory(realloc(block, too_large - 1));
    assert_true(all_bytes_are(block, sizes[i], 0x5a));
    free(block);
  }
}

ISOLATED_TEST(shrinking_works_when_memory_has_run_out) {
  void *blocks[] = {filled(200), filled(5000), filled(MIB), filled(40 * MIB)};
  REQUIRE(croft_set_option("limit", "1"));
  for (size_t size = 4096; size >= 16; size /= 2) {
    while (malloc(size) != NULL) {
    }
  }
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    void *shrunk = realloc(blocks[i], 20);
    REQUIRE(shrunk != NULL && all_bytes_are(shrunk, 20, 0x5a));
  }
}

ISOLATED_TEST(realloc_grows_in_place_where_there_is_room) {
  char *block = malloc(2 * MIB);
  uintptr_t place = (uintptr_t)block;
  REQUIRE((uintptr_t)realloc(block, 6 * MIB) == place);
}

TEST(odd_alignments_follow_each_calls_rules) {
  void *untouched = &untouched;
  assert_int_equal(posix_memalign(&untouched, 24, 8), EINVAL);
  assert_int_equal(posix_memalign(&untouched, 4, 8), EINVAL);
  assert_int_equal(posix_memalign(&untouched, 0, 8), EINVAL);
  assert_int_equal(posix_memalign(&untouched, 64, too_large), ENOMEM);
  assert_ptr_equal(untouched, &untouched);
  volatile size_t odd = 1500;
  void *volatile block = memalign(odd, 10);
  assert_int_equal((uintptr_t)block % 2048, 0);
  free(block);
  assert_null(aligned_alloc(odd, 10));
  assert_int_equal(errno, EINVAL);
}

TEST(every_alignment_works_with_sizes_around_it) {
  for (size_t alignment = 1; alignment <= GIB; alignment *= 2) {
    size_t around[] = {0, 1, alignment - 1, alignment, alignment + 1};
    for (size_t i = 0; i < COUNT_OF(around); i++) {
      char *volatile block = aligned_alloc(alignment, around[i]);
      assert_non_null(block);
      assert_int_equal((uintptr_t)block % (alignment < 16 ? 16 : alignment), 0);
      assert_true(malloc_usable_size(block) >= around[i]);
      block[0] = block[malloc_usable_size(block) - 1] = 1;
      free_aligned_sized(block, alignment, around[i]);
    }
  }
  croft_verify();
}

TEST(valloc_and_pvalloc_give_pages) {
  size_t page = (size_t)getpagesize();
  void *volatile blocks[] = {valloc(1), pvalloc(page + 1)};
  assert_int_equal(((uintptr_t)blocks[0] | (uintptr_t)blocks[1]) % page, 0);
  assert_true(malloc_usable_size(blocks[1]) >= 2 * page);
  free(blocks[0]);
  free(blocks[1]);
}

TEST(calloc_after_reuse_is_zero) {
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    free(filled(sizes[i]));
    void *block = calloc(sizes[i], 1);
    assert_true(all_bytes_are(block, sizes[i], 0));
    free(block);
  }
}

ISOLATED_TEST(mallinfo_follows_the_live_bytes) {
  Info before = mallinfo2();
  void *blocks[1000];
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    blocks[i] = malloc(i % 2 ? 48 : 1000);
  }
  void *mapped = calloc(64, MIB);
  Info during = mallinfo2();
  REQUIRE(during.uordblks - before.uordblks >= 500 * 1048);
  REQUIRE_AT_MOST(during.uordblks - before.uordblks, 500 * 1100);
  REQUIRE(during.hblks == before.hblks + 1 && during.hblkhd == before.hblkhd + 64 * MIB);
  REQUIRE(during.arena == during.uordblks + during.fordblks);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    free(blocks[i]);
  }
  free(mapped);
  REQUIRE(mallinfo2().uordblks == before.uordblks && mallinfo2().hblkhd == before.hblkhd);
}

ISOLATED_TEST(mallopt_takes_effect_or_says_that_it_does_not) {
  enum { TRIM_THRESHOLD = -1, MMAP_THRESHOLD = -3, PERTURB = -6 };
  REQUIRE(mallopt(TRIM_THRESHOLD, 0) == 1);
  malloc_trim(0);
  size_t held = stats().held;
  free(filled(4 * MIB));
  REQUIRE_AT_MOST(stats().held, held + MIB);
  size_t mappings = stats().mappings;
  REQUIRE(mallopt(MMAP_THRESHOLD, 200000) == 1);
  REQUIRE(malloc(200000) != NULL && stats().mappings == mappings + 1);
  REQUIRE(mallopt(PERTURB, 1) == 0);
}

TEST(malloc_trim_says_whether_memory_went_back) {
  free(filled(MIB));
  assert_int_equal(malloc_trim(0), 1);
  assert_int_equal(malloc_trim(0), 0);
}

TEST(the_reports_give_figures) {
  char text[1024] = "";
  FILE *stream = fmemopen(text, sizeof text, "w");
  void *mapped = calloc(64, MIB);
  assert_int_equal(malloc_info(1, stream), -1);
  assert_int_equal(malloc_info(0, stream), 0);
  fclose(stream);
  assert_non_null(strstr(text, "<total type=\"mmap\" count=\"1\" size=\"67108864\"/>"));
  Ending ending = run_in_child(malloc_stats);
  assert_non_null(strstr(ending.errors, "64.00 MiB in 1 blocks"));
  free(mapped);
}

static void *from_constructor;

__attribute__((constructor(101))) static void allocate_early(void) {
  from_constructor = filled(100);
}

__attribute__((destructor(101))) static void allocate_late(void) {
  free(filled(100));
}

TEST(malloc_works_in_the_first_constructor) {
  assert_true(all_bytes_are(from_constructor, 100, 0x5a));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(croft_serves_malloc),
      cmocka_unit_test(every_size_is_aligned_and_usable_to_its_end),
      cmocka_unit_test(empty_blocks_are_unique),
      cmocka_unit_test(impossible_sizes_fail_with_enomem),
      cmocka_unit_test(free_preserves_errno),
      cmocka_unit_test(realloc_to_zero_follows_the_c_library),
      cmocka_unit_test(realloc_keeps_the_old_usable_size_between_all_kinds_of_block),
      cmocka_unit_test(a_failed_realloc_leaves_the_block_whole),
      cmocka_unit_test(shrinking_works_when_memory_has_run_out),
      cmocka_unit_test(realloc_grows_in_place_where_there_is_room),
      cmocka_unit_test(odd_alignments_follow_each_calls_rules),
      cmocka_unit_test(every_alignment_works_with_sizes_around_it),
      cmocka_unit_test(valloc_and_pvalloc_give_pages),
      cmocka_unit_test(calloc_after_reuse_is_zero),
      cmocka_unit_test(mallinfo_follows_the_live_bytes),
      cmocka_unit_test(mallopt_takes_effect_or_says_that_it_does_not),
      cmocka_unit_test(malloc_trim_says_whether_memory_went_back),
      cmocka_unit_test(the_reports_give_figures),
      cmocka_unit_test(malloc_works_in_the_first_constructor),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
