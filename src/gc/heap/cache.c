#include "gc/heap/cache.h"

#include <string.h>

/* A thread asks for twice as much each time, up to this: one lock acquisition then pays for
   thousands of small objects, and an idle thread holds little. */
enum { MAX_BATCH_PAGES = 128 * KIB / PAGE };

_Static_assert(sizeof(CellBin) == CACHE_LINE, "the fast path finds a bin with one shift");
_Static_assert(MAX_KINDS <= 64, "CellCache.kinds_used has a bit for each kind");

enum {
  WINDOW_CELLS = 64,
  /* Looking at more states than this would be in vain when one cell is wanted. */
  NARROW_WINDOW = 8,
  /* Where stray words point everywhere, no more than this share of the pages is shunned. */
  SHUNNED_DIVISOR = 3,
};

/* Free cells that a search has found. */
typedef struct Window {
  char *start;
  uint8_t *states;
  uint64_t vacant; /* a bit for each, from `start` on; zero if there were none */
  bool zero;
} Window;

static inline CellBin *open_bin(CellCache *cache, unsigned kind, unsigned size_class) {
  CellBin *bin = &cache->bins[kind][size_class];
  cache->kinds_used |= (uint64_t)1 << kind;
  if (unlikely(bin->cell_size == 0)) {
    bin->cell_size = classes.all[size_class].size;
    bin->young_state = kind_young_state(&kinds.all[kind], bin->cell_size);
  }
  return bin;
}

void cache_open_bin(CellCache *cache, unsigned kind, unsigned size_class) {
  open_bin(cache, kind, size_class);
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
    bin->blank = bin->zero = false;
  }
}

