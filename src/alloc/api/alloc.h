/* The allocator, as the entry points see it: the fast paths, and everything behind them.
   A failure returns NULL and sets errno to ENOMEM; nothing else changes errno. */
#pragma once

#include "alloc/api/lookup.h"
#include "alloc/api/serve.h"
#include "alloc/base/request.h"
#include "alloc/observe/watch.h"
#include "alloc/thread/heap_cache.h"

#include <string.h>

/* `heap` is NULL for the default heap. */
void *alloc_slowly(size_t size);
void *alloc_request(Heap *heap, Request request);

void alloc_free_slowly(void *block);
void alloc_free_overflowing(void *block, ScaledClass scaled_class);
void alloc_free_indirect(void *block);

/* Frees an extent to its page heap. In a cache it would keep its neighbour from growing in place,
   and the next buffer that got it would be stuck in turn. */
void alloc_free_outgrown(void *block);

/* Whether the thread may serve this size without looking up from its work. */
ALWAYS_INLINE bool alloc_counts_down(size_t size) {
  return likely(size < load_folded(&alloc_fast_limit)) &&
         likely(os_count_down(&local.countdown, size));
}

ALWAYS_INLINE Bin *alloc_bin(ScaledClass scaled) {
  return ELEMENT_FOR(local.cache->bins, scaled);
}

ALWAYS_INLINE bool alloc_cached(size_t size, void **block) {
  return alloc_counts_down(size) && bin_pop(alloc_bin(scaled_class_of(size)), block);
}

ALWAYS_INLINE void *alloc_malloc(size_t size) {
  void *block = NULL;
  return likely(alloc_cached(size, &block)) ? block : alloc_slowly(size);
}

ALWAYS_INLINE void *alloc_zeroed(size_t size) {
  void *block = NULL;
  return likely(alloc_cached(size, &block)) ? memset(block, 0, size)
                                            : alloc_request(NULL, request_of(size, 1, true));
}

/* The size whose class gives blocks of this alignment, where one does. */
ALWAYS_INLINE size_t alloc_aligned_size(size_t size, size_t alignment) {
  return size > SLAB_MAX ? size : min_size(align_up(size + (size == 0), alignment), SLAB_MAX + 1);
}

/* `alignment` is a power of two. */
ALWAYS_INLINE void *alloc_aligned(size_t alignment, size_t size) {
  void *block = NULL;
  size = alloc_aligned_size(size, alignment);
  if (likely(alloc_cached(size, &block))) {
    if (likely(((uintptr_t)block & (alignment - 1)) == 0)) {
      return block;
    }
    if (!bin_push(alloc_bin(scaled_class_of(size)), block)) {
      alloc_free_overflowing(block, scaled_class_of(size));
    }
  }
  return alloc_request(NULL, request_of(size, alignment, false));
}

ALWAYS_INLINE void *alloc_in_heap(Heap *heap, size_t size, size_t alignment, bool zeroed) {
  void *block = NULL;
  Cache *cache = heap_cache(heap);
  size = alignment > ALIGNMENT ? alloc_aligned_size(size, alignment) : size;
  if (likely(alloc_counts_down(size) && cache != NULL && alignment <= PAGE &&
             bin_pop(ELEMENT_FOR(cache->bins, scaled_class_of(size)), &block))) {
    return zeroed ? memset(block, 0, size) : block;
  }
  return alloc_request(heap, request_of(size, alignment, zeroed));
}

/* False outside the main range, which nearly every process stays within. The entry's halves may be
   read apart, since its start does not change while a block there is in use. */
ALWAYS_INLINE bool alloc_read_entry(const void *block, PageEntry *entry) {
  const Range *range = alloc_pages.space.ranges;
  size_t offset = (uintptr_t)block - load_folded(&range->base);
  if (unlikely(offset >= load_folded(&range->size))) {
    return false;
  }
  const PageEntry *place = (const PageEntry *)range->table[TABLE_ENTRIES] + offset / PAGE;
  *entry = (PageEntry){{load_folded(&place->start), load_folded(&place->scaled_class)}};
  return true;
}

ALWAYS_INLINE bool alloc_starts_block(const void *block, PageEntry entry) {
  return scaled_class_starts_block(entry.scaled_class, entry_offset(entry, block));
}

ALWAYS_INLINE void alloc_free(void *block) {
  PageEntry entry = {0};
  if (unlikely(!alloc_read_entry(block, &entry))) {
    if (block != NULL) {
      alloc_free_slowly(block);
    }
  } else if (unlikely(!alloc_starts_block(block, entry))) {
    alloc_free_indirect(block);
  } else if (unlikely(key_is_set(block))) {
    alloc_free_slowly(block);
  } else if (unlikely(!bin_push(alloc_bin(entry.scaled_class), block))) {
    alloc_free_overflowing(block, entry.scaled_class);
  }
}

/* The usable size of a live block that the fast paths know, or else zero. */
ALWAYS_INLINE size_t alloc_plain_size(const void *block) {
  PageEntry entry = {0};
  bool is_plain =
      alloc_read_entry(block, &entry) && alloc_starts_block(block, entry) && !key_is_set(block);
  return likely(is_plain) ? class_size(entry_class(entry)) : 0;
}

size_t alloc_usable_size(const void *block);

/* The usable size that a request gets. */
size_t alloc_good_size(size_t size);

/* Gives back all free memory but `keep` bytes. Returns how many bytes went. Unless it is to be
   thorough, a call that repeats a recent one may leave a little. */
size_t alloc_trim(size_t keep, bool is_thorough);

/* Frees the blocks that threads could not free while a fork was overdue. */
void alloc_free_deferred(void);
