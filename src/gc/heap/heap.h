/* The shared heap: its pages, and the blocks that have room. Everything here needs the heap lock
   unless it says otherwise. */
#pragma once

#include "gc/base/kinds.h"
#include "gc/base/locks.h"

typedef enum Phase {
  PHASE_IDLE,
  PHASE_PAUSED,   /* the world is stopped */
  PHASE_MARKING,  /* beside the program: nothing that is freed may be reused */
  PHASE_SWEEPING, /* blocks that await their sweep hold dead cells that look allocated */
} Phase;

/* Blocks with free cells, by page number plus one. */
typedef struct BlockList {
  uint32_t first; /* anyone may peek */
  uint32_t last;
} BlockList;

/* Pages that have been handed out. They are zero outside the stale part, which may be empty. */
typedef struct TakenPages {
  char *start; /* NULL if there was no memory */
  size_t count;
  char *stale_start, *stale_end;
} TakenPages;

typedef struct CollectedHeap {
  Pages pages;
  /* These three change only in a pause, except that sweeping ends; anyone may read them. */
  Phase phase;
  uint8_t colour;         /* of marked cells */
  uint8_t sweep;          /* counts sweeps */
  uint8_t epoch;          /* counts full collections, and is never zero: see Block.blacklisted */
  bool has_uncollectable; /* or has ever had */
  /* Anyone may read the figures, which are in bytes. */
  size_t size;      /* what the client is told: pages in use or idle, or else `promised` */
  size_t promised;  /* what the client has asked the heap to grow to */
  size_t allocated; /* since the last collection, but for what caches have yet to report */
  size_t freed;     /* by the client, likewise */
  size_t allocated_before;
  size_t listed;      /* not bytes, but how many blocks the lists hold */
  size_t released;    /* freed into small blocks, since those were last looked over */
  size_t shunned;     /* anyone, atomically: blacklisted pages that caches hold unused */
  size_t slow_faults; /* how many huge pages in a row have taken longer than a pause may */
  size_t mapped;
  size_t largest; /* `size` at its highest */
  BlockList partial[MAX_KINDS][CLASS_COUNT];
} CollectedHeap;

extern HIDDEN CollectedHeap heap;

void heap_start(void);

/* These need no lock. */

static inline size_t heap_used(void) {
  return pages_used(&heap.pages);
}

static inline PageRef heap_page(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  return page_at(range, range_index(range, address));
}

static inline PageRef heap_page_of_link(uint32_t link) {
  const Range *range = space_range_of_page(&heap.pages.space, link - 1);
  return page_at(range, link - 1 - range->first_page);
}

/* The state of the granule that starts at `address`, or NULL if none of the heap's does. */
ALWAYS_INLINE uint8_t *heap_state(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  if (unlikely(range == NULL || (uintptr_t)address % GRANULE != 0)) {
    return NULL;
  }
  return (uint8_t *)range->table[TABLE_STATES] + ((uintptr_t)address - range->base) / GRANULE;
}

/* The allocated cell that holds `address`, if there is one. */
ALWAYS_INLINE Cell heap_object(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  Cell cell = range != NULL ? cell_in_range(range, address) : (Cell){0};
  return cell.start != NULL && state_is_allocated(load_relaxed(cell.state)) ? cell : (Cell){0};
}

static inline bool heap_is_marked(Cell cell) {
  return (load_relaxed(cell.state) & COLOUR_MASK) == heap.colour;
}

/* Whether `address` is in the heap, and not in a marked object. */
static inline bool heap_is_dead(const void *address) {
  const uint8_t *state = heap_state(address);
  if (state != NULL && state_is_allocated(load_relaxed(state))) {
    return (load_relaxed(state) & COLOUR_MASK) != heap.colour;
  }
  Cell cell = heap_object(address);
  return cell.start != NULL ? !heap_is_marked(cell)
                            : space_find(&heap.pages.space, address) != NULL;
}

/* Whether a stray word has pointed to this free page lately. An object there might live for ever,
   with all that it leads to. The marking under way has seen only some, so the one before counts. */
static inline bool heap_is_blacklisted(const Block *page) {
  unsigned seen = load_relaxed(&page->blacklisted);
  return seen != 0 && (seen == heap.epoch || seen % UINT8_MAX + 1 == heap.epoch);
}

/* A position in a walk over all blocks in address order. All zero bytes make the beginning. */
typedef struct BlockWalk {
  size_t range;
  size_t index;
} BlockWalk;

ALWAYS_INLINE bool heap_walk(BlockWalk *walk, PageRef *home) {
  for (; walk->range < heap.pages.space.count; walk->range++, walk->index = 0) {
    const Range *range = &heap.pages.space.ranges[walk->range];
    const Block *blocks = range->table[TABLE_BLOCKS];
    for (size_t index = walk->index, end = range->size / PAGE; index < end; index++) {
      unsigned size_class = load_acquire(&blocks[index].size_class);
      if (size_class != CLASS_NONE && size_class != CLASS_TAIL) {
        *home = page_at(range, index);
        /* A branch, so that the next step need not wait for this load. */
        if (likely(blocks[index].pages == 1)) {
          walk->index = index + 1;
          __asm__("");
        } else {
          walk->index = index + blocks[index].pages;
        }
        return true;
      }
    }
  }
  return false;
}

/* Adds to the figures for what has been allocated and freed. */
void heap_count(size_t allocated, size_t freed);

/* Page protection covers any shorter gap between blocks that it protects, since each protected
   stretch costs a system call and two mappings. No unwatched object may be put in such a gap. */
enum { UNPROTECTED_GAP = 16 };

/* The shortest run of pages that new objects of this kind may be put in just now. */
size_t heap_least_run(unsigned kind);

/* From `least` to `most` pages in a row, preferring resident ones. */
TakenPages heap_take_some(size_t least, size_t most);

/* Pages for a large object. With `avoid_blacklisted`, it tries to avoid those that stray words
   point to. */
TakenPages heap_take_large(size_t count, size_t alignment, bool avoid_blacklisted);

/* The pages at `start`, if they are free. */
TakenPages heap_take_at(char *start, size_t count);

/* Takes back pages whose cells are all free, whether or not they are in blocks. */
void heap_give(char *start, size_t count);

/* Brings `size` up to date after pages have gone back, and tells the client. */
void heap_update_size(void);

/* The most bytes that may be in use, or SIZE_MAX. The first is by the user's word, and allocation
   fails beyond it. The second is what the process's control group leaves room for. */
size_t heap_limit(void);
size_t heap_capacity(void);

/* About how much of the heap and its tables is resident. */
size_t heap_footprint(void);

/* Lets the heap grow by `size` bytes before the next collection, if its limit allows. */
bool heap_promise(size_t size);

/* The list of blocks with free cells that threads draw on. */
void heap_list(PageRef home);
uint32_t heap_unlist(unsigned kind, unsigned size_class, size_t wanted_bytes);
void heap_forget_lists(void);
