#include "gc/heap/heap.h"

#include "gc/base/published.h"
#include "gc/policy/policy.h"
#include "os/tracking.h"
#include "pages/purge.h"
#include "pages/take.h"

#include <string.h>
#include <sys/mman.h>

/* The heap's size moves in steps of this, so that the client does not hear of every page. */
#define SIZE_STEP (256 * KIB)

/* In some virtual machines a huge page takes milliseconds to fault in. After this many in a row
   have overrun a client's pause target, the heap grows by base pages. */
enum { MOST_SLOW_FAULTS = 2 };

/* After this many places with a stray word pointing into them, the last one will have to do. */
enum { MOST_PLACES = 8 };

/* This share of what a control group allows is left for mark stacks, tables that grow with the
   heap, and whatever else the process takes before the next look. */
enum { MARGIN_DIVISOR = 8 };

_Static_assert((int)TRACKING_UNIT == (int)PAGE, "the watch table has a byte for each page");

UNSCANNED CollectedHeap heap;

size_t heap_limit(void) {
  return min_size(settings.max_heap != 0 ? settings.max_heap : SIZE_MAX,
                  options.limit != 0 ? options.limit : SIZE_MAX);
}

size_t heap_capacity(void) {
  size_t ceiling = load_relaxed(&heap.pages.ceiling);
  return ceiling != 0 ? ceiling - ceiling / MARGIN_DIVISOR : SIZE_MAX;
}

void heap_update_size(void) {
  size_t resident = pages_held(&heap.pages);
  size_t size = max_size(align_up(max_size(resident, 1), SIZE_STEP), heap.promised);
  size = max_size(min_size(size, heap_limit()), heap_used());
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
  heap.pages.stays_mapped = heap.pages.splits_pages = true;
  heap.pages.kept_tables = RANGE_TABLES - TABLE_BLOCKS;
  pages_start();
  heap.colour = 1;
  heap.epoch = 1;
  heap.promised = align_up(settings.initial_heap, PAGE);
  heap_update_size();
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

static TakenPages take_as(Demand demand) {
  ASSERT(heap_is_locked());
  demand.most = min_size(demand.most, excess_of(heap_limit(), heap_used()) / PAGE);
  if (demand.most < demand.least) {
    return (TakenPages){0};
  }
  /* A heap that never outgrows its first ceiling would only be rounded up by huge pages. */
  if (heap_used() + demand.least * PAGE < align_up(SMALLEST_CEILING, HUGE_PAGE) ||
      heap.slow_faults >= MOST_SLOW_FAULTS) {
    demand.density = DENSITY_IGNORED;
  }
  Taken taken = pages_take(&heap.pages, demand);
  /* The option `limit` counts free pages too. */
  if (run_length(taken.run) == 0 && options.limit != 0 && demand.first == NO_PAGE &&
      pages_trim(&heap.pages, 0) != 0) {
    taken = pages_take(&heap.pages, demand);
  }
  if (space_size(&heap.pages.space) != heap.mapped) {
    note_new_space();
  }
  if (run_length(taken.run) == 0) {
    if (settings.on_os_get_mem != NULL && demand.first == NO_PAGE) {
      settings.on_os_get_mem(NULL, demand.least * PAGE);
    }
    return (TakenPages){0};
  }
  /* Free pages must not take the heap past either limit. */
  size_t most = min_size(heap_limit(), heap_capacity());
  if (pages_held(&heap.pages) > most) {
    pages_trim(&heap.pages, excess_of(most, heap_used()));
  }
  heap_update_size();
  char *start = space_address(&heap.pages.space, taken.run.first);
  char *stale = start + excess_of(taken.stale.first, taken.run.first) * PAGE;
  return (TakenPages){start, run_length(taken.run), stale, stale + run_length(taken.stale) * PAGE};
}

static TakenPages take(size_t count) {
  return take_as((Demand){NO_PAGE, count, count, DENSITY_UNKNOWN});
}

static void give(const char *start, size_t count) {
  if (count != 0) {
    size_t first = space_page(&heap.pages.space, start);
    pages_give(&heap.pages, (Run){first, first + count});
  }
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
  return protecting && !kind_is_watched(kind) ? UNPROTECTED_GAP : 1;
}

TakenPages heap_take_some(size_t least, size_t most) {
  size_t held = pages_held(&heap.pages);
  TakenPages taken = take_as((Demand){NO_PAGE, least, most, DENSITY_FULL});
  /* More than was asked for means that a huge page is about to come. */
  if (settings_pause_target() != 0 && taken.start != NULL &&
      pages_held(&heap.pages) > held + most * PAGE) {
    uint64_t before = os_now();
    store_relaxed(taken.start + taken.count * PAGE - 1, 0);
    heap.slow_faults = os_now() - before > settings_pause_target() ? heap.slow_faults + 1 : 0;
  }
  return taken;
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
    give(extent.start + prefix * PAGE, count - prefix);
    extent = take(count);
  }
  while (tried-- != 0) {
    give(rejected[tried].start, (size_t)(rejected[tried].end - rejected[tried].start) / PAGE);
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
  give(extent.start, before);
  give(start + count * PAGE, ample - before - count);
  bool stale = extent.stale_start != extent.stale_end;
  return (TakenPages){start, count, start, stale ? start + count * PAGE : start};
}

TakenPages heap_take_large(size_t count, size_t alignment, bool avoid_blacklisted) {
  if (alignment > PAGE) {
    return take_aligned(count, alignment);
  }
  return avoid_blacklisted ? take_off_blacklist(count) : take(count);
}

TakenPages heap_take_at(char *start, size_t count) {
  size_t first = space_page(&heap.pages.space, start - 1) + 1;
  return take_as((Demand){first, count, count, DENSITY_UNKNOWN});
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
  give(start, count);
}

size_t heap_footprint(void) {
  return pages_held(&heap.pages) / PAGE * (PAGE + PAGE_GRANULES + sizeof(Block));
}

bool heap_promise(size_t size) {
  size = align_up(min_size(size, PTRDIFF_MAX), PAGE);
  if (size > excess_of(heap_limit(), heap.size)) {
    return false;
  }
  /* Promise nothing that the kernel would refuse outright. */
  void *trial = size != 0 ? os_map(size) : NULL;
  if (trial != NULL) {
    os_unmap(trial, size);
    heap.promised = heap.size + size;
    heap_update_size();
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
