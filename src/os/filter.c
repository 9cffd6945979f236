#include "os/filter.h"

enum {
  /* Words that are ruled out with one branch, as long stretches of numbers and zeros are. */
  GROUP = 16,
  /* Words ahead of the one in hand that are prefetched. */
  LOOKAHEAD = 128,
};

size_t filter_words_plainly(const uintptr_t *words, size_t count, uintptr_t base, size_t size,
                            size_t *offsets) {
  size_t found = 0;
  for (size_t i = 0; i < count; i++) {
    size_t offset = load_relaxed(&words[i]) - base;
    offsets[found] = offset;
    found += offset < size;
  }
  return found;
}

static inline void prefetch_group(const uintptr_t *words) {
  __builtin_prefetch(words + LOOKAHEAD);
  __builtin_prefetch(words + LOOKAHEAD + GROUP / 2);
}

#if defined(__x86_64__)

#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,popcnt"), no_sanitize("thread")))

/* For each set of four lanes, the permutation of 32-bit halves that moves them to the front. */
static const _Alignas(32) uint32_t to_front[16][8] = {{0},
                                                      {0, 1},
                                                      {2, 3},
                                                      {0, 1, 2, 3},
                                                      {4, 5},
                                                      {0, 1, 4, 5},
                                                      {2, 3, 4, 5},
                                                      {0, 1, 2, 3, 4, 5},
                                                      {6, 7},
                                                      {0, 1, 6, 7},
                                                      {2, 3, 6, 7},
                                                      {0, 1, 2, 3, 6, 7},
                                                      {4, 5, 6, 7},
                                                      {0, 1, 4, 5, 6, 7},
                                                      {2, 3, 4, 5, 6, 7},
                                                      {0, 1, 2, 3, 4, 5, 6, 7}};

/* AVX2 compares only signed numbers, so both sides have their top bits flipped. */
static WITH_AVX2 size_t filter_groups(const uintptr_t *words, size_t count, uintptr_t base,
                                      size_t size, size_t *offsets) {
  __m256i top_bit = _mm256_set1_epi64x(INT64_MIN);
  __m256i low = _mm256_set1_epi64x((long long)base) ^ top_bit;
  __m256i limit = _mm256_set1_epi64x((long long)size) ^ top_bit;
  size_t found = 0;
  for (const uintptr_t *end = words + count; words != end; words += GROUP) {
    prefetch_group(words);
    __m256i flipped[GROUP / 4];
    __m256i inside[GROUP / 4];
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP / 4; i++) {
      flipped[i] = _mm256_sub_epi64(_mm256_loadu_si256((const __m256i *)words + i), low);
      inside[i] = _mm256_cmpgt_epi64(limit, flipped[i]);
    }
    if (_mm256_movemask_epi8(inside[0] | inside[1] | inside[2] | inside[3]) == 0) {
      continue;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP / 4; i++) {
      unsigned lanes = (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(inside[i]));
      __m256i order = _mm256_load_si256((const __m256i *)to_front[lanes]);
      _mm256_storeu_si256((__m256i *)(offsets + found),
                          _mm256_permutevar8x32_epi32(flipped[i] ^ top_bit, order));
      found += (size_t)__builtin_popcount(lanes);
    }
  }
  return found;
}

/* False until the compiler's run-time library has run its constructor, which does no harm. */
static bool has_vectors(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt");
}

#elif defined(__aarch64__)

#include <arm_neon.h>

static __attribute__((no_sanitize("thread"))) size_t
filter_groups(const uintptr_t *words, size_t count, uintptr_t base, size_t size, size_t *offsets) {
  uint64x2_t low = vdupq_n_u64(base);
  uint64x2_t limit = vdupq_n_u64(size);
  size_t found = 0;
  for (const uintptr_t *end = words + count; words != end; words += GROUP) {
    prefetch_group(words);
    uint64x2_t any = vdupq_n_u64(0);
#pragma GCC unroll 8
    for (size_t i = 0; i < GROUP; i += 2) {
      any |= vcltq_u64(vld1q_u64((const uint64_t *)words + i) - low, limit);
    }
    if (vmaxvq_u32(vreinterpretq_u32_u64(any)) != 0) {
      found += filter_words_plainly(words, GROUP, base, size, offsets + found);
    }
  }
  return found;
}

/* Every such processor has NEON. */
static bool has_vectors(void) {
  return true;
}

#endif

size_t filter_words(const uintptr_t *words, size_t count, uintptr_t base, size_t size,
                    size_t *offsets) {
  size_t grouped = has_vectors() ? align_down(count, GROUP) : 0;
  size_t found = grouped != 0 ? filter_groups(words, grouped, base, size, offsets) : 0;
  return found +
         filter_words_plainly(words + grouped, count - grouped, base, size, offsets + found);
}
