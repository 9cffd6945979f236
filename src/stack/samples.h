/* The sampled blocks that are still live, and the Usage that they add up to for each stack.
 *
 * The highest value of a noisy estimate is too high. So a block has a second weight, its gauge,
 * and the sum of those says when the peak is. If a sampler of their own chooses the gauges, the
 * estimates at that moment are unbiased. */
#pragma once

#include "stack/depot.h"
#include "stack/usage.h"

typedef struct Sample {
  struct Sample *next;
  uintptr_t block;
  Amount amount;
  uint64_t gauge;  /* bytes */
  StackId stack;   /* zero, like the amount, if the block has only a gauge */
  bool is_pending; /* counted as allocated, but as live only once it has survived a sweep */
} Sample;

/* Samples are mapped this many at a time. A spare one has no `block`. The first of a batch is no
 * sample, and leads to the batch before, so that the command can read them all. */
enum { SAMPLE_BATCH = 4096 };

/* `free` reads one byte of the filter to learn that its block was not sampled. Neighbouring blocks
 * share a byte, so that the filter is as kind to the cache as the program is. */
enum { SAMPLE_FILTER_SHIFT = 6, SAMPLE_FILTER_SIZE = 1 << 20 };

/* Usable when zeroed, once its depot has been started with room for a Usage after each stack. */
typedef struct SampleTable {
  uint8_t filter[SAMPLE_FILTER_SIZE]; /* live samples at each index, sticking at 255 */
  Lock lock;                          /* held to write the filter, and for the rest */
  uint64_t live_bytes;                /* by the gauges */
  Sample *spare, *batch;              /* the second is the latest */
  size_t fresh_count;                 /* in that, after its first */
  Sample **buckets;
  size_t bucket_count, count; /* the first is zero or a power of two */
  StackDepot depot;           /* has its own lock */
} SampleTable;

ALWAYS_INLINE uint8_t *samples_filter(SampleTable *table, uintptr_t block) {
  return &table->filter[(block >> SAMPLE_FILTER_SHIFT) % SAMPLE_FILTER_SIZE];
}

/* Takes no lock. False means that the block has no sample. */
ALWAYS_INLINE bool samples_may_hold(SampleTable *table, const void *block) {
  return load_relaxed(samples_filter(table, (uintptr_t)block)) != 0;
}

/* A table with a private log, in which each stack has `extra` bytes that begin with its Usage.
 * NULL if there is no memory. */
SampleTable *samples_create(size_t log_capacity, size_t extra);

/* Unmaps such a table, which no thread may be using. */
void samples_destroy(SampleTable *table);

/* Counts a new block. */
void samples_insert(SampleTable *table, Sample sample);

/* The same for one of `size` bytes that stands for `weight`, which is its gauge too. */
void samples_add(SampleTable *table, const void *block, size_t size, uint64_t weight,
                 StackId stack);

/* Returns the block's sample, whose `block` is zero if it had none. */
Sample samples_remove(SampleTable *table, const void *block);

/* Forgets every sample, and zeroes every stack's Usage. */
void samples_clear(SampleTable *table);

/* Counts a block of which only a part is new, as after a realloc. */
void samples_carry(SampleTable *table, Sample sample, Amount allocated);

/* Undoes samples_remove, as after a realloc that failed. */
void samples_restore(SampleTable *table, Sample sample);

/* Removes the samples of dead blocks, and then counts the pending ones that remain as live. */
void samples_sweep(SampleTable *table, bool (*is_live)(uintptr_t block));

/* Visits the samples that have a stack, under the table's lock. */
void samples_visit(SampleTable *table, void (*visit)(const Sample *, void *), void *context);
