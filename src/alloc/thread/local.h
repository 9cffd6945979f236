/* The allocator's thread-local state. It is small, since dlopen has little room for such. */
#pragma once

#include "alloc/thread/cache.h"

typedef struct Local {
  Cache *cache; /* never NULL: no_cache until the thread's first slow path, and after its end */
  /* Bytes to allocate before the next look at the clock. It is positive only with a real cache. */
  ptrdiff_t countdown;
  uint32_t watch_epoch; /* the one in which the cache's `watched` was last set */
  uint16_t depth;       /* how many times the thread is inside the gate */
  uint8_t misses;       /* counts slow frees, for threads that do not allocate */
  bool has_ended : 1;
  bool closed_gate : 1;
  bool holds_off_forks : 1;
} Local;

extern HIDDEN THREAD_LOCAL Local local;

/* Anyone, atomically: sizes below this take the fast path. It is set to zero, perhaps by another
   process, to get the attention of the next thread that allocates. */
extern HIDDEN size_t alloc_fast_limit;
enum { ALLOC_FAST_LIMIT = CLASS_MAX + 1 };

static inline bool alloc_is_diverted(void) {
  return load_relaxed(&alloc_fast_limit) != ALLOC_FAST_LIMIT;
}

static inline bool local_has_cache(void) {
  return local.cache != &no_cache;
}
