#include "alloc/arena/spill.h"

enum { RUNS_A_VISIT = 8 };

/* Enough to end two arenas' taking turns to fill their threads' caches from the same pages. */
#define MISSED_MOST (8 * MIB)

size_t spill_and_unlock(SharedArena *shared, size_t bytes, size_t least, size_t unit) {
  Run runs[RUNS_A_VISIT];
  size_t count = 0;
  size_t gone = 0;
  arena_report(shared);
  for (; count < RUNS_A_VISIT && gone < bytes; count++) {
    runs[count] = page_heap_take_idle(&shared->heap, least, unit);
    if (run_length(runs[count]) == 0) {
      break;
    }
    gone += run_length(runs[count]) * PAGE;
  }
  shared->parked -= gone;
  arena_unlock(&shared->arena);
  if (count != 0) {
    pages_unpark(&alloc_pages, runs, count);
  }
  return gone;
}

size_t spill_step(const SharedArena *shared) {
  size_t step = min_size(arena_in_use(shared) / (load_relaxed(&shared_arenas_end) > 1 ? 16 : 8),
                         load_relaxed(&alloc_pages.allowed) / 4);
  return clamp_size(step, STEP_LEAST, HUGE_PAGE);
}

void spill_note_lack(SharedArena *shared, size_t size) {
  if (load_relaxed(&shared->was_robbed)) {
    store_relaxed(&shared->was_robbed, false);
    store_relaxed(&shared->missed,
                  min_size(shared->missed + shared->missed / 2 + size, MISSED_MOST));
  }
}

/* An arena keeps the step that it has just grown by, and what it has missed. The more arenas there
   are, the more each also keeps of the gaps that its extents churn in, since all would meet at the
   page layer's lock. */
static bool can_spare(const SharedArena *shared, size_t count) {
  size_t used = load_relaxed(&shared->heap.in_extents);
  return load_relaxed(&shared->heap.idle) > max_size(spill_step(shared), min_size(used / 2, MIB)) +
                                                load_relaxed(&shared->missed) +
                                                used / (count + 16) * (count - 1);
}

/* The arenas take turns to be asked first. */
size_t spill_from_all(size_t bytes, size_t least, RecallReason reason) {
  static size_t turn; /* anyone, atomically */
  size_t count = load_acquire(&shared_arenas_end);
  size_t first = load_relaxed(&turn);
  for (size_t i = first; i < first + count; i++) {
    Arena *arena = load_acquire(&arenas[i % count]);
    if (arena == NULL || !page_heap_may_have(&arena->home->heap, least * PAGE) ||
        (reason == RECALL_FOR_REUSE && !can_spare(arena->home, count))) {
      continue;
    }
    if (reason == RECALL_FOR_TRIM) {
      arena_lock(arena);
    } else if (!arena_try_lock(arena, true)) {
      continue;
    }
    size_t gone = spill_and_unlock(
        arena->home, bytes, least * PAGE,
        reason != RECALL_FOR_REUSE && least == CHUNK_PAGES ? HUGE_PAGE : os_page_size());
    if (gone != 0) {
      store_relaxed(&arena->home->was_robbed, reason == RECALL_FOR_REUSE && count > 1);
      store_relaxed(&turn, i + 1);
      return gone;
    }
  }
  return 0;
}

void spill_report_all(void) {
  FOR_EACH_SHARED_ARENA(shared) {
    if (arena_try_lock(&shared->arena, true)) {
      arena_report(shared);
      store_relaxed(&shared->missed, shared->missed - shared->missed / 8);
      arena_unlock(&shared->arena);
    }
  }
}
