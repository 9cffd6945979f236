/* Blocks of a slab's class that are being collected for a thread. They are linked only after the
   arena's lock has been released, since that may take page faults. */
#pragma once

#include "alloc/base/chain.h"

enum { BATCH_RUNS_MAX = 8 };

typedef struct BlockBatch {
  SizeClass size_class;
  size_t wanted;    /* still */
  bool wants_lines; /* only blocks that share no cache line with others */
  size_t taken, run_count;
  BlockRun runs[BATCH_RUNS_MAX];
} BlockBatch;

ALWAYS_INLINE bool batch_has_room(const BlockBatch *batch) {
  return batch->wanted != 0 && batch->run_count < BATCH_RUNS_MAX;
}

ALWAYS_INLINE void batch_add(BlockBatch *batch, char *first, uint64_t bits, size_t count) {
  ASSERT(batch_has_room(batch) && count <= batch->wanted && bits % 2 == 1);
  batch->runs[batch->run_count++] = (BlockRun){first, bits};
  batch->wanted -= count;
  batch->taken += count;
}
