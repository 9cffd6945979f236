#include "alloc/arena/growth.h"

#include "alloc/arena/spill.h"
#include "pages/take.h"

#include <limits.h>

/* So many threads fetch for one arena at once only if the kernel is holding them all up. */
enum { CROWD = 8 };

static size_t pages_for(size_t size) {
  return align_up(size, PAGE) / PAGE;
}

/* The lock is held on return. A crowd of threads must not each fetch a step. */
static Taken fetch(SharedArena *home, Demand demand, bool may_grow) {
  demand.most >>= min_size(__atomic_fetch_add(&home->fetching, 1, __ATOMIC_RELAXED), 16);
  Taken taken = (may_grow ? pages_take : pages_take_idle)(&alloc_pages, demand);
  arena_lock(&home->arena);
  if (__atomic_sub_fetch(&home->fetching, 1, __ATOMIC_RELAXED) == CROWD - 1) {
    futex_wake(&home->fetching, INT_MAX);
  }
  return taken;
}

bool growth_wait_for_crowd(SharedArena *home) {
  uint32_t fetching = load_relaxed(&home->fetching);
  if (likely(fetching < CROWD)) {
    return false;
  }
  arena_unlock(&home->arena);
  futex_wait(&home->fetching, fetching, RETENTION_TICK_NS / 16);
  arena_lock(&home->arena);
  return true;
}

/* Whether the page at `start` may be the page layer's: nothing starts there. */
static bool may_be_unowned(Position start) {
  const Range *range = space_range_of_page(&alloc_pages.space, (start - 1) / PAGE);
  return start % os_page_size() == 0 && (start / PAGE == range_end_page(range) ||
                                         (entry_read(entry_of(position_address(start))).word == 0 &&
                                          load_relaxed(&page_at(start / PAGE)->free_in) == 0));
}

/* calloc fetches no more than it needs, since nothing would remember that the rest is zero. */
Extent growth_add(SharedArena *home, Request request, bool is_dense, Extent *stale,
                  Position *from) {
  size_t size = request.size + excess_of(request_alignment(request), PAGE);
  spill_note_lack(home, size);
  Extent largest = request.may_grow ? page_heap_largest(&home->heap) : (Extent){0};
  if (extent_length(largest) >= STEP_LEAST && may_be_unowned(largest.end)) {
    spill_and_unlock(home, 1, PAGE,
                     os_page_size()); /* It may be the start of what the page layer finds. */
  } else {
    arena_unlock(&home->arena);
  }
  Demand demand = {NO_PAGE, pages_for(size), request.zeroed ? 0 : pages_for(spill_step(home)),
                   is_dense ? DENSITY_FULL : DENSITY_UNKNOWN};
  Taken taken = fetch(home, demand, request.may_grow);
  Extent added = extent_of_run(taken.run);
  if (added.start == added.end) {
    return added;
  }
  Extent free = page_heap_give(&home->heap, added);
  *stale = run_length(taken.stale) != 0 ? extent_of_run(taken.stale)
                                        : (Extent){added.start, added.start};
  /* Starting in free pages below would leave as many new ones over, for the next calloc to clear.
   */
  if (request.zeroed && added.start - free.start >= (size_t)2 * PAGE) {
    *from = added.start;
  } else if (free.start < added.start) {
    stale->start = free.start;
  }
  return free;
}

void growth_extend(SharedArena *home, Position start, size_t size, bool may_grow) {
  if (may_be_unowned(start)) {
    arena_unlock(&home->arena);
    Demand demand = {start / PAGE, pages_for(size), pages_for(STEP_LEAST), DENSITY_UNKNOWN};
    Run run = fetch(home, demand, may_grow).run;
    if (run.first < run.end) {
      page_heap_give(&home->heap, extent_of_run(run));
    }
  }
}
