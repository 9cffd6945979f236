/* The allocator's pages, and the two side tables that describe them. A block has no header, and
   memory that is free in a slab or a page heap holds nothing that the allocator relies on. */
#pragma once

#include "alloc/base/size_class.h"
#include "pages/pages.h"

extern HIDDEN Pages alloc_pages;

enum { TABLE_ENTRIES = FIRST_OWNER_TABLE, TABLE_PAGES };

/* What `free` reads. Every page of a slab has one, as has a mixed page and an extent's first. The
   rest are zero. It is written, and read by slow paths, as one word. */
typedef union PageEntry {
  struct {
    uint16_t start; /* the low bits of the slab's or extent's address: no slab exceeds 64 KiB */
    uint16_t scaled_class;
  };
  uint32_t word;
} PageEntry;

/* Pages are numbered across the ranges of the address space; zero is none. A position is a byte's
   place in the same order. */
typedef uint32_t PageId;
typedef size_t Position;

typedef uint16_t ArenaId;

/* The descriptor of the slab or extent that starts in a page. Since an extent in use is at least a
   page long, no two start in one page, and no two free ones touch one page. */
typedef struct Page {
  PageId next, previous; /* in a list of slabs, of free extents, or of a private heap's extents */
  ArenaId arena;         /* fixed while a block here is in use; anyone may read it */
  uint8_t size_class;    /* the same, but that a shared arena's slab may become mixed pages */
  uint8_t free_in;   /* that page heap's lock: the tag of the page heap whose free extent starts or
                        ends here, or zero. Other page heaps read it */
  uint16_t count;    /* the arena's lock: a slab's free blocks; a mixed page's list */
  bool is_continued; /* the arena's lock: a block of the mixed page before reaches into this one */
  uint8_t listed_in; /* that arena's lock: the tag of the shared arena that lists this slab as
                        having free blocks, or zero. Other arenas read it */
  union {
    /* The arena's lock: set for each free block of a slab. mixed_bits.h says what a mixed page has.
     */
    uint64_t bits[SLAB_BLOCKS_MAX / 64];
    struct {
      Position free_start, free_end; /* the free extent's bounds, if `free_in` is set */
      size_t size;                   /* of the extent in use that starts here */
      size_t slack;                  /* its holder: what realloc has added beyond the request */
    };
  };
} Page;

ALWAYS_INLINE void page_describe(Page *page, ArenaId arena, SizeClass size_class) {
  store_release(&page->arena, arena);
  store_relaxed(&page->size_class, (uint8_t)size_class);
}

/* In `slack`, for an extent that has been freed and has yet to reach its page heap. */
#define SLACK_FREED SIZE_MAX

/* What the two tables take for this many bytes of pages. */
static inline size_t page_map_bytes(size_t bytes) {
  return bytes / PAGE * (sizeof(PageEntry) + sizeof(Page));
}

/* Prepares alloc_pages for these tables. */
void page_map_start(PagesRecall *recall);

ALWAYS_INLINE PageEntry entry_read(const PageEntry *entry) {
  return (PageEntry){.word = load_acquire(&entry->word)};
}

ALWAYS_INLINE SizeClass entry_class(PageEntry entry) {
  return entry.scaled_class / CLASS_SCALE;
}

/* How far `address` is past the start of the entry's slab or extent. If it lies before an extent,
   the result is more than a page. */
ALWAYS_INLINE uint32_t entry_offset(PageEntry entry, const void *address) {
  return (uint16_t)((uintptr_t)address - entry.start);
}

/* False where the tables alone show that no block in use starts. */
ALWAYS_INLINE bool entry_may_lead_to_block(PageEntry entry, uint32_t offset) {
  return likely(scaled_class_starts_block(entry.scaled_class, offset)) ||
         entry_class(entry) > CLASS_UNCACHED ||
         (entry_class(entry) == CLASS_UNCACHED && offset == 0);
}

ALWAYS_INLINE PageEntry *entry_in(const Range *range, const void *address) {
  return (PageEntry *)range->table[TABLE_ENTRIES] + range_index(range, address);
}

