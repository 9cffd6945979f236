#include "gc/heap/cache.h"

#include <string.h>

/* A thread asks for twice as much each time, up to this: one lock acquisition then pays for
   thousands of small objects, and an idle thread holds little. */
enum { MAX_BATCH_PAGES = 128 * KIB / PAGE };

/* What a bin may withhold in freed cells, beyond one. */
#define MAX_WITHHELD (32 * KIB)

_Static_assert(sizeof(CellBin) == CACHE_LINE, "the fast path finds a bin with one shift");
_Static_assert(MAX_KINDS <= 64, "CellCache.kinds_used has a bit for each kind");

/* Free cells in a row. */
typedef struct Hole {
  char *start;
  uint8_t *states;
  size_t count;
  bool zero;
} Hole;

static inline CellBin *open_bin(CellCache *cache, unsigned kind, unsigned size_class) {
  CellBin *bin = &cache->bins[kind][size_class];
  cache->kinds_used |= (uint64_t)1 << kind;
  if (unlikely(bin->cell_size == 0)) {
    bin->cell_size = classes.all[size_class].size;
    bin->young_state = kind_young_state(&kinds.all[kind], bin->cell_size);
  }
  return bin;
}

/* A write to a freed object can break the list, so each link is checked before it is followed. */
static Cell pop_freed(CellBin *bin) {
  void **first = bin->freed;
  const Range *range = space_find(&heap.pages.space, first);
  Cell cell = range != NULL ? cell_in_range(range, first) : (Cell){0};
  if (cell.start == NULL || cell.start != (char *)first || *cell.state != STATE_WITHHELD ||
      block_cell_size(cell.home.block) != bin->cell_size) {
    settings_abort("an object of %zu bytes was written to after GC_free", bin->cell_size);
  }
  bin->freed = *first;
  bin->freed_count--;
  return cell;
}

