/* The allocator, as the entry points see it: the two fast paths, and everything behind them.
   A failure returns NULL and sets errno to ENOMEM; nothing else changes errno. */
#pragma once

#include "alloc/cache.h"

/* What mallopt can change beyond the options. Anyone, atomically. */
typedef struct Tuning {
  size_t mapped_min; /* requests from this size get a mapping of their own */
  size_t arenas_max;
} Tuning;

extern HIDDEN Tuning alloc_tuning;

void *alloc_slowly(size_t request);
void alloc_free_slowly(void *block);

/* The fast path has found the stock full, and has left its room at -1. */
void alloc_free_overflowing(Block *block, SizeClass size_class, size_t size);

/* For a medium block of a shared arena in the main range, too large for a cache. */
void alloc_free_uncached(void *block);

/* A block from the thread's cache, or NULL. */
ALWAYS_INLINE void *alloc_cached(size_t request) {
  Cache *cache = thread_cache;
  SizeClass size_class = 0;
  if (likely(request <= TABLED_MAX)) {
    size_class = cache->class_for[(request + TABLED_STEP - 1) / TABLED_STEP];
  } else {
    if (request > CACHED_MAX - HEADER) {
      return NULL;
    }
    size_class = medium_class(medium_size(request));
    if (unlikely(medium_size(request) > cache->size[size_class])) {
      return NULL;
    }
  }
  if (unlikely(stock_is_empty(cache, size_class))) {
    return NULL;
  }
  return stock_pop(cache, size_class);
}

ALWAYS_INLINE void *alloc_malloc(size_t request) {
  void *block = alloc_cached(request);
  return likely(block != NULL) ? block : alloc_slowly(request);
}

ALWAYS_INLINE void alloc_free_to_stock(Cache *cache, Block *block, SizeClass size_class,
                                       size_t size) {
  if (unlikely(block_looks_free(block))) {
    alloc_free_slowly(block);
  } else if (unlikely(--cache->room[size_class] < 0)) {
    alloc_free_overflowing(block, size_class, size);
  } else {
    stock_push(cache, size_class, block);
  }
}

/* The fast paths know blocks of the shared arenas in the main range. These three recognise them. */
ALWAYS_INLINE bool main_range_kind(const void *block, size_t *kind) {
  const Range *range = supply_pages.space.ranges;
  size_t offset = (uintptr_t)block - load_folded(&range->base);
  if (unlikely(offset >= load_folded(&range->size))) {
    return false;
  }
  *kind = ((const Kind *)range->table[TABLE_KIND])[offset >> SLAB_SHIFT];
  return true;
}

ALWAYS_INLINE bool starts_small_block(const Cache *cache, const void *block, size_t kind) {
  return (uint32_t)((uintptr_t)block % SLAB) * cache->inverse[kind] < cache->start_limit[kind];
}

ALWAYS_INLINE bool starts_medium_block(const void *block, size_t kind) {
  const Header *header = header_of(block);
  return kind == KIND_MEDIUM && !is_misaligned(block) &&
         header->seal == seal_for(block, header_size(header), 0) &&
         header_size(header) >= MEDIUM_MIN;
}

ALWAYS_INLINE void alloc_free_medium(Cache *cache, Block *block) {
  size_t size = header_size(header_of(block));
  if (size > CACHED_MAX) {
    alloc_free_uncached(block);
  } else if (likely(size >= cache->size[medium_class(size)])) {
    alloc_free_to_stock(cache, block, medium_class(size), size);
  } else {
    alloc_free_slowly(block);
  }
}

ALWAYS_INLINE void alloc_free(void *block) {
  size_t kind = 0;
  if (unlikely(!main_range_kind(block, &kind))) {
    if (block != NULL) {
      alloc_free_slowly(block);
    }
    return;
  }
  Cache *cache = thread_cache;
  if (likely(starts_small_block(cache, block, kind))) {
    alloc_free_to_stock(cache, block, kind, 0);
  } else if (likely(starts_medium_block(block, kind))) {
    alloc_free_medium(cache, block);
  } else {
    alloc_free_slowly(block);
  }
}

/* The usable size of a live block that the fast paths know, or else zero. */
ALWAYS_INLINE size_t alloc_plain_usable_size(const void *block) {
  size_t kind = 0;
  size_t usable = 0;
  if (unlikely(!main_range_kind(block, &kind))) {
    return 0;
  }
  if (likely(starts_small_block(thread_cache, block, kind))) {
    usable = small_size(kind);
  } else if (likely(starts_medium_block(block, kind))) {
    usable = header_size(header_of(block)) - HEADER;
  }
  return likely(usable != 0 && !block_looks_free(block)) ? usable : 0;
}

void *alloc_calloc(size_t count, size_t size);

/* `alignment` is a power of two. */
void *alloc_aligned(size_t alignment, size_t request);

/* A request of zero keeps a smallest block. */
void *alloc_realloc(void *block, size_t request);

size_t alloc_usable_size(const void *block);

/* A usable size that a block of `request` bytes has at least. */
size_t alloc_good_size(size_t request);

/* Empties the caller's cache and all that no thread is using, and gives back all free pages but
   `keep` bytes. Returns how many bytes went back. */
size_t alloc_trim(size_t keep);

/* Call from a constructor: reads the options if nothing has yet, and prepares for fork and
   for the statistics at exit. Until then, everything else works. */
void alloc_start(char **environment);

/* What to do with a block that is not Croft's. This library's own definitions abort; one that
   replaces malloc has others, which pass the block on. */
void foreign_free(void *block);
void *foreign_realloc(void *block, size_t request);
size_t foreign_usable_size(const void *block);
