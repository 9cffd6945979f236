#include "gc/heap/page_pool.h"

#include "gc/base/locks.h"
#include "gc/base/settings.h"
#include "os/memory.h"
#include "os/options.h"

/* Address space is mapped at least this far ahead, unless the kernel refuses. */
#define GROWTH_STEP (4 * MIB)

enum {
  HUGE_RUN = HUGE_PAGE / PAGE,
  /* A heap this small stays on base pages, where rounding up costs 4 KiB and not 2 MiB. */
  FIRST_HUGE_PAGE = 2 * HUGE_RUN,
  /* In some virtual machines a huge page takes milliseconds to fault in. After this many in a row
     have overrun a client's pause target, the heap grows by base pages. */
  MOST_SLOW_FAULTS = 2,
};

/* Where the base page is larger, a huge page is 32 or 512 MiB: too much to round up to. */
static size_t huge_choice(void) {
  return os_page_size() == PAGE ? load_relaxed(&options.huge) : CHOICE_OFF;
}

/* Idle pages that are not worth trading for a lower peak. The more a program has traded, the
   likelier it is just to want them again. */
static size_t peak_slack(size_t used, size_t traded) {
  return max_size(64, used / 16) + min_size(2 * traded, used / 2);
}

/* Purges idle pages in aligned groups of `unit`. */
static void purge_units(PagePool *pool, size_t keep, size_t unit) {
  Run rest = {0, space_end_page(&pool->space)};
  bool tested = false;
  while (pool_idle(pool) > keep && run_set_longest(&pool->idle) >= unit && rest.end != 0) {
    rest.end = run_set_previous(&pool->idle, rest, true);
    Run run = {.end = align_down(rest.end, unit)};
    rest.end = run_set_previous(&pool->idle, rest, false);
    size_t wanted = min_size(align_up(pool_idle(pool) - keep, unit), run.end);
    run.first = max_size(align_up(rest.end, unit), run.end - wanted);
    if (run.first >= run.end) {
      continue;
    }
    char *start = space_address(&pool->space, run.first);
    if (!os_purge(start, run_length(run) * PAGE) || (!tested && !os_purge_works(start))) {
      return;
    }
    tested = true;
    pool->purged += run_set_remove(&pool->idle, run);
  }
}

void pool_purge(PagePool *pool, size_t keep) {
  ASSERT(heap_is_locked());
  /* Whole huge pages go first: they come back eight times as fast as base pages. */
  purge_units(pool, keep, HUGE_RUN);
  purge_units(pool, keep, os_page_size() / PAGE);
  pool->traded = min_size(pool->traded, pool->used);
}

static void hold_down_peak(PagePool *pool) {
  size_t slack = peak_slack(pool->used, pool->traded);
  size_t before = pool_idle(pool);
  size_t keep = max_size(slack, pool->peak - min_size(pool->peak, pool->used));
  purge_units(pool, keep, HUGE_RUN);
  /* Breaking up huge pages costs more, so it waits for a larger excess. */
  keep = pool->huge ? max_size(keep, slack + HUGE_RUN) : keep;
  purge_units(pool, keep, os_page_size() / PAGE);
  pool->traded += before - pool_idle(pool);
  pool->peak = max_size(pool->peak, pool->used + pool_idle(pool));
}

static bool is_clean(const PagePool *pool, Run run) {
  return run.end <= range_end_page(space_range_of_page(&pool->space, run.first)) &&
         run_set_next(&pool->free, run, false) == run.end &&
         run_set_next(&pool->idle, run, true) == run.end;
}

/* A dense run that enters a clean huge page brings it in, if at least half as much dense memory has
   been taken since the last one. So whatever lies between, huge pages waste at most twice that.

   The advice stands only for the one fault. That keeps the heap one mapping, and keeps the kernel
   from filling in sparse objects and purged holes later. */
static void bring_in_huge_page(PagePool *pool, Run run) {
  Run huge = {align_up(run.first, HUGE_RUN), align_up(run.first, HUGE_RUN) + HUGE_RUN};
  if (huge.first >= run.end || huge.first < FIRST_HUGE_PAGE || pool->dense < HUGE_RUN / 2 ||
      pool->slow_faults >= MOST_SLOW_FAULTS || huge_choice() != CHOICE_AUTO ||
      !is_clean(pool, huge)) {
    return;
  }
  char *start = space_address(&pool->space, huge.first);
  os_advise_huge(start, HUGE_PAGE, true);
  uint64_t before = os_now();
  store_relaxed(start, 0);
  bool slow = settings_pause_target() != 0 && os_now() - before > settings_pause_target();
  pool->slow_faults = slow ? pool->slow_faults + 1 : 0;
  os_advise_huge(start, HUGE_PAGE, false);
  if (run.end < huge.end) {
    run_set_add(&pool->idle, (Run){run.end, huge.end});
  }
  pool->dense = 0;
  pool->huge = true;
}

