/* The collector's locks. It takes them in this order:

   1. The heap lock, which is libgc's allocation lock. It guards nearly everything, and a fork holds
      it too.
   2. The loader's lock, twice in a pause and briefly: while the other threads stop, so that none
      stops with it, and while libraries' data is scanned, so that none is unloaded.
   3. The other threads are stopped. They may hold any lock of the C library's, malloc's included.
   4. One marker's lock, under which nothing else is taken.

   A client may take the first two in either order, and its hooks may wait for a thread that wants
   the second. So no hook runs under the loader's lock, and the collector never waits long for that:
   it lets go of everything and starts again.

   Starting a thread takes more of the loader's locks, so helpers start with none of these held. */
#pragma once

#include "os/lock.h"

extern HIDDEN Lock heap_mutex;
extern HIDDEN __thread unsigned heap_lock_depth;

/* The holder may take it again, since the client's callbacks run under it. */
static inline void heap_lock(void) {
  if (heap_lock_depth == 0) {
    lock_acquire(&heap_mutex);
  }
  heap_lock_depth++;
}

static inline bool heap_try_lock(void) {
  bool taken = heap_lock_depth != 0 || lock_try(&heap_mutex);
  heap_lock_depth += taken;
  return taken;
}

static inline void heap_unlock(void) {
  ASSERT(heap_lock_depth != 0);
  if (--heap_lock_depth == 0) {
    lock_release(&heap_mutex);
  }
}

static inline bool heap_is_locked(void) {
  return heap_lock_depth != 0;
}
