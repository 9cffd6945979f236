/* A set of page numbers that finds its lowest run of a given length in logarithmic time.
   All zero bytes make an empty set with no capacity. */
#pragma once

#include "os/lock.h"

/* The pages from `first` up to, and without, `end`. */
typedef struct Run {
  size_t first;
  size_t end;
} Run;

#define NO_PAGE SIZE_MAX

/* Lengths of runs in a stretch of pages: at its start, at its end, and anywhere. */
typedef struct RunSummary {
  uint32_t head, tail, longest;
} RunSummary;

/* A heap of 16 MiB needs no mapping for its bookkeeping. */
enum { RUN_SET_INLINE_WORDS = 64 };

typedef struct RunSet {
  size_t count;     /* members */
  size_t words;     /* a power of two, or zero */
  uint64_t *bits;   /* a bit a page */
  RunSummary *tree; /* node n covers nodes 2n and 2n + 1; node `words` + w covers bits[w] */
  uint64_t inline_bits[RUN_SET_INLINE_WORDS];
  RunSummary inline_tree[2 * RUN_SET_INLINE_WORDS];
} RunSet;

/* Makes room for the pages below `end`. The calls below take only pages that have room. */
bool run_set_reserve(RunSet *set, size_t end);

/* The same for a set that `lock` guards, which is taken but not held over a system call. Only one
   thread at a time may be making room. */
bool run_set_reserve_under(RunSet *set, size_t end, Lock *lock);

/* Unmaps what the set has mapped. It must not be used again. */
void run_set_close(RunSet *set);

/* Both return how many pages changed. */
size_t run_set_add(RunSet *set, Run run);
size_t run_set_remove(RunSet *set, Run run);

/* The first page of the lowest `length` members in a row, or NO_PAGE. */
size_t run_set_find(const RunSet *set, size_t length);

/* The same for a run that starts at a multiple of its length, a power of two from 64. */
size_t run_set_find_aligned(const RunSet *set, size_t length);

size_t run_set_count(const RunSet *set, Run run);

/* The first page in `run` that is a member (or is none), or else run.end. */
size_t run_set_next(const RunSet *set, Run run, bool member);

/* One more than the last page in `run` that is a member (or is none), or else run.first. */
size_t run_set_previous(const RunSet *set, Run run, bool member);

static inline size_t run_set_longest(const RunSet *set) {
  return set->words != 0 ? set->tree[1].longest : 0;
}

/* One more than the highest page that has room. */
static inline size_t run_set_end(const RunSet *set) {
  return set->words * 64;
}

static inline bool run_set_has(const RunSet *set, size_t page) {
  return set->bits[page / 64] >> page % 64 & 1;
}

static inline size_t run_length(Run run) {
  return run.end - run.first;
}
