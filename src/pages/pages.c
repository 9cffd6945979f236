#include "pages/pages.h"

#include "os/memory.h"

/* Address space is mapped at least this far ahead, unless the kernel refuses. */
#define GROWTH_STEP (4 * MIB)

/* Policy: idle pages that are not worth trading for a lower peak. The more a program has traded,
   the likelier it is just to want them again. */
static size_t peak_slack(size_t used, size_t traded) {
  return max_size(64, used / 16) + min_size(2 * traded, used / 2);
}

static void announce_purge(const Pages *pages, Run run) {
  if (pages->before_purge != NULL) {
    pages->before_purge(space_address(&pages->space, run.first), run_length(run) * PAGE);
  }
}

/* Purges idle pages in aligned groups of `unit`. Returns the lowest page purged, or NO_PAGE. */
static size_t purge_units(Pages *pages, size_t keep, size_t unit) {
  size_t lowest = NO_PAGE;
  Run rest = {0, space_end_page(&pages->space)};
  while (pages_idle(pages) > keep && run_set_longest(&pages->idle) >= unit && rest.end != 0) {
    rest.end = run_set_previous(&pages->idle, rest, true);
    Run run = {.end = align_down(rest.end, unit)};
    rest.end = run_set_previous(&pages->idle, rest, false);
    size_t wanted = min_size(align_up(pages_idle(pages) - keep, unit), run.end);
    run.first = max_size(align_up(rest.end, unit), run.end - wanted);
    if (run.first >= run.end) {
      continue;
    }
    announce_purge(pages, run);
    if (os_purge(space_address(&pages->space, run.first), run_length(run) * PAGE)) {
      pages->purged += run_set_remove(&pages->idle, run);
      lowest = run.first;
    }
  }
  if (lowest != NO_PAGE && unit < HUGE_PAGE / PAGE) {
    huge_split(&pages->huge, &pages->space, lowest);
  }
  return lowest;
}

size_t pages_purge(Pages *pages, size_t keep) {
  size_t before = pages_idle(pages);
  /* Whole huge pages go first: they come back eight times as fast as base pages. */
  purge_units(pages, keep, HUGE_PAGE / PAGE);
  size_t lowest = purge_units(pages, keep, os_page_size() / PAGE);
  if (lowest != NO_PAGE) {
    huge_shrinking(&pages->huge, &pages->space, lowest);
  }
  pages->traded = min_size(pages->traded, pages->used);
  return before - pages_idle(pages);
}

static void hold_down_peak(Pages *pages) {
  size_t slack = peak_slack(pages->used, pages->traded);
  size_t before = pages_idle(pages);
  size_t keep = max_size(slack, pages->peak - min_size(pages->peak, pages->used));
  purge_units(pages, keep, HUGE_PAGE / PAGE);
  /* Breaking up huge pages costs more, so it waits for a larger excess. */
  keep = pages->huge.on ? max_size(keep, slack + HUGE_PAGE / PAGE) : keep;
  purge_units(pages, keep, os_page_size() / PAGE);
  pages->traded += before - pages_idle(pages);
  pages->peak = max_size(pages->peak, pages->used + pages_idle(pages));
}

static Grant grant(Pages *pages, Run run) {
  char *start = space_address(&pages->space, run.first);
  size_t stale_first = run_set_next(&pages->idle, run, true);
  size_t stale_end = run_set_previous(&pages->idle, (Run){stale_first, run.end}, true);
  size_t fresh = run_length(run) - run_set_remove(&pages->idle, (Run){stale_first, stale_end});
  pages->used += run_length(run);
  if (fresh != 0) {
    hold_down_peak(pages); /* first, since it may withdraw the advice for this run */
    huge_taking(&pages->huge, &pages->space, &pages->free, run, fresh);
  }
  run_set_remove(&pages->free, run);
  return (Grant){start, start + (stale_first - run.first) * PAGE,
                 start + (stale_end - run.first) * PAGE};
}

/* Maps `size` bytes whose first page gets the number `first`, through `map`. */
static bool add_space(Pages *pages, size_t first, size_t size, bool (*map)(Space *, size_t)) {
  Run run = {first, first + size / PAGE};
  if (run.end >= MAX_PAGES || !run_set_reserve(&pages->free, run.end) ||
      !run_set_reserve(&pages->idle, run.end) || !map(&pages->space, size)) {
    return false;
  }
  huge_mapped(&pages->huge, &pages->space, run);
  run_set_add(&pages->free, run);
  return true;
}

/* Maps at least `count` pages: a generous step if the kernel allows, or else just those. */
static bool map_pages(Pages *pages, size_t first, size_t count, bool (*map)(Space *, size_t)) {
  size_t needed = align_up(count * PAGE, LARGEST_PAGE);
  size_t step = max_size(needed, max_size(GROWTH_STEP, pages->used * PAGE / 4));
  size_t ample = align_up(first * PAGE + step, HUGE_PAGE) - first * PAGE;
  return add_space(pages, first, ample, map) ||
         (needed < ample && add_space(pages, first, needed, map));
}

/* The free pages at the top of the last range. */
static Run free_top(const Pages *pages) {
  size_t end = space_end_page(&pages->space);
  return (Run){run_set_previous(&pages->free, (Run){0, end}, false), end};
}

static bool make_room(Pages *pages, size_t count) {
  Run top = free_top(pages);
  return (pages->space.count != 0 &&
          map_pages(pages, top.end, count - run_length(top), space_extend)) ||
         map_pages(pages, space_next_first_page(&pages->space), count, space_open);
}

Grant pages_take(Pages *pages, size_t count) {
  size_t first = run_set_find(&pages->idle, count);
  if (first == NO_PAGE) {
    first = run_set_find(&pages->free, count);
  }
  if (first == NO_PAGE && count < MAX_PAGES && make_room(pages, count)) {
    first = run_set_find(&pages->free, count);
  }
  return first != NO_PAGE ? grant(pages, (Run){first, first + count}) : (Grant){0};
}

Grant pages_take_at(Pages *pages, void *start, size_t count) {
  size_t first = space_page(&pages->space, (char *)start - 1) + 1;
  size_t top = space_end_page(&pages->space);
  Run run = {first, first + min_size(count, MAX_PAGES)};
  Run mapped = {first, min_size(run.end, top)};
  if (run_set_next(&pages->free, mapped, false) != mapped.end ||
      (run.end > top && !map_pages(pages, top, run.end - top, space_extend))) {
    return (Grant){0};
  }
  return grant(pages, run);
}

void pages_give(Pages *pages, void *start, size_t count) {
  size_t first = space_page(&pages->space, start);
  pages->used -= run_set_add(&pages->free, (Run){first, first + count});
  run_set_add(&pages->idle, (Run){first, first + count});
}

size_t pages_shorten(Pages *pages) {
  Run top = free_top(pages);
  top.first = align_up(top.first, LARGEST_PAGE / PAGE);
  if (top.first >= top.end) {
    return 0;
  }
  announce_purge(pages, top);
  if (!space_shorten(&pages->space, run_length(top) * PAGE)) {
    return 0;
  }
  pages->purged += run_set_remove(&pages->idle, top);
  return run_set_remove(&pages->free, top);
}
