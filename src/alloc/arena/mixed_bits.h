/* A mixed page's descriptor has a bit for each granule of ALIGNMENT bytes, which is set for all of
   a block's but its last. A block may reach into the next page. These read descriptors alone, so
   they serve for the command's copies too. */
#pragma once

#include "alloc/base/page_map.h"

enum { GRANULES = PAGE / ALIGNMENT };

/* In these, a granule may lie in the pages after this one. */
static inline uint64_t *word_of(const Page *page, size_t granule) {
  return (uint64_t *)&page[granule / GRANULES].bits[granule % GRANULES / 64];
}

ALWAYS_INLINE bool follows_set_bit(const Page *page, size_t granule) {
  return granule % GRANULES == 0
             ? load_relaxed(&page[granule / GRANULES].is_continued)
             : load_relaxed(word_of(page, granule - 1)) >> (granule - 1) % 64 & 1;
}

/* Zero if none starts at this granule. It reads only the bits of the block, and the one before,
 * which do not change while it is in use.
 */
static inline size_t size_of_block_at(const Page *page, size_t first) {
  if (follows_set_bit(page, first)) {
    return 0;
  }
  for (size_t last = first; last < first + GRANULES; last = align_down(last, 64) + 64) {
    uint64_t found = ~load_relaxed(word_of(page, last)) >> last % 64;
    if (found != 0) {
      last += lowest_bit(found);
      return last != first ? (last + 1 - first) * ALIGNMENT : 0;
    }
  }
  return 0;
}
