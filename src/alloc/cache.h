/* A thread's private stocks of free blocks, one for each class. */
#pragma once

#include "alloc/arena.h"

/* Requests up to this size find their stock in a table, with no branch to mispredict. */
enum { TABLED_MAX = 4096, TABLED_STEP = HEADER };

/* Each array has an entry a class or kind, so that the fast paths index them without arithmetic.
   Only the owning thread writes; statistics and the search for a double free peek. */
typedef struct Cache {
  Block *first[CLASSES];
  int32_t room[CLASSES];  /* blocks that still fit */
  uint32_t size[CLASSES]; /* every block in the stock has at least this many bytes */

  /* The stock for a request; zero, which is always empty, if that one's blocks are too small. */
  uint8_t class_for[TABLED_MAX / TABLED_STEP + 1];

  /* An offset in a slab starts a block if (uint32_t)(offset * inverse) < start_limit. */
  uint32_t inverse[KINDS];
  uint32_t start_limit[KINDS]; /* zero for the kinds that must take the slow path */

  uint16_t capacity[CLASSES];
  uint32_t surplus[CLASSES]; /* bytes flushed since the last refill */
  uint8_t drought[CLASSES];  /* refills since the last flush */
  Arena *arena;
  size_t reserved; /* the bytes that all stocks would hold if full */
  size_t earned;   /* the part of the budget that does not depend on the heap's size */
  uint32_t hand;   /* the class that was last made to give up capacity */
  uint32_t denied; /* times that a stock was refused more */
} Cache;

/* Stands in until a thread has a cache, and after. Every fast path fails on it without writing. */
extern HIDDEN const Cache no_cache;

extern HIDDEN _Thread_local Cache *thread_cache;

void cache_init(Cache *cache, Arena *arena);

/* The size to give a medium block that needs `size`, so that it can serve its class later.
   That is the most that anyone has asked of the class: where a program uses one size, no more. */
size_t cache_class_size(size_t size);

/* Refills the stock for blocks of `size` bytes and takes one. NULL if memory has run out. */
void *cache_refill_and_take(Cache *cache, SizeClass size_class, size_t size);

/* Puts a block of `size` bytes in its stock, making room if need be, or else in its arena. */
void cache_put(Cache *cache, SizeClass size_class, Block *block, size_t size);

/* Shrinks the stocks if the heap has shrunk. */
void cache_rebudget(Cache *cache);

/* Empties all stocks, and starts their budget afresh. */
void cache_flush(Cache *cache);

/* Another thread's cache gives an estimate. */
size_t cache_bytes(const Cache *cache);

static inline size_t stock_count(const Cache *cache, SizeClass size_class) {
  return (size_t)(cache->capacity[size_class] - cache->room[size_class]);
}

ALWAYS_INLINE bool stock_is_empty(const Cache *cache, SizeClass size_class) {
  return is_misaligned(cache->first[size_class]);
}

ALWAYS_INLINE void *stock_pop(Cache *cache, SizeClass size_class) {
  Block *block = cache->first[size_class];
  Block *next = block_next(block);
  cache->first[size_class] = next;
  os_prefetch_for_write(next);
  cache->room[size_class]++;
  block->key = 0;
  return block;
}

/* The caller has taken one from the stock's room. */
ALWAYS_INLINE void stock_push(Cache *cache, SizeClass size_class, Block *block) {
  block_mark_free(block, cache->first[size_class]);
  cache->first[size_class] = block;
}
