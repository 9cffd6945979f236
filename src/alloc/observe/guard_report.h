/* What is remembered of a guarded block, and the report of its misuse. */
#pragma once

#include "recorder/format.h"

enum { GUARD_DEPTH = 31 };

typedef struct GuardTrace {
  uint32_t thread; /* zero if this has not happened */
  uint32_t depth;
  uintptr_t frames[GUARD_DEPTH];
} GuardTrace;

typedef struct GuardedBlock {
  uintptr_t start;
  size_t size;    /* as requested */
  size_t allowed; /* anyone, atomically: more, once the program has been told of more */
  GuardTrace allocated, freed;
} GuardedBlock;

/* Keeps the calling thread's stack, from the return address `caller` outward. */
void guard_trace(GuardTrace *trace, uintptr_t caller);

/* Writes the report to standard error and to the record, and aborts. It suits a signal handler.
   `is_found_later` says that the caller only gave back a block that had been written around. */
__attribute__((cold, noreturn)) void guard_report(const GuardedBlock *block, CaughtKind kind,
                                                  uintptr_t address, bool is_found_later,
                                                  uintptr_t caller);