ALWAYS_INLINE Page *page_in(const Range *range, const void *address) {
  return (Page *)range->table[TABLE_PAGES] + range_index(range, address);
}

ALWAYS_INLINE PageId page_id_in(const Range *range, const void *address) {
  return (PageId)(range->first_page + range_index(range, address));
}

/* NULL if the address is outside the allocator's ranges. */
ALWAYS_INLINE const Range *range_of(const void *address) {
  return space_find(&alloc_pages.space, address);
}

/* The rest take only pages and addresses that exist. The main range's size is read loosely: a page
   that exists is known to be below it, if it is in that range at all. */
ALWAYS_INLINE bool page_is_in_main_range(size_t id) {
  return likely(id < load_folded(&alloc_pages.space.ranges->size) / PAGE);
}

COLD const Range *range_of_page_slowly(size_t id);
COLD Position position_of_slowly(const void *address);

ALWAYS_INLINE Page *page_at(size_t id) {
  if (page_is_in_main_range(id)) {
    return (Page *)alloc_pages.space.ranges->table[TABLE_PAGES] + id;
  }
  const Range *range = range_of_page_slowly(id);
  return (Page *)range->table[TABLE_PAGES] + (id - range->first_page);
}

ALWAYS_INLINE PageEntry *entry_at(size_t id) {
  if (page_is_in_main_range(id)) {
    return (PageEntry *)alloc_pages.space.ranges->table[TABLE_ENTRIES] + id;
  }
  const Range *range = range_of_page_slowly(id);
  return (PageEntry *)range->table[TABLE_ENTRIES] + (id - range->first_page);
}

ALWAYS_INLINE char *position_address(Position position) {
  return page_is_in_main_range(position / PAGE)
             ? (char *)alloc_pages.space.ranges->base + position
             : range_address(range_of_page_slowly(position / PAGE), position / PAGE) +
                   position % PAGE;
}

ALWAYS_INLINE char *page_address(size_t id) {
  return position_address(id * PAGE);
}

/* Any address will do: one outside the ranges gets zero, whose page is never used. */
ALWAYS_INLINE Position position_of(const void *address) {
  const Range *range = alloc_pages.space.ranges;
  size_t offset = (uintptr_t)address - range->base;
  return likely(offset < load_folded(&range->size)) ? offset : position_of_slowly(address);
}

ALWAYS_INLINE Page *page_of(const void *address) {
  return page_at(position_of(address) / PAGE);
}

ALWAYS_INLINE PageEntry *entry_of(const void *address) {
  return entry_at(position_of(address) / PAGE);
}

/* Writes the entries of `pages` pages from `start`. CLASS_NONE clears them. A position has the same
   low bits as its address. */
ALWAYS_INLINE void page_map_set(Position start, size_t pages, SizeClass size_class) {
  PageEntry *entries = entry_at(start / PAGE);
  PageEntry entry = {{(uint16_t)start, (uint16_t)(size_class * CLASS_SCALE)}};
  ASSERT(pages * PAGE <= UINT16_MAX + 1 &&
         entry.start == (uint16_t)(uintptr_t)position_address(start));
  for (size_t i = 0; i < pages; i++) {
    store_release(&entries[i].word, size_class != CLASS_NONE ? entry.word : 0);
  }
}

/* Lists of pages are circular, and known by their first. */
static inline void page_list_append(PageId *list, PageId id) {
  Page *page = page_at(id);
  if (*list == 0) {
    *list = page->next = page->previous = id;
    return;
  }
  Page *first = page_at(*list);
  page->next = *list;
  page->previous = first->previous;
  page_at(first->previous)->next = id;
  first->previous = id;
}

static inline void page_list_remove(PageId *list, PageId id) {
  const Page *page = page_at(id);
  if (page->next == id) {
    ASSERT(*list == id);
    *list = 0;
    return;
  }
  page_at(page->previous)->next = page->next;
  page_at(page->next)->previous = page->previous;
  *list = *list == id ? page->next : *list;
}

/* The page after `id` in the list, or zero at its end. */
static inline PageId page_list_next(PageId list, PageId id) {
  PageId next = page_at(id)->next;
  return next != list ? next : 0;
}
