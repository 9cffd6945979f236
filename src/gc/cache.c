#include "gc/cache.h"

#include <string.h>

/* A thread asks for twice as much each time, up to this: one lock acquisition then pays for
   thousands of small objects, and an idle thread holds little. */
enum { MAX_APPETITE = 128 * KIB / PAGE };

/* What a stock may withhold in freed cells, beyond one. */
#define MAX_WITHHELD (32 * KIB)

_Static_assert(sizeof(Stock) == CACHE_LINE, "the fast path finds a stock with one shift");
_Static_assert(MAX_KINDS <= 64, "Cache.kinds_used has a bit for each kind");

/* Free cells in a row. */
typedef struct Hole {
  char *start;
  uint8_t *states;
  size_t count;
  bool zero;
} Hole;

static inline Stock *open_stock(Cache *cache, unsigned kind, unsigned size_class) {
  Stock *stock = &cache->stocks[kind][size_class];
  cache->kinds_used |= (uint64_t)1 << kind;
  if (unlikely(stock->cell_size == 0)) {
    stock->cell_size = classes.all[size_class].size;
    stock->young_state = kind_young_state(&kinds.all[kind], stock->cell_size);
  }
  return stock;
}

/* A write to a freed object can break the list, so each link is checked before it is followed. */
static Cell pop_freed(Stock *stock) {
  void **first = stock->freed;
  const Range *range = space_find(&heap.pages.space, first);
  Cell cell = range != NULL ? cell_in_range(range, first) : (Cell){0};
  if (cell.start == NULL || cell.start != (char *)first || *cell.state != STATE_WITHHELD ||
      block_cell_size(cell.home.block) != stock->cell_size) {
    settings_abort("an object of %zu bytes was written to after GC_free", stock->cell_size);
  }
  stock->freed = *first;
  stock->freed_count--;
  return cell;
}

