#include "gc/heap/heap.h"

#include "gc/base/published.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/tracking.h"

#include <string.h>
#include <sys/mman.h>

/* The heap's size moves in steps of this, so that the client does not hear of every page. */
#define SIZE_STEP (256 * KIB)

/* After this many places with a stray word pointing into them, the last one will have to do. */
enum { MOST_PLACES = 8 };

_Static_assert((int)TRACKING_UNIT == (int)PAGE, "the watch table has a byte for each page");

UNSCANNED CollectedHeap heap;

static size_t limit(void) {
  return settings.max_heap != 0 ? settings.max_heap : SIZE_MAX;
}

static void update_size(void) {
  size_t resident = (heap.pages.used + pool_idle(&heap.pages)) * PAGE;
  size_t size =
      min_size(max_size(align_up(max_size(resident, 1), SIZE_STEP), heap.promised), limit());
  size = max_size(size, heap_used());
  store_relaxed(&gc_published.heap_bytes, resident);
  store_relaxed(&gc_published.space, &heap.pages.space);
  if (size != heap.size) {
    store_relaxed(&heap.size, size);
    store_relaxed(&heap.largest, max_size(heap.largest, size));
    if (GC_on_heap_resize != NULL) {
      GC_on_heap_resize(size);
    }
  }
}

void heap_start(void) {
  size_t *table_bytes = heap.pages.space.table_bytes;
  table_bytes[TABLE_BLOCKS] = sizeof(Block);
  table_bytes[TABLE_STATES] = PAGE_GRANULES;
  table_bytes[TABLE_WATCH] = 1;
  table_bytes[TABLE_EXEMPT] = options.gc_check ? PAGE_GRANULES / 8 : 0;
  heap.colour = 1;
  heap.epoch = 1;
  heap.promised = align_up(settings.initial_heap, PAGE);
  update_size();
}

static void note_new_space(void) {
  const Space *space = &heap.pages.space;
  const Range *range = &space->ranges[space->count - 1];
  /* Clients' variables may be roots, so both bounds lie outside the heap. */
  GC_least_plausible_heap_addr =
      (void *)min_size((uintptr_t)GC_least_plausible_heap_addr, range->base - GRANULE);
  GC_greatest_plausible_heap_addr =
      (void *)max_size((uintptr_t)GC_greatest_plausible_heap_addr, range->base + range->size);
  size_t added = space_size(space) - heap.mapped;
  if (settings.executable) { /* only the new pages, since others may be protected */
    mprotect((char *)range->base + range->size - added, added, PROT_READ | PROT_WRITE | PROT_EXEC);
  }
  store_relaxed(&heap.mapped, heap.mapped + added);
  if (settings.on_os_get_mem != NULL) {
    settings.on_os_get_mem((char *)range->base + range->size - added, added);
  }
}

static bool is_within_limit(size_t count) {
  return heap.pages.used + count <= limit() / PAGE;
}

static TakenPages account_for(TakenPages extent) {
  if (extent.start == NULL) {
    return extent;
  }
  if (space_size(&heap.pages.space) != heap.mapped) {
    note_new_space();
  }
  if (!is_within_limit(pool_idle(&heap.pages))) {
    pool_purge(&heap.pages, limit() / PAGE - min_size(limit() / PAGE, heap.pages.used));
  }
  update_size();
  return extent;
}

static TakenPages take_as(size_t count, PageUse density) {
  if (!is_within_limit(count)) {
    return (TakenPages){0};
  }
  TakenPages extent = pool_take(&heap.pages, count, density);
  if (extent.start == NULL && settings.on_os_get_mem != NULL) {
    settings.on_os_get_mem(NULL, count * PAGE);
  }
  return account_for(extent);
}

static TakenPages take(size_t count) {
  return take_as(count, MAYBE_SPARSE);
}

