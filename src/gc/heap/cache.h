/* A thread's cache of free cells, which it draws on without the lock.

   Every call here but cache_pop needs either the lock or, on the owning thread, world_defer. Each
   pause empties every cache. */
#pragma once

#include "gc/heap/heap.h"

#include <string.h>

/* The cells of one kind and size. A window is up to 64 cells in a row; those of them that are ready
   have been cleared, and already have the state of young objects. A bitmap serves a fragmented
   block as fast as an empty one. */
typedef struct CellBin {
  _Alignas(CACHE_LINE) uint64_t ready; /* the owner: a bit for each cell from `window` on */
  char *window;                        /* the owner */
  size_t cell_size;
  uintptr_t lookahead; /* from a cell to memory that is likely to be handed out soon after it */
  char *block;         /* where it is looking for free cells, or NULL */
  char *freed;         /* withheld cells, linked through their first words by hidden pointers */
  uint32_t queue;      /* blocks to search next, as in BlockList */
  uint16_t searched;   /* how many cells of `block` it has looked at */
  uint16_t freed_count;
  uint16_t batch_pages; /* pages' worth to ask for next time */
  uint8_t young_state;
  bool open;     /* the owner, or the leader of a pause: `ready` is to be believed */
  bool is_short; /* the owner: sampling.h holds some of this window's cells back */
  bool blank;    /* every cell of `block` after those searched is free */
  bool zero;     /* and holds only zeros */
} CellBin;

/* Pages that are in no block yet. */
typedef struct BlankPages {
  TakenPages extent;
  size_t batch; /* how many it asked for last */
} BlankPages;

typedef struct CellCache {
  /* By kind_is_watched. Apart, each sort lies in long runs, which write tracking arms in few calls.
   */
  BlankPages blanks[2];
  size_t allocated, freed; /* bytes that the heap has not been told of */
  uint32_t shunned;        /* blacklisted pages that it holds unused, linked as in BlockList */
  uint64_t kinds_used;     /* a bit for each */
  CellBin bins[MAX_KINDS][CLASS_COUNT];
} CellCache;

ALWAYS_INLINE void cache_prefetch_beyond(const CellBin *bin, const char *cell) {
  os_prefetch_for_write((void *)((uintptr_t)cell + bin->lookahead));
}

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
  cache_prefetch_beyond(bin, cell);
  __asm__ volatile("" : "+r"(cell) : : "memory");
  *result = cell;
  return true;
}

/* Takes the newest withheld cell off its list, of which there is one, and returns its state. A
   write to a freed object can break the list, so each link is checked before it is followed. */
ALWAYS_INLINE uint8_t *cache_unlink_freed(CellBin *bin) {
  uint8_t *state = heap_state(bin->freed);
  if (unlikely(state == NULL || *state != STATE_WITHHELD)) {
    settings_abort("an object of %zu bytes was written to after GC_free", bin->cell_size);
  }
  bin->freed = GC_REVEAL_POINTER(*(GC_hidden_pointer *)bin->freed);
  bin->freed_count--;
  return state;
}

ALWAYS_INLINE void cache_clear_cell(char *start, size_t bytes) {
  if (bytes > 8 * GRANULE) {
    memset(start, 0, bytes);
    return;
  }
  size_t offset = 0;
  do {
    memset(start + offset, 0, GRANULE);
    __asm__(""); /* or the loop becomes a call again */
  } while ((offset += GRANULE) < bytes);
}

/* Hands that cell out again. No marking is under way, since each pause empties the list. */
ALWAYS_INLINE void *cache_reuse_freed(CellCache *cache, CellBin *bin, bool clear) {
  char *cell = bin->freed;
  store_relaxed(cache_unlink_freed(bin), bin->young_state);
  cache->allocated += bin->cell_size;
  if (clear) {
    cache_clear_cell(cell, bin->cell_size);
  }
  return cell;
}

/* What a bin may withhold in freed cells, beyond one. */
#define MAX_WITHHELD (32 * KIB)

void cache_open_bin(CellCache *cache, unsigned kind, unsigned size_class);

/* Keeps a small object that the client has freed. False if the bin has enough of them. */
ALWAYS_INLINE bool cache_keep(CellCache *cache, char *object, uint8_t *state, Block *block) {
  CellBin *bin = &cache->bins[block->kind][block->size_class];
  if (bin->freed == NULL &&
      unlikely(bin->cell_size == 0 || (cache->kinds_used >> block->kind & 1) == 0)) {
    cache_open_bin(cache, block->kind, block->size_class);
  }
  if (unlikely(bin->freed_count * bin->cell_size > MAX_WITHHELD)) {
    return false;
  }
  store_relaxed(state, STATE_WITHHELD);
  store_relaxed(&block->young, true);
  *(GC_hidden_pointer *)object = GC_HIDE_POINTER(bin->freed);
  bin->freed = object;
  bin->freed_count++;
  cache->freed += bin->cell_size;
  return true;
}

/* One cell, or NULL if the cache needs refilling. Unless `singly`, it readies more for
   cache_pop, which suits only kinds that do not mind a few spare cells looking allocated. */
void *cache_take(CellCache *cache, unsigned kind, unsigned size_class, bool singly);

/* Cleared cells, linked through their first words; or NULL. They come to about `bytes`, and unless
   `singly`, to as much as a block more. */
void *cache_take_list(CellCache *cache, unsigned kind, unsigned size_class, size_t bytes,
                      bool singly);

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
