/* Sampling the collected heap for the flight recorder, with no change to the fast path.

   The slow path counts a whole window of cells at once. Its first cell is no fair sample, since a
   loop can stay in step with the windows. So when a sample falls due, the cells from a random one
   onward are held back, and the allocation that comes for them is the sample. */
#pragma once

#include "gc/heap/cache.h"
#include "stack/sampler.h"

/* A pause forgets the cells, which are then garbage, as it would have taken them back anyway. */
typedef struct DueSample {
  CellBin *bin; /* or NULL */
  uint64_t held_back, weight;
} DueSample;

/* One mutator's. Usable when zeroed. */
typedef struct CellSampler {
  Sampler sampler;
  size_t unpolled; /* bytes since it last asked the recorder for a reading */
  size_t turn;
  DueSample due[4]; /* seldom more than one is waiting */
} CellSampler;

/* Set once, at the start. NULL unless the recorder is on. */
extern HIDDEN struct SampleTable *cell_samples;

static inline bool cell_sampling_is_on(void) {
  return unlikely(load_relaxed(&cell_samples) != NULL);
}

/* The rest take the lock, and all but the first need the recorder to be on. */

void cell_sampling_start(void);

/* Counts new bytes, and returns the weight of the sample that has fallen due in them, or zero.
   `own` is NULL for a thread that has no cache. */
uint64_t cell_sampling_count(CellSampler *own, size_t bytes);

/* These two need world_defer. The first leaves the sample to a random cell of the bin's new window,
   and returns its weight if that is the cell just taken. The second comes before each take. It
   returns the weight of the sample that the next cell is, and gives the bin the rest back. */
uint64_t cell_sampling_postpone(CellSampler *own, CellBin *bin, uint64_t weight);
uint64_t cell_sampling_collect(CellSampler *own, CellBin *bin);

/* The stack is kept from the caller outward. */
void cell_sampling_add(void *object, size_t size, uint64_t weight);
void cell_sampling_note_refusal(size_t size);

/* Counts one object, which may be NULL, and adds it if it is a sample. Returns it. */
void *cell_sampling_note(CellSampler *own, void *object, size_t size);

/* For an object that is about to be freed or resized. */
void cell_sampling_remove(const void *object);

/* Between marking and sweeping, under the lock: ends the samples of dead objects. */
void cell_sampling_sweep(void);