static bool change_owner(Block *block, uint8_t from, uint8_t to) {
  return __atomic_compare_exchange_n(&block->owner, &from, to, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

static void leave_block(CellBin *bin, Block *block) {
  if (change_owner(block, OWNER_THREAD, OWNER_NONE)) {
    bin->block = NULL;
  } else {
    change_owner(block, OWNER_THREAD_AGAIN, OWNER_THREAD);
    bin->searched = 0;
  }
}

/* Reads up to 64 states with no branch on any: holes are too irregular to predict. */
static void open_window(CellBin *bin, const SizeClass *size_class, const uint8_t *states) {
  size_t step = size_class->size / GRANULE;
  size_t count = min_size(size_class->cells - bin->searched, 64);
  const uint8_t *first = states + bin->searched * step;
  uint64_t vacant = 0;
#pragma GCC unroll 4
  for (size_t cell = count; cell-- != 0;) {
    vacant = 2 * vacant + (load_relaxed(&first[cell * step]) == STATE_FREE);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  bin->vacant = vacant;
  bin->window = bin->searched;
  bin->searched += (uint16_t)count;
}

/* The next block's tables are seldom in the cache. */
static void prefetch_queue(const CellBin *bin) {
  if (bin->queue != 0) {
    PageRef next = heap_page_of_link(bin->queue);
    __builtin_prefetch(next.block, 1);
    for (size_t line = 0; line < PAGE_GRANULES; line += CACHE_LINE) {
      __builtin_prefetch(next.states + line, 1);
    }
  }
}

ALWAYS_INLINE Hole search_block(CellBin *bin, const SizeClass *size_class, size_t most) {
  PageRef home = heap_page(bin->block);
  while (bin->vacant == 0) {
    /* Only now: until the last hole has been published, another thread must not find it. */
    if (bin->searched == size_class->cells) {
      leave_block(bin, home.block);
      return (Hole){0};
    }
    open_window(bin, size_class, home.states);
  }
  unsigned first = lowest_bit(bin->vacant);
  uint64_t taken = ~(bin->vacant >> first);
  size_t count = min_size(taken != 0 ? lowest_bit(taken) : 64, most);
  bin->vacant &= ~(uint64_t)1 << (first + count - 1);
  char *window = home.start + bin->window * bin->cell_size;
  if (bin->vacant != 0) {
    __builtin_prefetch(window + lowest_bit(bin->vacant) * bin->cell_size, 1);
  }
  char *start = window + first * bin->cell_size;
  return (Hole){start, home.states + (start - home.start) / GRANULE, count, false};
}

static Hole start_block(CellCache *cache, unsigned kind, unsigned number, size_t most) {
  const SizeClass *size_class = &classes.all[number];
  CellBin *bin = &cache->bins[kind][number];
  PageRef home = heap_page(cache->blank.start);
  cache->blank.start += size_class->pages * PAGE;
  cache->blank_pages -= size_class->pages;
  block_format(home, size_class->pages, number, kind, heap.sweep);
  for (size_t line = 0; line < PAGE_GRANULES; line += CACHE_LINE) {
    __builtin_prefetch(home.states + size_class->pages * PAGE_GRANULES + line, 1);
  }
  size_t count = min_size(size_class->cells, most);
  bin->block = home.start;
  bin->searched = (uint16_t)count;
  bool zero =
      home.start >= cache->blank.stale_end || cache->blank.start <= cache->blank.stale_start;
  return (Hole){home.start, home.states, count, zero};
}

/* Freed cells come first, and blank pages only when no block of the right sort has room. */
ALWAYS_INLINE Hole find_hole(CellCache *cache, unsigned kind, unsigned number, size_t most) {
  const SizeClass *size_class = &classes.all[number];
  CellBin *bin = &cache->bins[kind][number];
  if (bin->freed != NULL) {
    Cell cell = pop_freed(bin);
    store_relaxed(&cell.home.block->young, true);
    return (Hole){cell.start, cell.state, 1, false};
  }
  while (bin->block != NULL || bin->queue != 0) {
    if (bin->block == NULL) {
      PageRef home = heap_page_of_link(bin->queue);
      store_relaxed(&home.block->young, true);
      bin->queue = home.block->next;
      bin->block = home.start;
      bin->searched = 0;
      prefetch_queue(bin);
    }
    Hole hole = search_block(bin, size_class, most);
    if (hole.count != 0) {
      return hole;
    }
  }
  if (cache->blank_pages < size_class->pages ||
      load_relaxed(&heap.partial[kind][number].first) != 0) {
    return (Hole){0};
  }
  return start_block(cache, kind, number, most);
}

static void clear(char *start, size_t bytes) {
  if (bytes > 4 * GRANULE) {
    memset(start, 0, bytes);
    return;
  }
  for (size_t offset = 0; offset < bytes; offset += GRANULE) {
    memset(start + offset, 0, GRANULE);
    __asm__(""); /* or the loop becomes a call again */
  }
}

/* A marker that sees the states must see the cleared cells, and one that sees a pointer to a cell
   must see its state. */
static inline void publish(CellCache *cache, const CellBin *bin, Hole hole) {
  ASSERT(load_relaxed(hole.states) == STATE_FREE || load_relaxed(hole.states) == STATE_WITHHELD);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  if (hole.count == 1) {
    store_relaxed(hole.states, bin->young_state);
  } else {
    states_fill(hole.states, hole.count, bin->cell_size / GRANULE, bin->young_state);
  }
  __atomic_thread_fence(__ATOMIC_RELEASE);
  cache->allocated += hole.count * bin->cell_size;
}

void *cache_take(CellCache *cache, unsigned kind, unsigned size_class, bool singly) {
  CellBin *bin = open_bin(cache, kind, size_class);
  void *cell = NULL;
  if (cache_bump(bin, &cell)) {
    return cell;
  }
  Hole hole = find_hole(cache, kind, size_class, singly ? 1 : SIZE_MAX);
  if (hole.count == 0) {
    return NULL;
  }
  size_t bytes = hole.count * bin->cell_size;
  if (kinds.all[kind].cleared && !hole.zero) {
    clear(hole.start, bytes);
  }
  publish(cache, bin, hole);
  bin->cursor = hole.start + bin->cell_size;
  bin->limit = hole.start + bytes;
  return hole.start;
}

void *cache_take_list(CellCache *cache, unsigned kind, unsigned size_class, size_t bytes) {
  CellBin *bin = open_bin(cache, kind, size_class);
  size_t size = bin->cell_size;
  size_t wanted = max_size(1, bytes * classes.all[size_class].reciprocal >> 32);
  size_t enough = wanted / 2;
  void *first = NULL;
  void **link = &first;
  while (wanted > enough) {
    Hole hole = find_hole(cache, kind, size_class, wanted);
    if (hole.count == 0) {
      break;
    }
    char *end = hole.start + hole.count * size;
    if (!hole.zero) {
      clear(hole.start, hole.count * size);
    }
    for (char *cell = hole.start; cell != end; cell += size) {
      *link = cell;
      link = (void **)cell;
    }
    publish(cache, bin, hole);
    wanted -= hole.count;
  }
  return first;
}

bool cache_keep(CellCache *cache, Cell cell) {
  Block *block = cell.home.block;
  CellBin *bin = open_bin(cache, block->kind, block->size_class);
  if (bin->freed_count * bin->cell_size > MAX_WITHHELD) {
    return false;
  }
  store_relaxed(cell.state, STATE_WITHHELD);
  store_relaxed(&block->young, true);
  *(void **)cell.start = bin->freed;
  bin->freed = (void **)cell.start;
  bin->freed_count++;
  cache->freed += bin->cell_size;
  return true;
}

static void give_back_blank(CellCache *cache) {
  if (cache->blank_pages != 0) {
    heap_give(cache->blank.start, cache->blank_pages);
    cache->blank_pages = 0;
  }
}

static size_t grow_batch(size_t batch_pages) {
  return clamp_size(2 * batch_pages, 1, MAX_BATCH_PAGES);
}

bool cache_refill(CellCache *cache, unsigned kind, unsigned size_class) {
  ASSERT(heap_is_locked());
  CellBin *bin = open_bin(cache, kind, size_class);
  if (heap.partial[kind][size_class].first != 0) {
    bin->batch_pages = (uint16_t)grow_batch(bin->batch_pages);
    bin->queue = heap_unlist(kind, size_class, bin->batch_pages * PAGE / 2);
    return true;
  }
  size_t least = classes.all[size_class].pages;
  give_back_blank(cache);
  cache->blank_batch = grow_batch(cache->blank_batch);
  size_t count = 0;
  cache->blank = heap_take_some(least, max_size(least, cache->blank_batch), &count);
  cache->blank_pages = cache->blank.start != NULL ? count : 0;
  return cache->blank.start != NULL;
}

/* A block that awaits its sweep is listed by that. */
static void offer_block(PageRef home) {
  if (home.block->swept != heap.sweep) {
    return;
  }
  /* Written even if it says so already, so that the thread will see the freed cell. */
  if (!change_owner(home.block, OWNER_THREAD_AGAIN, OWNER_THREAD_AGAIN) &&
      !change_owner(home.block, OWNER_THREAD, OWNER_THREAD_AGAIN) &&
      load_acquire(&home.block->owner) == OWNER_NONE) {
    heap_list(home);
  }
}

void cache_release_cell(Cell cell) {
  ASSERT(heap_is_locked() && heap.phase != PHASE_MARKING);
  store_release(cell.state, STATE_FREE);
  if (block_is_large(cell.home.block)) {
    heap_give(cell.start, cell.home.block->pages);
    return;
  }
  store_relaxed(&cell.home.block->young, true);
  offer_block(cell.home);
}

void cache_release_freed(CellBin *bin) {
  while (bin->freed != NULL) {
    cache_release_cell(pop_freed(bin));
  }
}

void cache_report(CellCache *cache) {
  heap_count(cache->allocated, cache->freed);
  cache->allocated = 0;
  cache->freed = 0;
}

static void empty_bin(CellBin *bin) {
  /* See cache_bump for why the first cell stays, and why the cursor must not be written. */
  if (bin->limit != NULL && bin->cursor + bin->cell_size < bin->limit) {
    PageRef place = heap_page(bin->cursor);
    char *spare = bin->cursor + bin->cell_size;
    memset(place.states + (spare - place.start) / GRANULE, STATE_FREE,
           (size_t)(bin->limit - spare) / GRANULE);
  }
  bin->limit = NULL;
  if (bin->block != NULL) {
    PageRef home = heap_page(bin->block);
    bin->block = NULL;
    bin->vacant = 0;
    heap_list(home);
  }
  while (bin->queue != 0) {
    PageRef home = heap_page_of_link(bin->queue);
    bin->queue = home.block->next;
    heap_list(home);
  }
  cache_release_freed(bin);
  bin->batch_pages /= 4;
}

void cache_empty(CellCache *cache) {
  for (; cache->kinds_used != 0; cache->kinds_used &= cache->kinds_used - 1) {
    CellBin *bins = cache->bins[lowest_bit(cache->kinds_used)];
    for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++) {
      if (bins[size_class].cell_size != 0) {
        empty_bin(&bins[size_class]);
      }
    }
  }
  give_back_blank(cache);
  cache->blank_batch /= 4;
  cache_report(cache);
}