static bool change_custody(Block *block, uint8_t from, uint8_t to) {
  return __atomic_compare_exchange_n(&block->custody, &from, to, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

static void leave_block(Stock *stock, Block *block) {
  if (change_custody(block, CUSTODY_THREAD, CUSTODY_NONE)) {
    stock->block = NULL;
  } else {
    change_custody(block, CUSTODY_THREAD_AGAIN, CUSTODY_THREAD);
    stock->searched = 0;
  }
}

/* Reads up to 64 states with no branch on any: holes are too irregular to predict. */
static void open_window(Stock *stock, const SizeClass *size_class, const uint8_t *states) {
  size_t step = size_class->size / GRANULE;
  size_t count = min_size(size_class->cells - stock->searched, 64);
  const uint8_t *first = states + stock->searched * step;
  uint64_t vacant = 0;
#pragma GCC unroll 4
  for (size_t cell = count; cell-- != 0;) {
    vacant = 2 * vacant + (load_relaxed(&first[cell * step]) == STATE_FREE);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  stock->vacant = vacant;
  stock->window = stock->searched;
  stock->searched += (uint16_t)count;
}

/* The next block's tables are seldom in the cache. */
static void prefetch_queue(const Stock *stock) {
  if (stock->queue != 0) {
    Place next = heap_place_of_link(stock->queue);
    __builtin_prefetch(next.block, 1);
    for (size_t line = 0; line < PAGE_GRANULES; line += CACHE_LINE) {
      __builtin_prefetch(next.states + line, 1);
    }
  }
}

ALWAYS_INLINE Hole search_block(Stock *stock, const SizeClass *size_class, size_t most) {
  Place home = heap_place(stock->block);
  while (stock->vacant == 0) {
    /* Only now: until the last hole has been published, another thread must not find it. */
    if (stock->searched == size_class->cells) {
      leave_block(stock, home.block);
      return (Hole){0};
    }
    open_window(stock, size_class, home.states);
  }
  unsigned first = lowest_bit(stock->vacant);
  uint64_t taken = ~(stock->vacant >> first);
  size_t count = min_size(taken != 0 ? lowest_bit(taken) : 64, most);
  stock->vacant &= ~(uint64_t)1 << (first + count - 1);
  char *window = home.start + stock->window * stock->cell_size;
  if (stock->vacant != 0) {
    __builtin_prefetch(window + lowest_bit(stock->vacant) * stock->cell_size, 1);
  }
  char *start = window + first * stock->cell_size;
  return (Hole){start, home.states + (start - home.start) / GRANULE, count, false};
}

static Hole start_block(Cache *cache, unsigned kind, unsigned number, size_t most) {
  const SizeClass *size_class = &classes.all[number];
  Stock *stock = &cache->stocks[kind][number];
  Place home = heap_place(cache->blank.start);
  cache->blank.start += size_class->pages * PAGE;
  cache->blank_pages -= size_class->pages;
  block_format(home, size_class->pages, number, kind, heap.sweep);
  for (size_t line = 0; line < PAGE_GRANULES; line += CACHE_LINE) {
    __builtin_prefetch(home.states + size_class->pages * PAGE_GRANULES + line, 1);
  }
  size_t count = min_size(size_class->cells, most);
  stock->block = home.start;
  stock->searched = (uint16_t)count;
  bool zero =
      home.start >= cache->blank.stale_end || cache->blank.start <= cache->blank.stale_start;
  return (Hole){home.start, home.states, count, zero};
}

/* Freed cells come first, and blank pages only when no block of the right sort has room. */
ALWAYS_INLINE Hole find_hole(Cache *cache, unsigned kind, unsigned number, size_t most) {
  const SizeClass *size_class = &classes.all[number];
  Stock *stock = &cache->stocks[kind][number];
  if (stock->freed != NULL) {
    Cell cell = pop_freed(stock);
    store_relaxed(&cell.home.block->young, true);
    return (Hole){cell.start, cell.state, 1, false};
  }
  while (stock->block != NULL || stock->queue != 0) {
    if (stock->block == NULL) {
      Place home = heap_place_of_link(stock->queue);
      store_relaxed(&home.block->young, true);
      stock->queue = home.block->next;
      stock->block = home.start;
      stock->searched = 0;
      prefetch_queue(stock);
    }
    Hole hole = search_block(stock, size_class, most);
    if (hole.count != 0) {
      return hole;
    }
  }
  if (cache->blank_pages < size_class->pages ||
      load_relaxed(&heap.roomy[kind][number].first) != 0) {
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
static inline void publish(Cache *cache, const Stock *stock, Hole hole) {
  __atomic_thread_fence(__ATOMIC_RELEASE);
  if (hole.count == 1) {
    store_relaxed(hole.states, stock->young_state);
  } else {
    states_fill(hole.states, hole.count, stock->cell_size / GRANULE, stock->young_state);
  }
  __atomic_thread_fence(__ATOMIC_RELEASE);
  cache->allocated += hole.count * stock->cell_size;
}

void *cache_take(Cache *cache, unsigned kind, unsigned size_class, bool singly) {
  Stock *stock = open_stock(cache, kind, size_class);
  void *cell = NULL;
  if (cache_bump(stock, &cell)) {
    return cell;
  }
  Hole hole = find_hole(cache, kind, size_class, singly ? 1 : SIZE_MAX);
  if (hole.count == 0) {
    return NULL;
  }
  size_t bytes = hole.count * stock->cell_size;
  if (kinds.all[kind].cleared && !hole.zero) {
    clear(hole.start, bytes);
  }
  publish(cache, stock, hole);
  stock->cursor = hole.start + stock->cell_size;
  stock->limit = hole.start + bytes;
  return hole.start;
}

void *cache_take_list(Cache *cache, unsigned kind, unsigned size_class, size_t bytes) {
  Stock *stock = open_stock(cache, kind, size_class);
  size_t size = stock->cell_size;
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
    publish(cache, stock, hole);
    wanted -= hole.count;
  }
  return first;
}

bool cache_keep(Cache *cache, Cell cell) {
  Block *block = cell.home.block;
  Stock *stock = open_stock(cache, block->kind, block->size_class);
  if (stock->freed_count * stock->cell_size > MAX_WITHHELD) {
    return false;
  }
  store_relaxed(cell.state, STATE_WITHHELD);
  store_relaxed(&block->young, true);
  *(void **)cell.start = stock->freed;
  stock->freed = (void **)cell.start;
  stock->freed_count++;
  cache->freed += stock->cell_size;
  return true;
}

static void give_back_blank(Cache *cache) {
  if (cache->blank_pages != 0) {
    heap_give(cache->blank.start, cache->blank_pages);
    cache->blank_pages = 0;
  }
}

static size_t grow_appetite(size_t appetite) {
  return clamp_size(2 * appetite, 1, MAX_APPETITE);
}

bool cache_restock(Cache *cache, unsigned kind, unsigned size_class) {
  Stock *stock = open_stock(cache, kind, size_class);
  if (heap.roomy[kind][size_class].first != 0) {
    stock->appetite = (uint16_t)grow_appetite(stock->appetite);
    stock->queue = heap_unlist(kind, size_class, stock->appetite * PAGE / 2);
    return true;
  }
  size_t least = classes.all[size_class].pages;
  give_back_blank(cache);
  cache->blank_appetite = grow_appetite(cache->blank_appetite);
  size_t count = 0;
  cache->blank = heap_take_some(least, max_size(least, cache->blank_appetite), &count);
  cache->blank_pages = cache->blank.start != NULL ? count : 0;
  return cache->blank.start != NULL;
}

/* A block that awaits its sweep is listed by that. */
static void offer_block(Place home) {
  if (home.block->swept != heap.sweep) {
    return;
  }
  /* Written even if it says so already, so that the thread will see the freed cell. */
  if (!change_custody(home.block, CUSTODY_THREAD_AGAIN, CUSTODY_THREAD_AGAIN) &&
      !change_custody(home.block, CUSTODY_THREAD, CUSTODY_THREAD_AGAIN) &&
      load_acquire(&home.block->custody) == CUSTODY_NONE) {
    heap_list(home);
  }
}

void cache_release_cell(Cell cell) {
  store_release(cell.state, STATE_FREE);
  store_relaxed(&cell.home.block->young, true);
  offer_block(cell.home);
}

void cache_release_freed(Stock *stock) {
  while (stock->freed != NULL) {
    cache_release_cell(pop_freed(stock));
  }
}

void cache_report(Cache *cache) {
  store_relaxed(&heap.allocated, heap.allocated + cache->allocated);
  store_relaxed(&heap.freed, heap.freed + cache->freed);
  cache->allocated = 0;
  cache->freed = 0;
}

static void empty_stock(Stock *stock) {
  /* See cache_bump for why the first cell stays, and why the cursor must not be written. */
  if (stock->limit != NULL && stock->cursor + stock->cell_size < stock->limit) {
    Place place = heap_place(stock->cursor);
    char *spare = stock->cursor + stock->cell_size;
    memset(place.states + (spare - place.start) / GRANULE, STATE_FREE,
           (size_t)(stock->limit - spare) / GRANULE);
  }
  stock->limit = NULL;
  if (stock->block != NULL) {
    Place home = heap_place(stock->block);
    stock->block = NULL;
    stock->vacant = 0;
    heap_list(home);
  }
  while (stock->queue != 0) {
    Place home = heap_place_of_link(stock->queue);
    stock->queue = home.block->next;
    heap_list(home);
  }
  cache_release_freed(stock);
  stock->appetite /= 4;
}

void cache_empty(Cache *cache) {
  for (; cache->kinds_used != 0; cache->kinds_used &= cache->kinds_used - 1) {
    Stock *stocks = cache->stocks[lowest_bit(cache->kinds_used)];
    for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++) {
      if (stocks[size_class].cell_size != 0) {
        empty_stock(&stocks[size_class]);
      }
    }
  }
  give_back_blank(cache);
  cache->blank_appetite /= 4;
  cache_report(cache);
}
