/* The collector's locks. It takes them in this order:

   1. The fork lock. Collections share it and a fork has it alone, because a child inherits the
      loader's lock as it is, and could never collect if another thread had been holding that.
   2. The loader's lock, which keeps libraries from being unloaded while their data is scanned.
   3. The heap lock, which is libgc's allocation lock. It guards nearly everything.
   4. The other threads are stopped. They may hold any lock of the C library's, malloc's included.
   5. One marker's lock, under which nothing else is taken.

   A client may take the second and third in either order: it may allocate in a callback of
   dl_iterate_phdr, or call that under GC_call_with_alloc_lock. So the collector never waits long
   for the heap lock while it holds an earlier one. It lets go and starts again.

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

static inline void heap_unlock(void) {
  ASSERT(heap_lock_depth != 0);
  if (--heap_lock_depth == 0) {
    lock_release(&heap_mutex);
  }
}

static inline bool heap_is_locked(void) {
  return heap_lock_depth != 0;
}

/* Calls `action` with the first three locks held. With `alone`, no other thread is waiting for the
   second or third on behalf of a collection. */
void locks_hold_all(bool alone, void (*action)(void *context), void *context);

/* Whether the caller is inside such an action. */
bool locks_are_all_held(void);

/* Take the first and third for a fork, and let them go again. */
void locks_before_fork(void);
void locks_after_fork(bool in_child);
