#include "alloc/arena/growth.h"

#include "alloc/arena/idle.h"

#include <string.h>

enum {
  /* A page heap grows by at least this much, which keeps the source's lock out of sight. */
  GROWTH_STEP = 128 << 10,
  /* Page heaps that keep taking from each other each need the memory. So one that loses this many
     pages within a tick is owed a fresh one, and in time they all have enough. */
  LOSS_A_DEBT = 32,
};

static Run take_from_others(PageHeap *heap, size_t size) {
  size_t step = max_size(size, GROWTH_STEP);
  FOR_EACH_PAGE_HEAP(other) {
    size_t idle = load_relaxed(&other->idle);
    if (other != heap && idle >= max_size(size, 2 * GROWTH_STEP)) {
      page_heap_lock(other);
      Run run = page_heap_take_idle(other, size, max_size(step, idle / 4));
      page_heap_unlock(other);
      if (run.first < run.end) {
        __atomic_add_fetch(&other->debt, (ptrdiff_t)(run_length(run) * PAGE / LOSS_A_DEBT),
                           __ATOMIC_RELAXED);
        return run;
      }
    }
  }
  return (Run){0};
}

static Run take_fresh(Demand demand, bool *zeroed) {
  if (idle_headroom() < 16 * (size_t)HUGE_PAGE) {
    demand.density = DENSITY_IGNORED;
  }
  Run run = source_take(&page_source, demand, zeroed);
  idle_note_growth(run_length(run) * PAGE);
  return run;
}

static size_t pages_for(size_t size) {
  return align_up(size, PAGE) / PAGE;
}

/* Whether the page at `start` may be the source's: nothing starts there. */
static bool may_be_fresh(Position start) {
  const Range *range = space_range_of_page(&page_source.space, (start - 1) / PAGE);
  return start % PAGE == 0 && (start / PAGE == range_end_page(range) ||
                               (entry_read(entry_of(position_address(start))).word == 0 &&
                                load_relaxed(&page_at(start / PAGE)->free_in) == 0));
}

/* Pages after the largest free extent, if that makes it fit; or else anywhere. */
static Run take_fresh_for(Extent largest, Demand demand, bool *zeroed) {
  size_t present = (largest.end - largest.start) / PAGE;
  if (present >= pages_for(GROWTH_STEP) && present < demand.least && may_be_fresh(largest.end)) {
    Demand rest = {largest.end / PAGE, demand.least - present, demand.most, demand.density};
    Run run = take_fresh(rest, zeroed);
    if (run.first < run.end) {
      return run;
    }
  }
  return take_fresh(demand, zeroed);
}

/* Adds pages for a request, with the lock released meanwhile. It fetches no more than the request
   needs for calloc, since nothing would remember that the rest is zero; nor while another thread is
   fetching, since a crowd would then each fetch a huge page. */
static NOINLINE Run grow(PageHeap *heap, Request request, SizeClass size_class, bool *zeroed) {
  size_t size = request.size + excess_of(request_alignment(request), PAGE);
  size_t step = clamp_size(load_relaxed(&page_source.held) / 8, GROWTH_STEP, 4 * GROWTH_STEP);
  Extent largest = page_heap_largest(heap);
  Demand demand = {NO_PAGE, pages_for(size), request.zeroed ? 0 : pages_for(step),
                   size_class == CLASS_NONE ? DENSITY_FULL : DENSITY_UNKNOWN};
  if (heap->growing++ != 0) {
    demand = (Demand){NO_PAGE, demand.least, 0, DENSITY_IGNORED};
  }
  page_heap_unlock(heap);
  bool is_owed = load_relaxed(&heap->debt) >= (ptrdiff_t)max_size(size, HUGE_PAGE);
  Run run = is_owed ? (Run){0} : take_from_others(heap, size);
  if (run.first == run.end) {
    run = take_fresh_for(largest, demand, zeroed);
    __atomic_sub_fetch(&heap->debt, (ptrdiff_t)(is_owed ? run_length(run) * PAGE : 0),
                       __ATOMIC_RELAXED);
  }
  page_heap_lock(heap);
  heap->growing--;
  return run;
}

char *growth_take(PageHeap *heap, Request request, SizeClass size_class) {
  Position clean = SIZE_MAX; /* from here on the block is known to be zero */
  page_heap_lock(heap);
  Position start = page_heap_take(heap, request.size, request_alignment(request));
  while (unlikely(start == 0)) {
    bool zeroed = false;
    Extent added = extent_of_run(grow(heap, request, size_class, &zeroed));
    if (added.start == added.end) {
      page_heap_unlock(heap);
      return NULL;
    }
    Extent free = page_heap_give(heap, added);
    bool skips = request.zeroed && added.end - added.start >= request.size &&
                 added.start - free.start >= PAGE;
    start = align_up(skips ? added.start : free.start, request_alignment(request));
    start = page_heap_take_at(heap, free, start, request.size);
    clean = zeroed && start + request.size <= added.end ? added.start : SIZE_MAX;
  }
  if (size_class != CLASS_NONE) {
    counter_add(&heap->extent_bytes[size_class - SLAB_CLASSES_END], request.size);
  }
  page_heap_unlock(heap);
  char *memory = position_address(start);
  return request.zeroed ? memset(memory, 0, min_size(request.size, excess_of(clean, start)))
                        : memory;
}

bool growth_extend(PageHeap *heap, Position start, size_t size) {
  bool zeroed = false;
  Demand demand = {start / PAGE, pages_for(size), pages_for(GROWTH_STEP), DENSITY_UNKNOWN};
  Run run = may_be_fresh(start) ? take_fresh(demand, &zeroed) : (Run){0};
  if (run.first < run.end) {
    page_heap_lock(heap);
    page_heap_give(heap, extent_of_run(run));
    page_heap_unlock(heap);
  }
  return run.first < run.end;
}
