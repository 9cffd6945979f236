/* The allocation hooks, and the start of the collector behind them. */
#include "preload/entry/hooks.h"
#include "gc/api/allocate.h"
#include "os/options.h"
#include "preload/collect/collect.h"
#include "preload/collect/pointers.h"
#include "preload/collect/roots.h"
#include "preload/collect/standstill.h"
#include "preload/collect/waits.h"
#include "preload/entry/next.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

__thread bool collect_inside;

/* Written by collect_start, before there is a second thread. */
static bool decided, collecting, ignores_free;
unsigned collect_kind;

bool collect_has_stopped;

void collect_stop(const char *reason) {
  if (!__atomic_exchange_n(&collect_has_stopped, true, __ATOMIC_SEQ_CST)) {
    collect_say("nothing is collected, because", reason);
  }
}

bool collect_start(void) {
  if (decided) {
    return collecting;
  }
  decided = true;
  collect_examine_libraries();
  if (!collect_has_stopped && !waits_start()) {
    collect_stop("there is no memory to start the collector");
  }
  if (collect_has_stopped) {
    return false;
  }
  const char *form = getenv("CROFT_COLLECT");
  ignores_free = form != NULL && strcmp(form, "only") == 0;
  /* Tracking misses writes through pinned pages, and a helper thread cannot be started from every
     place that calls malloc. */
  options_load();
  options_set("gc_tracking", "off");
  GC_set_no_dls(true); /* static data is among the mappings */
  GC_set_warn_proc(GC_ignore_warn_proc);
  collect_guard_own_memory();
  GC_init();
  GC_set_markers_count(1); /* whatever GC_MARKERS says */
  collect_kind = pointers_new_kind();
  collect_watch_roots();
  standstill_start();
  collecting = true;
  return true;
}

__attribute__((constructor)) static void start(void) {
  collect_start();
}

ALWAYS_INLINE bool enter(void) {
  if (unlikely(!collecting || load_relaxed(&collect_has_stopped) || mutator_active == NULL ||
               collect_inside || heap_lock_depth != 0)) {
    return false;
  }
  collect_inside = true;
  return true;
}

ALWAYS_INLINE void *leave(void *block) {
  collect_inside = false;
  if (unlikely(block == NULL)) {
    errno = ENOMEM;
  }
  return block;
}

ALWAYS_INLINE bool is_collected(const void *block) {
  return collecting && space_find(&heap.pages.space, block) != NULL;
}

void *hook_allocate(size_t size, Routine routine) {
  (void)routine;
  return enter() ? leave(allocate(size, collect_kind)) : next_allocator.malloc(size);
}

void *hook_allocate_zeroed(size_t size) {
  return enter() ? leave(allocate(size, collect_kind)) : next_allocator.calloc(1, size);
}

void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine) {
  (void)routine;
  return enter() ? leave(allocate_aligned(size, alignment, collect_kind))
                 : next_allocator.memalign(alignment, size);
}

/* The cell's last byte is there so that a pointer just past the block still keeps it. */
size_t hook_usable_size(void *block) {
  return is_collected(block) ? GC_size(block) - 1 : next_allocator.usable_size(block);
}

/* Leaves the old block to the collector. A block that grows gets room to spare, or growing it a
   little at a time would copy it at every step. */
static void *resize_by_copying(void *block, size_t size) {
  size_t old_size = hook_usable_size(block);
  if (size <= old_size && size >= old_size / 2) {
    return block;
  }
  void *copy = NULL;
  if (size > old_size && size < old_size + old_size / 4) {
    copy = hook_allocate_zeroed(old_size + old_size / 4);
  }
  copy = copy != NULL ? copy : hook_allocate_zeroed(size);
  return copy != NULL ? memcpy(copy, block, min_size(size, old_size)) : NULL;
}

void *hook_resize(void *block, size_t size) {
  if (!is_collected(block)) {
    return next_allocator.realloc(block, size);
  }
  return !ignores_free && enter() ? leave(allocate_resize(block, size))
                                  : resize_by_copying(block, size);
}

void hook_release(void *block, Family family) {
  (void)family;
  if (!is_collected(block)) {
    next_allocator.free(block);
  } else if (!ignores_free && enter()) {
    allocate_free(block);
    collect_inside = false;
  }
}
