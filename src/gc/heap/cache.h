/* A thread's cache of free cells, which it draws on without the lock.

   Every call here but cache_pop needs either the lock or, on the owning thread, world_defer. Each
   pause empties every cache. */
#pragma once

#include "gc/heap/heap.h"

/* The cells of one kind and size. A window is up to 64 cells in a row; those of them that are ready
   have been cleared, and already have the state of young objects. A bitmap serves a fragmented
   block as fast as an empty one. */
typedef struct CellBin {
  _Alignas(CACHE_LINE) uint64_t ready; /* the owner: a bit for each cell from `window` on */
  char *window;                        /* the owner */
  size_t cell_size;
  char *block;       /* where it is looking for free cells, or NULL */
  void **freed;      /* withheld cells, linked through their first words */
  uint32_t queue;    /* blocks to search next, as in BlockList */
  uint16_t searched; /* how many cells of `block` it has looked at */
  uint16_t freed_count;
  uint16_t batch_pages; /* pages' worth to ask for next time */
  uint8_t young_state;
  bool open;  /* the owner, or the leader of a pause: `ready` is to be believed */
  bool blank; /* every cell of `block` after those searched is free */
  bool zero;  /* and holds only zeros */
} CellBin;

/* Pages that are in no block yet. */
typedef struct BlankPages {
  Extent extent;
  size_t count;
  size_t batch; /* how many it asked for last */
} BlankPages;

typedef struct CellCache {
  /* By Kind.scanned. Apart, each sort lies in long runs, which write tracking arms in few calls. */
  BlankPages blanks[2];
  size_t allocated, freed; /* bytes that the heap has not been told of */
  uint64_t kinds_used;     /* a bit for each */
  CellBin bins[MAX_KINDS][CLASS_COUNT];
} CellCache;

/* How far beyond a new cell memory is prefetched: it is likely to be handed out soon. */
enum { ALLOCATION_LOOKAHEAD = PAGE };

/* The fast path, which a pause can interrupt anywhere. The pause clears `open` and frees the ready
   cells but the first. So either this sees that, or it already has the first one's address in a
   register, where the pause finds it and keeps that cell. */
ALWAYS_INLINE bool cache_pop(CellBin *bin, void **result) {
  uint64_t ready = load_relaxed(&bin->ready);
  if (unlikely(ready == 0)) {
    return false;
  }
  char *cell = bin->window + lowest_bit(ready) * bin->cell_size;
  __asm__ volatile("" : "+r"(cell) : : "memory");
  if (unlikely(!bin->open)) {
    return false;
  }
  bin->ready = ready & (ready - 1);
  os_prefetch_for_write(cell + ALLOCATION_LOOKAHEAD);
  __asm__ volatile("" : "+r"(cell) : : "memory");
  *result = cell;
  return true;
}

/* One cell, or NULL if the cache needs refilling. Unless `singly`, it readies more for
   cache_pop, which suits only kinds that do not mind a few spare cells looking allocated. */
void *cache_take(CellCache *cache, unsigned kind, unsigned size_class, bool singly);

/* Cleared cells, linked through their first words; or NULL. They come to about `bytes`, and unless
   `singly`, to as much as a block more. */
void *cache_take_list(CellCache *cache, unsigned kind, unsigned size_class, size_t bytes,
                      bool singly);

/* Keeps a small object that the client has freed. False if the bin has enough of them. */
bool cache_keep(CellCache *cache, Cell cell);

/* The rest need the lock. */

/* Fetches blocks or pages. False if the heap has none. */
bool cache_refill(CellCache *cache, unsigned kind, unsigned size_class);

/* Makes an object's cell, or its pages if it is large, anyone's to take. */
void cache_release_cell(Cell cell);

/* The same for every withheld cell of one bin. */
void cache_release_freed(CellBin *bin);

/* Adds the cache's counts to the heap's. */
void cache_report(CellCache *cache);

/* Gives everything back. The owner is the caller, or is stopped. */
void cache_empty(CellCache *cache);
