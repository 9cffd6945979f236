/* The vector filter against the plain one, and the plain one against its definition. */
#include "os/filter.h"
#include "support/process.h"

enum { MOST_WORDS = 100 };

/* Mostly near the edges of the range, or off by one bit of the upper half. */
static uintptr_t tricky_word(uint64_t *seed, uintptr_t base, size_t size) {
  const uintptr_t anchors[] = {0, base, base + size, base + size / 2, UINTPTR_MAX / 2};
  uintptr_t word = anchors[random_below(seed, COUNT_OF(anchors))] + random_below(seed, 5) - 2;
  return random_below(seed, 4) == 0 ? word ^ (uintptr_t)1 << (32 + random_below(seed, 32)) : word;
}

TEST(both_filters_find_exactly_the_words_in_range_in_order) {
  uint64_t seed = 1;
  for (int round = 0; round < 20000; round++) {
    uintptr_t base = next_random(&seed);
    size_t size = round % 50 == 0 ? 0 : random_size(&seed, 0, 42);
    size_t first = random_below(&seed, 4), count = random_below(&seed, MOST_WORDS - first);
    size_t sparseness = 1 + random_below(&seed, 3) * 10;
    uintptr_t words[MOST_WORDS];
    size_t expected[MOST_WORDS], found = 0;
    for (size_t i = 0; i < MOST_WORDS; i++) {
      words[i] = random_below(&seed, sparseness) == 0 ? tricky_word(&seed, base, size) : 0;
      if (i >= first && i < first + count && words[i] >= base && words[i] < base + size) {
        expected[found++] = words[i] - base;
      }
    }
    for (int plain = 0; plain < 2; plain++) {
      size_t offsets[MOST_WORDS + FILTER_SLACK + 1];
      offsets[found + FILTER_SLACK] = 42;
      assert_int_equal(
          (plain ? filter_words_plainly : filter_words)(words + first, count, base, size, offsets),
          found);
      assert_memory_equal(offsets, expected, found * sizeof *offsets);
      assert_int_equal(offsets[found + FILTER_SLACK], 42);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(both_filters_find_exactly_the_words_in_range_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
