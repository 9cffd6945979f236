/* Address space that follows use, and flat tables that describe its pages.

   A range starts in a wide hole and grows in place, so nothing is reserved ahead. Nearly every
   process has one range; another opens only if something else is mapped in its way. */
#pragma once

#include "os/base.h"

/* Croft's unit of address space. The kernel's page may be larger. */
enum { PAGE_SHIFT = 12, PAGE = 1 << PAGE_SHIFT };

enum { HUGE_PAGE = 2 << 20, RANGE_TABLES = 5, MAX_RANGES = 48 };

/* Pages are numbered across all ranges, below this, with an unused gap after each range. */
#define MAX_PAGES ((size_t)1 << 30)

/* Written under the owner's lock. Anyone may read `size` with load_acquire, and then the rest. */
typedef struct Range {
  uintptr_t base;            /* a multiple of HUGE_PAGE; the page below it is readable */
  size_t size;               /* bytes mapped from `base` */
  void *table[RANGE_TABLES]; /* zero at first; each covers `size`, and never moves */
  size_t first_page;         /* the number of the page at `base`; a multiple of a huge page */
  size_t capacity;           /* how far `size` may grow */
  size_t described;          /* how far the tables reach */
  bool reserved;             /* the kernel took no hints, so all of `capacity` is reserved */
} Range;

typedef struct Space {
  Range ranges[MAX_RANGES];         /* the first is the main one; only the last grows */
  size_t count;                     /* anyone may read it with load_acquire */
  size_t table_bytes[RANGE_TABLES]; /* each table's bytes for a page; set before the first use */
} Space;

static inline bool range_contains(const Range *range, const void *address) {
  size_t size = load_acquire(&range->size);
  return (uintptr_t)address - load_relaxed(&range->base) < size;
}

/* The page's index in the range's tables. */
static inline size_t range_index(const Range *range, const void *address) {
  return ((uintptr_t)address - range->base) >> PAGE_SHIFT;
}

static inline size_t range_end_page(const Range *range) {
  return range->first_page + (load_acquire(&range->size) >> PAGE_SHIFT);
}

static inline char *range_address(const Range *range, size_t page) {
  return (char *)range->base + ((page - range->first_page) << PAGE_SHIFT);
}

const Range *space_search(const Space *space, const void *address);

/* The range that holds `address`, or NULL. Needs no lock. */
static inline const Range *space_find(const Space *space, const void *address) {
  return likely(range_contains(space->ranges, address)) ? space->ranges
                                                        : space_search(space, address);
}

/* The range that holds the page with this number, which exists. Needs no lock. */
static inline const Range *space_range_of_page(const Space *space, size_t page) {
  const Range *range = space->ranges;
  while (unlikely(page >= range_end_page(range))) {
    range++;
  }
  return range;
}

/* Between the numbers and the addresses of pages that exist. */
static inline char *space_address(const Space *space, size_t page) {
  return range_address(space_range_of_page(space, page), page);
}

static inline size_t space_page(const Space *space, const void *address) {
  const Range *range = space_find(space, address);
  return range->first_page + range_index(range, address);
}

/* One more than the highest page number. */
static inline size_t space_end_page(const Space *space) {
  return space->count != 0 ? range_end_page(&space->ranges[space->count - 1]) : 0;
}

/* The number that the first page of a new range would get. */
size_t space_next_first_page(const Space *space);

/* Sizes here are multiples of LARGEST_PAGE. The first adds `size` bytes to the last range; the
   second starts a new range with that many. */
bool space_extend(Space *space, size_t size);
bool space_open(Space *space, size_t size);

/* Makes the last range's tables reach `size` bytes past its end, ahead of need. */
bool space_describe(Space *space, size_t size);

/* Bytes mapped in all ranges, without the tables. */
size_t space_size(const Space *space);

/* Unmaps all but the ranges' own pages. The space must not be used again. */
void space_close(Space *space);
