/* The heap's side tables: which block each page belongs to, and the state of each cell.

   A block is a run of pages that holds cells of one size and kind, or one large object. Nothing
   about an object is stored beside it, so neither marking nor sweeping touches dead memory. */
#pragma once

#include "gc/base/classes.h"
#include "pages/pages.h"

enum { PAGE_GRANULES = PAGE / GRANULE };

/* A byte for each granule, which is zero unless a cell starts there.

   The low two bits are a colour. Each full collection swaps the meaning of the two mark colours,
   which unmarks everything at once; between full collections marks stick, and mean "old". A young
   cell has both bits, so that one test finds every cell that is allocated and not marked.

   The other six bits are the cell's shape: how many granules to scan. Bytes, unlike bits, let
   markers and allocating threads work side by side with no atomic operations. */
enum {
  STATE_FREE = 0,
  COLOUR_YOUNG = 3,
  COLOUR_MASK = 3,
  SHAPE_SHIFT = 2,
  SHAPE_DESCRIBED = 63,              /* ask the block's kind */
  STATE_WITHHELD = 1 << SHAPE_SHIFT, /* freed by the client, but not yet anyone's to take */
};

enum { CLASS_NONE = 0, CLASS_LARGE = CLASS_COUNT, CLASS_LARGE_NEAR, CLASS_TAIL };

typedef enum BlockOwner {
  OWNER_NONE,
  OWNER_LIST,
  OWNER_THREAD,
  OWNER_THREAD_AGAIN, /* cells have been freed that its search may have passed */
} BlockOwner;

/* One for each page. Whoever has taken the page writes it, `size_class` last. */
typedef struct Block {
  uint32_t next;  /* in a list of blocks: the next one's page number plus one, or zero */
  uint32_t pages; /* in the block; for CLASS_TAIL, back to the block's first */
  union {
    uint16_t survivors; /* small cells: how many the last sweep left */
    uint16_t slack;     /* a large object: granules of its last page that it does not use */
  };
  uint8_t size_class; /* CLASS_LARGE_NEAR: only pointers to the first page count, stacks aside */
  uint8_t kind;
  uint8_t owner; /* the lock's holder, and the thread that has it, atomically */
  bool young;    /* anyone: cells have been handed out or freed since the last sweep */
  uint8_t swept; /* the number of the last sweep that it needs no visit from */
  uint8_t
      blacklisted; /* markers, on a free page: the last epoch in which a stray word pointed here */
} Block;

/* Only the states of free pages are all zero. */
enum { TABLE_STATES = FIRST_OWNER_TABLE, TABLE_BLOCKS, TABLE_WATCH, TABLE_EXEMPT };

/* A page, and its entries in the tables. */
typedef struct PageRef {
  char *start; /* NULL for no page */
  Block *block;
  uint8_t *states;
  uint8_t *watch; /* see os/tracking.h */
} PageRef;

/* Where an object is, or could be. */
typedef struct Cell {
  char *start; /* NULL for no cell */
  uint8_t *state;
  PageRef home; /* the first page of its block */
} Cell;

static inline bool state_is_allocated(unsigned state) {
  return (state & COLOUR_MASK) != 0;
}

static inline uint8_t state_with_colour(unsigned state, unsigned colour) {
  return (uint8_t)((state & ~(unsigned)COLOUR_MASK) | colour);
}

static inline PageRef page_at(const Range *range, size_t index) {
  return (PageRef){(char *)range->base + index * PAGE, (Block *)range->table[TABLE_BLOCKS] + index,
                   (uint8_t *)range->table[TABLE_STATES] + index * PAGE_GRANULES,
                   (uint8_t *)range->table[TABLE_WATCH] + index};
}

static inline bool block_is_large(const Block *block) {
  return block->size_class >= CLASS_LARGE;
}

static inline size_t block_cell_size(const Block *block) {
  return block_is_large(block) ? (size_t)block->pages * PAGE - (size_t)block->slack * GRANULE
                               : classes.all[block->size_class].size;
}

static inline size_t block_cells(const Block *block) {
  return block_is_large(block) ? 1 : classes.all[block->size_class].cells;
}

static inline Cell block_cell(PageRef home, size_t offset) {
  return (Cell){home.start + offset, home.states + offset / GRANULE, home};
}

/* The cell, allocated or not, that holds an address in `range`. Needs no lock. */
ALWAYS_INLINE Cell cell_in_range(const Range *range, const void *address) {
  size_t index = range_index(range, address);
  const Block *block = (Block *)range->table[TABLE_BLOCKS] + index;
  unsigned size_class = load_acquire(&block->size_class);
  if (size_class == CLASS_TAIL) {
    size_t back = min_size(load_relaxed(&block->pages), index);
    index -= back;
    size_class = load_acquire(&(block - back)->size_class);
  }
  if (size_class == CLASS_NONE || size_class == CLASS_TAIL) {
    return (Cell){0};
  }
  PageRef home = page_at(range, index);
  size_t offset = (size_t)((const char *)address - home.start);
  return block_cell(
      home, size_class < CLASS_LARGE ? class_cell_offset(&classes.all[size_class], offset) : 0);
}

/* Makes `pages` pages, whose states are all free, into a block. */
void block_format(PageRef home, size_t pages, unsigned size_class, unsigned kind, uint8_t swept);

/* Adds pages to the end of a large object's block. */
void block_lengthen(PageRef home, size_t pages);

/* Gives `count` cells of `granules` each the same state. */
void states_fill(uint8_t *states, size_t count, size_t granules, uint8_t state);

/* How many of the block's cells have this colour. The second also frees all the others. */
size_t block_count(PageRef home, unsigned colour);
size_t block_keep_only(PageRef home, unsigned colour);

/* Whether every cell of a block of small ones is anyone's to take. */
bool block_is_empty(PageRef home);

/* Makes every allocated cell young. */
void block_unmark(PageRef home);
