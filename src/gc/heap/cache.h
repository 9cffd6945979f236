/* A thread's cache of free cells, which it draws on without the lock.

   Every call here but cache_bump needs either the lock or, on the owning thread, world_defer. Each
   pause empties every cache. */
#pragma once

#include "gc/heap/heap.h"

/* The cells of one kind and size. Its cells from `cursor` to `limit` are cleared, and already
   have the state of young objects. */
typedef struct CellBin {
  _Alignas(CACHE_LINE) char *cursor; /* the owner */
  char *limit;                       /* the owner, or the leader of a pause */
  size_t cell_size;
  char *block;       /* where it is looking for free cells, or NULL */
  void **freed;      /* withheld cells, linked through their first words */
  uint64_t vacant;   /* a bit for each free cell from number `window` on that it has not taken */
  uint32_t queue;    /* blocks to search next, as in BlockList */
  uint16_t window;   /* in cells, like the next */
  uint16_t searched; /* how much of `block` it has looked at */
  uint16_t freed_count;
  uint16_t batch_pages; /* pages' worth to ask for next time */
  uint8_t young_state;
} CellBin;

typedef struct CellCache {
  Extent blank; /* pages that are in no block yet */
  size_t blank_pages;
  size_t blank_batch;
  size_t allocated, freed; /* bytes that the heap has not been told of */
  uint64_t kinds_used;     /* a bit for each */
  CellBin bins[MAX_KINDS][CLASS_COUNT];
} CellCache;

/* The fast path, which a pause can interrupt anywhere. The pause zeroes `limit` and frees the
   cells after the one at `cursor`. So either this sees the zero, or it has already loaded the
   cursor into a register, where the pause finds it and keeps that cell. */
ALWAYS_INLINE bool cache_bump(CellBin *bin, void **result) {
  char *cell = load_relaxed(&bin->cursor);
  __asm__ volatile("" : "+r"(cell) : : "memory");
  if (unlikely(cell >= bin->limit)) {
    return false;
  }
  bin->cursor = cell + bin->cell_size;
  __asm__ volatile("" : "+r"(cell) : : "memory");
  *result = cell;
  return true;
}

/* One cell, or NULL if the cache needs refilling. Unless `singly`, it readies more for
   cache_bump, which suits only kinds that do not mind a few spare cells looking allocated. */
void *cache_take(CellCache *cache, unsigned kind, unsigned size_class, bool singly);

/* Cleared cells, about `bytes` of them, linked through their first words; or NULL. */
void *cache_take_list(CellCache *cache, unsigned kind, unsigned size_class, size_t bytes);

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