/* It has no branch on any state: holes are too irregular to predict. */
static inline uint64_t find_vacant(const uint8_t *states, size_t step, size_t count) {
  uint64_t vacant = 0;
#pragma GCC unroll 4
  for (size_t cell = count; cell-- != 0;) {
    vacant = 2 * vacant + (load_relaxed(&states[cell * step]) == STATE_FREE);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return vacant;
}

/* The next block and its tables are seldom in the cache. */
static void prefetch_queue(CellBin *bin) {
  bin->lookahead = 0;
  if (bin->queue != 0) {
    PageRef next = heap_page_of_link(bin->queue);
    bin->lookahead = (uintptr_t)next.start - (uintptr_t)bin->block;
    __builtin_prefetch(next.block, 1);
    for (size_t line = 0; line < PAGE_GRANULES; line += CACHE_LINE) {
      __builtin_prefetch(next.states + line, 1);
    }
  }
}

/* Looks at the next cells of the block, of which there are some. */
ALWAYS_INLINE Window next_window(CellBin *bin, const CellClass *size_class, bool singly) {
  size_t count = min_size(size_class->cells - bin->searched, singly ? NARROW_WINDOW : WINDOW_CELLS);
  size_t offset = bin->searched * bin->cell_size;
  uint8_t *states = heap_page(bin->block).states + offset / GRANULE;
  uint64_t vacant = bin->blank ? UINT64_MAX >> (WINDOW_CELLS - count)
                               : find_vacant(states, bin->cell_size / GRANULE, count);
  if (singly && vacant != 0) {
    count = lowest_bit(vacant) + 1;
    vacant &= -vacant;
  }
  bin->searched += (uint16_t)count;
  return (Window){bin->block + offset, states, vacant, bin->zero};
}

static void enter_queued_block(CellBin *bin) {
  PageRef home = heap_page_of_link(bin->queue);
  store_relaxed(&home.block->young, true);
  bin->queue = home.block->next;
  bin->block = home.start;
  bin->searched = 0;
  bin->blank = bin->zero = false;
  prefetch_queue(bin);
}

static inline BlankPages *blank_for(CellCache *cache, unsigned kind) {
  return &cache->blanks[kind_is_watched(kind)];
}

/* A pointer-free cell that a stray word keeps is only itself, but any other may be the head of an
   ever longer chain. Passes over blank pages until `pages` in a row are fit for such cells. */
static void shun_blacklisted(CellCache *cache, BlankPages *blank, size_t pages) {
  for (size_t fit = 0; fit < pages && pages <= blank->extent.count;) {
    Block *first = heap_page(blank->extent.start).block;
    if (!heap_is_blacklisted(first + fit++)) {
      continue;
    }
    if (load_relaxed(&heap.shunned) > max_size(heap_used(), MIB) / PAGE / SHUNNED_DIVISOR) {
      return;
    }
    first->next = cache->shunned;
    cache->shunned = (uint32_t)space_page(&heap.pages.space, blank->extent.start) + 1;
    __atomic_add_fetch(&heap.shunned, 1, __ATOMIC_RELAXED);
    blank->extent.start += PAGE;
    blank->extent.count--;
    fit = 0;
  }
}

static bool start_block(CellCache *cache, unsigned kind, unsigned number) {
  const CellClass *size_class = &classes.all[number];
  BlankPages *blank = blank_for(cache, kind);
  if (kinds.all[kind].scanned) {
    shun_blacklisted(cache, blank, size_class->pages);
  }
  if (blank->extent.count < size_class->pages ||
      load_relaxed(&heap.partial[kind][number].first) != 0) {
    return false;
  }
  CellBin *bin = &cache->bins[kind][number];
  PageRef home = heap_page(blank->extent.start);
  blank->extent.start += size_class->pages * PAGE;
  blank->extent.count -= size_class->pages;
  block_format(home, size_class->pages, number, kind, heap.sweep);
  for (size_t line = 0; line < PAGE_GRANULES; line += CACHE_LINE) {
    __builtin_prefetch(home.states + size_class->pages * PAGE_GRANULES + line, 1);
  }
  bin->block = home.start;
  bin->searched = 0;
  bin->lookahead = PAGE;
  bin->blank = true;
  bin->zero =
      home.start >= blank->extent.stale_end || blank->extent.start <= blank->extent.stale_start;
  return true;
}

/* Freed cells come first, and blank pages only when no block of the right sort has room. */
ALWAYS_INLINE Window find_cells(CellCache *cache, unsigned kind, unsigned number, bool singly) {
  const CellClass *size_class = &classes.all[number];
  CellBin *bin = &cache->bins[kind][number];
  if (bin->freed != NULL) {
    char *cell = bin->freed;
    return (Window){cell, cache_unlink_freed(bin), 1, false};
  }
  for (;;) {
    if (bin->block != NULL && bin->searched == size_class->cells) {
      /* Only now: until the last window has been published, another thread must not find it. */
      leave_block(bin, heap_page(bin->block).block);
    }
    if (bin->block == NULL && bin->queue != 0) {
      enter_queued_block(bin);
    } else if (bin->block == NULL && !start_block(cache, kind, number)) {
      return (Window){0};
    }
    Window window = next_window(bin, size_class, singly);
    if (window.vacant != 0) {
      return window;
    }
  }
}

/* Whether the vacant cells are the first ones, with no gap. */
static inline bool is_solid(Window window) {
  return (window.vacant & (window.vacant + 1)) == 0;
}

static inline size_t solid_count(Window window) {
  return highest_bit(window.vacant) + 1;
}

ALWAYS_INLINE void clear_window(Window window, size_t size) {
  if (is_solid(window) && window.vacant != 1) {
    memset(window.start, 0, solid_count(window) * size);
    return;
  }
  for (uint64_t rest = window.vacant; rest != 0; rest &= rest - 1) {
    cache_clear_cell(window.start + lowest_bit(rest) * size, size);
  }
}

/* A marker that sees the states must see the cleared cells, and one that sees a pointer to a cell
   must see its state. Returns how many bytes there were. */
ALWAYS_INLINE size_t publish(CellCache *cache, const CellBin *bin, Window window) {
  size_t size = bin->cell_size;
  size_t count = 0;
  uint8_t young = bin->young_state;
  __atomic_thread_fence(__ATOMIC_RELEASE);
  if (is_solid(window) && window.vacant != 1) {
    count = solid_count(window);
    states_fill(window.states, count, size / GRANULE, young);
  } else {
    for (uint64_t rest = window.vacant; rest != 0; rest &= rest - 1, count++) {
      uint8_t *state = window.states + lowest_bit(rest) * (size / GRANULE);
      ASSERT(!state_is_allocated(load_relaxed(state)));
      store_relaxed(state, young);
      __builtin_prefetch(window.start + lowest_bit(rest) * size, 1);
    }
  }
  __atomic_thread_fence(__ATOMIC_RELEASE);
  cache->allocated += count * size;
  return count * size;
}

void *cache_take(CellCache *cache, unsigned kind, unsigned size_class, bool singly) {
  CellBin *bin = open_bin(cache, kind, size_class);
  void *cell = NULL;
  if (cache_pop(bin, &cell)) {
    return cell;
  }
  Window window = find_cells(cache, kind, size_class, singly);
  if (window.vacant == 0) {
    return NULL;
  }
  if (kinds.all[kind].cleared && !window.zero) {
    clear_window(window, bin->cell_size);
  }
  publish(cache, bin, window);
  bin->window = window.start;
  bin->ready = window.vacant & (window.vacant - 1);
  bin->is_short = false;
  bin->open = true;
  return window.start + lowest_bit(window.vacant) * bin->cell_size;
}

void *cache_take_list(CellCache *cache, unsigned kind, unsigned size_class, size_t bytes,
                      bool singly) {
  CellBin *bin = open_bin(cache, kind, size_class);
  size_t size = bin->cell_size;
  void *first = NULL;
  void **link = &first;
  for (size_t taken = 0; taken < bytes;) {
    Window window = find_cells(cache, kind, size_class, singly);
    if (window.vacant == 0) {
      break;
    }
    if (!window.zero) {
      clear_window(window, size);
    }
    for (uint64_t rest = window.vacant; rest != 0; rest &= rest - 1) {
      char *cell = window.start + lowest_bit(rest) * size;
      cache_prefetch_beyond(bin, cell);
      *link = cell;
      link = (void **)cell;
    }
    taken += publish(cache, bin, window);
  }
  return first;
}

static void give_back_blank(BlankPages *blank) {
  if (blank->extent.count != 0) {
    heap_give(blank->extent.start, blank->extent.count);
    blank->extent.count = 0;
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
  size_t least = max_size(classes.all[size_class].pages, heap_least_run(kind));
  BlankPages *blank = blank_for(cache, kind);
  give_back_blank(blank);
  blank->batch = grow_batch(blank->batch);
  blank->extent = heap_take_some(least, max_size(least, blank->batch));
  return blank->extent.start != NULL;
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
  heap.released += block_cell_size(cell.home.block);
  offer_block(cell.home);
}

void cache_release_freed(CellBin *bin) {
  while (bin->freed != NULL) {
    char *cell = bin->freed;
    cache_unlink_freed(bin);
    cache_release_cell(cell_in_range(space_find(&heap.pages.space, cell), cell));
  }
}

void cache_report(CellCache *cache) {
  heap_count(cache->allocated, cache->freed);
  cache->allocated = 0;
  cache->freed = 0;
}

static void empty_bin(CellBin *bin) {
  /* See cache_pop for why the first cell stays, and why `ready` must not be written. */
  for (uint64_t spare = bin->open ? bin->ready & (bin->ready - 1) : 0; spare != 0;
       spare &= spare - 1) {
    char *cell = bin->window + lowest_bit(spare) * bin->cell_size;
    store_relaxed(heap_state(cell), STATE_FREE);
  }
  bin->open = false;
  if (bin->block != NULL) {
    PageRef home = heap_page(bin->block);
    bin->block = NULL;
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
  for (BlankPages *blank = cache->blanks; blank < cache->blanks + COUNT_OF(cache->blanks);
       blank++) {
    give_back_blank(blank);
    blank->batch /= 4;
  }
  while (cache->shunned != 0) {
    PageRef page = heap_page_of_link(cache->shunned);
    cache->shunned = page.block->next;
    __atomic_sub_fetch(&heap.shunned, 1, __ATOMIC_RELAXED);
    heap_give(page.start, 1);
  }
  cache_report(cache);
}