void heap_count(size_t allocated, size_t freed) {
  ASSERT(heap_is_locked());
  store_relaxed(&heap.allocated, heap.allocated + allocated);
  store_relaxed(&heap.freed, heap.freed + freed);
  store_relaxed(&gc_published.allocated_bytes, heap.allocated_before + heap.allocated);
}

size_t heap_least_run(unsigned kind) {
  /* Protection is lifted in the first steps of the sweep. */
  bool protecting = heap.phase != PHASE_IDLE && options.gc_tracking == CHOICE_PROTECT;
  return protecting && !kinds.all[kind].scanned ? UNPROTECTED_GAP : 1;
}

TakenPages heap_take_some(size_t least, size_t most, size_t *count) {
  const RunSet *idle = &heap.pages.idle;
  size_t first = run_set_find(idle, least);
  if (first != NO_PAGE) {
    size_t end = min_size(first + most, space_end_page(&heap.pages.space));
    most = run_set_next(idle, (Run){first, end}, false) - first;
  }
  *count = most;
  TakenPages extent = take_as(most, DENSE);
  if (extent.start == NULL) {
    *count = least;
    extent = take_as(least, DENSE);
  }
  return extent;
}

/* How many pages lie before and at the last one that a stray word points to. */
static size_t blacklisted_prefix(const char *start, size_t count) {
  const Block *blocks = heap_page(start).block;
  while (count != 0 && !heap_is_blacklisted(&blocks[count - 1])) {
    count--;
  }
  return count;
}

/* Holds on to the rejected part of each place that it tries, so that the next lies beyond it. */
static TakenPages take_off_blacklist(size_t count) {
  Span rejected[MOST_PLACES];
  size_t tried = 0;
  TakenPages extent = take(count);
  for (size_t prefix; extent.start != NULL && tried < MOST_PLACES &&
                      (prefix = blacklisted_prefix(extent.start, count)) != 0;) {
    rejected[tried++] = (Span){extent.start, extent.start + prefix * PAGE};
    if (prefix != count) {
      pool_give(&heap.pages, extent.start + prefix * PAGE, count - prefix);
    }
    extent = take(count);
  }
  while (tried-- != 0) {
    pool_give(&heap.pages, rejected[tried].start,
              (size_t)(rejected[tried].end - rejected[tried].start) / PAGE);
  }
  return extent.start != NULL ? extent : take(count);
}

static TakenPages take_aligned(size_t count, size_t alignment) {
  size_t ample = count + alignment / PAGE - 1;
  TakenPages extent = take(ample);
  if (extent.start == NULL) {
    return extent;
  }
  char *start = (char *)align_up((uintptr_t)extent.start, alignment);
  size_t before = (size_t)(start - extent.start) / PAGE;
  if (before != 0) {
    pool_give(&heap.pages, extent.start, before);
  }
  if (before + count != ample) {
    pool_give(&heap.pages, start + count * PAGE, ample - before - count);
  }
  bool stale = extent.stale_start != extent.stale_end;
  return (TakenPages){start, start, stale ? start + count * PAGE : start};
}

TakenPages heap_take_large(size_t count, size_t alignment, bool avoid_blacklisted) {
  if (alignment > PAGE) {
    return take_aligned(count, alignment);
  }
  return avoid_blacklisted ? take_off_blacklist(count) : take(count);
}

TakenPages heap_take_at(char *start, size_t count) {
  return is_within_limit(count) ? account_for(pool_take_at(&heap.pages, start, count))
                                : (TakenPages){0};
}

void heap_give(char *start, size_t count) {
  PageRef place = heap_page(start);
  for (size_t page = 0; page < count; page++) {
    if (place.block[page].size_class != CLASS_NONE) {
      store_relaxed(&place.block[page].size_class, CLASS_NONE);
      store_relaxed(&place.block[page].blacklisted, 0);
    }
  }
  /* Purging disarms a page without every kernel saying so. */
  memset(place.watch, WATCH_WRITTEN, count);
  pool_give(&heap.pages, start, count);
}

