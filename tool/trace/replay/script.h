/* A trace made ready to replay: the temporary file that the command writes and the player reads.
 *
 * After the header come epochs, each a stretch of the trace. An epoch has a part for each thread
 * that makes calls in it; the parts run at once, and the next epoch starts when all have ended.
 * Within an epoch, threads wait for each other only where one takes over a block from another. */
#pragma once

#include <stdint.h>

enum {
  /* Long enough that waking the threads for an epoch costs little, yet its steps stay in the cache.
   */
  EPOCH_MAX_STEPS = 1 << 14,
  SCRIPT_MAX_WORKERS = 4096,
  /* The player writes to a block once in this many bytes, which makes it resident. */
  TOUCH_STRIDE = 4096,
};

typedef struct ScriptHeader {
  uint64_t peak_live_bytes;
  uint64_t epoch_count;
  uint32_t slot_count;
  /* A thread has a worker from its first call to its last. Worker 0 is the main thread's. */
  uint32_t worker_count;
} ScriptHeader;

/* Its parts follow, and then its steps, part by part. */
typedef struct ScriptEpoch {
  uint32_t part_count, step_count;
  uint32_t ends_with_measuring;
} ScriptEpoch;

typedef struct ScriptPart {
  uint32_t worker;
  uint32_t first_step, step_count;
  uint16_t starts_thread, ends_thread;
} ScriptPart;

typedef enum StepKind { STEP_MALLOC, STEP_CALLOC, STEP_ALIGNED, STEP_REALLOC, STEP_FREE } StepKind;

typedef struct ScriptStep {
  uint64_t size : 41;
  uint64_t kind : 3;
  uint64_t awaited : 16; /* one more than the index of a step that must be done first, or 0 */
  uint64_t is_awaited : 1;
  uint32_t slot;   /* where the block's address is kept */
  uint32_t detail; /* aligned: the logarithm; realloc: the old size in strides, rounded down */
} ScriptStep;