static TakenPages hand_out(PagePool *pool, Run run, PageUse density) {
  char *start = space_address(&pool->space, run.first);
  size_t stale_first = run_set_next(&pool->idle, run, true);
  size_t stale_end = run_set_previous(&pool->idle, (Run){stale_first, run.end}, true);
  size_t fresh = run_length(run) - run_set_remove(&pool->idle, (Run){stale_first, stale_end});
  store_relaxed(&pool->used, pool->used + run_length(run));
  pool->dense += density == DENSE ? run_length(run) : 0;
  if (fresh != 0) {
    hold_down_peak(pool);
    if (density == DENSE) {
      bring_in_huge_page(pool, run);
    }
  }
  run_set_remove(&pool->free, run);
  return (TakenPages){start, start + (stale_first - run.first) * PAGE,
                      start + (stale_end - run.first) * PAGE};
}

/* Maps `size` bytes whose first page gets the number `first`, through `map`. */
static bool add_space(PagePool *pool, size_t first, size_t size, bool (*map)(Space *, size_t)) {
  Run run = {first, first + size / PAGE};
  if (run.end >= MAX_PAGES || !run_set_reserve(&pool->free, run.end) ||
      !run_set_reserve(&pool->idle, run.end) || !map(&pool->space, size)) {
    return false;
  }
  os_advise_huge(space_address(&pool->space, first), size, huge_choice() == CHOICE_ON);
  /* A range's first page is never used: its address is all over the collector's stack frames. */
  run.first += map == space_open;
  run_set_add(&pool->free, run);
  return true;
}

/* Maps at least `count` pages: a generous step if the kernel allows, or else just those. */
static bool map_pages(PagePool *pool, size_t first, size_t count, bool (*map)(Space *, size_t)) {
  size_t needed = align_up(count * PAGE, LARGEST_PAGE);
  size_t step = max_size(needed, max_size(GROWTH_STEP, pool->used * PAGE / 4));
  size_t ample = align_up(first * PAGE + step, HUGE_PAGE) - first * PAGE;
  return add_space(pool, first, ample, map) ||
         (needed < ample && add_space(pool, first, needed, map));
}

static bool make_room(PagePool *pool, size_t count) {
  size_t end = space_end_page(&pool->space);
  size_t free_at_top = end - run_set_previous(&pool->free, (Run){0, end}, false);
  return (pool->space.count != 0 && map_pages(pool, end, count - free_at_top, space_extend)) ||
         map_pages(pool, space_next_first_page(&pool->space), count + 1, space_open);
}

TakenPages pool_take(PagePool *pool, size_t count, PageUse density) {
  ASSERT(heap_is_locked() && count != 0);
  size_t first = run_set_find(&pool->idle, count);
  if (first == NO_PAGE) {
    first = run_set_find(&pool->free, count);
  }
  if (first == NO_PAGE && count < MAX_PAGES && make_room(pool, count)) {
    first = run_set_find(&pool->free, count);
  }
  return first != NO_PAGE ? hand_out(pool, (Run){first, first + count}, density) : (TakenPages){0};
}

TakenPages pool_take_at(PagePool *pool, void *start, size_t count) {
  ASSERT(heap_is_locked());
  size_t first = space_page(&pool->space, (char *)start - 1) + 1;
  size_t top = space_end_page(&pool->space);
  Run run = {first, first + min_size(count, MAX_PAGES)};
  Run mapped = {first, min_size(run.end, top)};
  if (run_set_next(&pool->free, mapped, false) != mapped.end ||
      (run.end > top && !map_pages(pool, top, run.end - top, space_extend))) {
    return (TakenPages){0};
  }
  return hand_out(pool, run, MAYBE_SPARSE);
}

void pool_give(PagePool *pool, void *start, size_t count) {
  ASSERT(heap_is_locked());
  size_t first = space_page(&pool->space, start);
  size_t freed = run_set_add(&pool->free, (Run){first, first + count});
  ASSERT(freed == count);
  store_relaxed(&pool->used, pool->used - freed);
  run_set_add(&pool->idle, (Run){first, first + count});
}