/* The states of clean pages are all zero, and need no memory either. */
static void purge_states(void) {
  const PagePool *pages = &heap.pages;
  size_t end = space_end_page(&pages->space);
  size_t unit = os_page_size() / PAGE_GRANULES;
  for (Run run = {0, 0}; run.end < end;) {
    run.first = run_set_next(&pages->free, (Run){run.end, end}, true);
    run.end = run_set_next(&pages->free, (Run){run.first, end}, false);
    run.first = run_set_next(&pages->idle, run, false);
    run.end = run_set_next(&pages->idle, run, true);
    size_t first = align_up(run.first, unit);
    if (first + HUGE_PAGE / PAGE <= run.end) {
      os_purge(heap_page_of_link((uint32_t)first + 1).states,
               align_down(run.end - first, unit) * PAGE_GRANULES);
    }
  }
}

void heap_purge(size_t keep) {
  if (!settings.purge_never && pool_idle(&heap.pages) > keep / PAGE) {
    pool_purge(&heap.pages, keep / PAGE);
  }
  /* It looks at every free run, so it waits until there is much to gain. */
  if (heap.pages.purged - heap.purged_then > heap.pages.free.count / 4 + HUGE_PAGE / PAGE) {
    heap.purged_then = heap.pages.purged;
    purge_states();
  }
  update_size();
}

size_t heap_footprint(void) {
  size_t pages = heap.pages.used + pool_idle(&heap.pages);
  return pages * (PAGE + PAGE_GRANULES + sizeof(Block));
}

void heap_expect(size_t size) {
  heap.pages.peak = max_size(heap.pages.peak, (size + min_size(size / 2, 2 * MIB)) / PAGE);
}

bool heap_promise(size_t size) {
  size = align_up(min_size(size, PTRDIFF_MAX), PAGE);
  if (size > limit() - min_size(limit(), heap.size)) {
    return false;
  }
  /* Promise nothing that the kernel would refuse outright. */
  void *trial = size != 0 ? os_map(size) : NULL;
  if (trial != NULL) {
    os_unmap(trial, size);
    heap.promised = heap.size + size;
    update_size();
  }
  return trial != NULL || size == 0;
}

static size_t free_bytes(const Block *block) {
  const CellClass *size_class = &classes.all[block->size_class];
  return (size_t)(size_class->cells - block->survivors) * size_class->size;
}

void heap_list(PageRef home) {
  Block *block = home.block;
  ASSERT(heap_is_locked() && !block_is_large(block) && block->owner != OWNER_LIST);
  BlockList *list = &heap.partial[block->kind][block->size_class];
  uint32_t link = (uint32_t)space_page(&heap.pages.space, home.start) + 1;
  block->owner = OWNER_LIST;
  block->next = 0;
  if (list->first == 0) {
    store_relaxed(&list->first, link);
  } else {
    heap_page_of_link(list->last).block->next = link;
  }
  list->last = link;
  heap.listed++;
}

uint32_t heap_unlist(unsigned kind, unsigned size_class, size_t wanted_bytes) {
  BlockList *list = &heap.partial[kind][size_class];
  uint32_t first = list->first;
  Block *block = NULL;
  for (size_t bytes = 0; list->first != 0 && bytes < wanted_bytes;) {
    block = heap_page_of_link(list->first).block;
    ASSERT(block->owner == OWNER_LIST && block->kind == kind && block->size_class == size_class);
    block->owner = OWNER_THREAD;
    store_relaxed(&list->first, block->next);
    heap.listed--;
    /* The count leaves out cells that the client has freed. */
    bytes += max_size(free_bytes(block), PAGE / 4);
  }
  if (block != NULL) {
    block->next = 0;
  }
  return first;
}

void heap_forget_lists(void) {
  memset(heap.partial, 0, kinds.count * sizeof heap.partial[0]);
  memset(heap.partial + KIND_TYPED, 0, (MAX_KINDS - KIND_TYPED) * sizeof heap.partial[0]);
  heap.listed = 0;
}
