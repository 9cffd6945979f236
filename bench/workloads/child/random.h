/* Cheap, repeatable random numbers: every contender sees the same requests. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Random {
  uint64_t state;
} Random;

/* The high half of a linear congruential generator, with Knuth's constants. */
static inline uint64_t random_bits(Random *random) {
  random->state = random->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return random->state >> 32;
}

/* Neighbouring seeds must give unrelated numbers, which the generator alone does not. */
static inline Random random_from_seed(uint64_t seed) {
  Random random = {seed};
  for (int i = 0; i < 4; i++) {
    random.state ^= random_bits(&random);
  }
  return random;
}

/* The bound is at most 2^32. */
static inline size_t random_below(Random *random, size_t bound) {
  return (size_t)(random_bits(random) * bound >> 32);
}

static inline size_t random_between(Random *random, size_t least, size_t most) {
  return least + random_below(random, most - least + 1);
}

/* Each doubling from `least` is as likely as any other, which is roughly how programs ask. */
static inline size_t random_scale_free(Random *random, size_t least, size_t most) {
  size_t doublings = (size_t)(__builtin_clzll(least) - __builtin_clzll(most));
  size_t low = least << random_below(random, doublings);
  return random_between(random, low, 2 * low < most ? 2 * low : most);
}

/* One of the numbers that are listed. */
#define RANDOM_PICK(random, ...)                                                                   \
  ((const size_t[]){                                                                               \
      __VA_ARGS__})[random_below(random, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t))]
