/* After Mike Haertel's GNU malloc: no headers, a table that describes each page, pages cut into
 * powers of two for small blocks, and next fit over runs of pages for the rest. */
#include "classic/design.h"

#include <string.h>

enum {
  SMALLEST_SHIFT = 3,
  PAGE_SHIFT = 12,
  FIRST_TABLE_ENTRIES = 1024,
  PAGES_WORTH_RETURNING = 8, /* a shorter run at the break is kept */
};

/* Pages are numbered from 1. Entry 0 is an empty run at the head of the ring of free runs. */
typedef uint32_t PageNumber;

typedef struct HeapInfo {
  union {
    struct {
      uint32_t shift : 4;  /* the slots' size; 0 for a run */
      uint32_t pages : 28; /* a run's length */
    };
    struct {
      uint32_t : 4;
      uint32_t spare : 12;       /* free slots */
      uint32_t first_spare : 16; /* the offset of one, which holds the offset of the next */
    };
  };
  PageNumber next, previous; /* free runs by address, or one size's pages that have a free slot */
} HeapInfo;
_Static_assert(sizeof(HeapInfo) == 12, "the published figures include a table of 12-byte entries");

typedef struct Gnu {
  ClassicHeap heap;
  Address base; /* of page 1 */
  Address table;
  uint32_t table_entries;
  PageNumber rover;
  PageNumber slotted[PAGE_SHIFT]; /* the top of each size's stack */
} Gnu;

static HeapInfo *entry(Gnu *gnu, PageNumber page) {
  return (HeapInfo *)word_at(&gnu->heap, gnu->table) + page;
}

static PageNumber page_of(Gnu *gnu, Address address) {
  return (address - gnu->base) / PAGE + 1;
}

static Address start_of(Gnu *gnu, PageNumber page) {
  return gnu->base + (page - 1) * PAGE;
}

static uint32_t pages_for(uint32_t bytes) {
  return round_up(bytes, PAGE) / PAGE;
}

static void describe_run(Gnu *gnu, PageNumber run, uint32_t pages) {
  entry(gnu, run)->shift = 0;
  entry(gnu, run)->pages = pages % (1 << 28);
}

static uint32_t table_pages(uint32_t entries) {
  return pages_for(entries * (uint32_t)sizeof(HeapInfo));
}

static bool touches_break(Gnu *gnu, PageNumber run) {
  return run != 0 && start_of(gnu, run + entry(gnu, run)->pages) == gnu->heap.current_break;
}

static void ring_insert(Gnu *gnu, PageNumber before, PageNumber run, uint32_t pages) {
  PageNumber after = entry(gnu, before)->next;
  *entry(gnu, run) = (HeapInfo){.next = after, .previous = before};
  describe_run(gnu, run, pages);
  entry(gnu, before)->next = entry(gnu, after)->previous = run;
}

static void ring_remove(Gnu *gnu, PageNumber run) {
  HeapInfo *removed = entry(gnu, run);
  entry(gnu, removed->previous)->next = removed->next;
  entry(gnu, removed->next)->previous = removed->previous;
}

/* The last free run below a page. The search starts at the rover, which is usually near. */
static PageNumber run_below(Gnu *gnu, PageNumber page) {
  PageNumber run = gnu->rover;
  while (run > page) {
    run = entry(gnu, run)->previous;
  }
  while (entry(gnu, run)->next != 0 && entry(gnu, run)->next < page) {
    run = entry(gnu, run)->next;
  }
  return run;
}

static void release_pages(Gnu *gnu, PageNumber first, uint32_t pages) {
  PageNumber run = run_below(gnu, first);
  if (run + entry(gnu, run)->pages == first) {
    describe_run(gnu, run, entry(gnu, run)->pages + pages);
  } else {
    ring_insert(gnu, run, first, pages);
    run = first;
  }
  HeapInfo *merged = entry(gnu, run);
  if (run + merged->pages == merged->next) {
    describe_run(gnu, run, (uint32_t)(merged->pages + entry(gnu, merged->next)->pages));
    ring_remove(gnu, merged->next);
  }
  gnu->rover = run;
  if (merged->pages >= PAGES_WORTH_RETURNING && touches_break(gnu, run)) {
    gnu->rover = merged->previous;
    ring_remove(gnu, run);
    gnu->heap.current_break = start_of(gnu, run);
  }
}

static bool start(Gnu *gnu) {
  ClassicHeap *heap = &gnu->heap;
  Address base = round_up(heap->current_break, PAGE);
  if (!break_raise(heap, base - heap->current_break + table_pages(FIRST_TABLE_ENTRIES) * PAGE)) {
    return false;
  }
  gnu->base = gnu->table = base;
  gnu->table_entries = FIRST_TABLE_ENTRIES;
  return true;
}

static void move_table(Gnu *gnu, Address table, uint32_t entries) {
  Address old_table = gnu->table;
  uint32_t old_entries = gnu->table_entries;
  memcpy(word_at(&gnu->heap, table), entry(gnu, 0), old_entries * sizeof(HeapInfo));
  gnu->table = table;
  gnu->table_entries = entries;
  release_pages(gnu, page_of(gnu, old_table), table_pages(old_entries));
}

/* Takes pages at the break, with a free run that touches it. A larger table goes above them. */
static PageNumber grow(Gnu *gnu, uint32_t pages) {
  PageNumber top = page_of(gnu, gnu->heap.current_break);
  PageNumber last = entry(gnu, 0)->previous;
  PageNumber first = touches_break(gnu, last) ? last : top;
  uint32_t entries = gnu->table_entries;
  uint32_t for_table = 0;
  while (first + pages + for_table > entries) {
    entries *= 2;
    for_table = table_pages(entries);
  }
  if (!break_raise(&gnu->heap, (first + pages + for_table - top) * PAGE)) {
    return 0;
  }
  if (first != top) {
    ring_remove(gnu, first);
    gnu->rover = 0;
  }
  if (for_table != 0) {
    move_table(gnu, start_of(gnu, first + pages), entries);
  }
  return first;
}

static PageNumber take_pages(Gnu *gnu, uint32_t pages) {
  PageNumber run = gnu->rover;
  while (entry(gnu, run)->pages < pages) {
    run = entry(gnu, run)->next;
    if (run == gnu->rover) {
      return grow(gnu, pages);
    }
  }
  if (entry(gnu, run)->pages > pages) {
    ring_insert(gnu, run, run + pages, entry(gnu, run)->pages - pages);
  }
  gnu->rover = entry(gnu, run)->next;
  ring_remove(gnu, run);
  return run;
}

static void stack_push(Gnu *gnu, PageNumber page) {
  PageNumber *top = &gnu->slotted[entry(gnu, page)->shift];
  entry(gnu, page)->next = *top;
  entry(gnu, page)->previous = 0;
  if (*top != 0) {
    entry(gnu, *top)->previous = page;
  }
  *top = page;
}

static void stack_remove(Gnu *gnu, PageNumber page) {
  HeapInfo *removed = entry(gnu, page);
  if (removed->previous != 0) {
    entry(gnu, removed->previous)->next = removed->next;
  } else {
    gnu->slotted[removed->shift] = removed->next;
  }
  if (removed->next != 0) {
    entry(gnu, removed->next)->previous = removed->previous;
  }
}

static void add_slot(Gnu *gnu, PageNumber page, Address slot) {
  HeapInfo *slots = entry(gnu, page);
  *word_at(&gnu->heap, slot) = slots->first_spare;
  slots->first_spare = slot % PAGE;
  if (slots->spare++ == 0) {
    stack_push(gnu, page);
  }
}

static Address take_slot(Gnu *gnu, uint32_t shift) {
  PageNumber page = gnu->slotted[shift];
  if (page == 0) {
    page = take_pages(gnu, 1);
    if (page == 0) {
      return 0;
    }
    *entry(gnu, page) = (HeapInfo){.shift = shift % 16};
    for (uint32_t index = PAGE >> shift; index-- > 0;) {
      add_slot(gnu, page, start_of(gnu, page) + (index << shift));
    }
  }
  HeapInfo *slots = entry(gnu, page);
  Address slot = start_of(gnu, page) + slots->first_spare;
  slots->first_spare = *word_at(&gnu->heap, slot) % PAGE;
  if (--slots->spare == 0) {
    stack_remove(gnu, page);
  }
  return slot;
}

/* 0 for a size that gets whole pages. */
static uint32_t shift_for(uint32_t size) {
  for (uint32_t shift = SMALLEST_SHIFT; shift < PAGE_SHIFT; shift++) {
    if (size <= UINT32_C(1) << shift) {
      return shift;
    }
  }
  return 0;
}

static Address allocate(ClassicHeap *heap, uint32_t size) {
  Gnu *gnu = (Gnu *)heap;
  if (gnu->table == 0 && !start(gnu)) {
    return 0;
  }
  if (shift_for(size) != 0) {
    return take_slot(gnu, shift_for(size));
  }
  PageNumber run = take_pages(gnu, pages_for(size));
  if (run == 0) {
    return 0;
  }
  describe_run(gnu, run, pages_for(size));
  return start_of(gnu, run);
}

static void release(ClassicHeap *heap, Address block) {
  Gnu *gnu = (Gnu *)heap;
  PageNumber page = page_of(gnu, block);
  HeapInfo *described = entry(gnu, page);
  if (described->shift == 0) {
    release_pages(gnu, page, described->pages);
    return;
  }
  add_slot(gnu, page, block);
  if (described->spare == PAGE >> described->shift) {
    stack_remove(gnu, page);
    release_pages(gnu, page, 1);
  }
}

static uint32_t capacity(ClassicHeap *heap, Address block) {
  Gnu *gnu = (Gnu *)heap;
  HeapInfo *described = entry(gnu, page_of(gnu, block));
  return described->shift != 0 ? UINT32_C(1) << described->shift : described->pages * PAGE;
}

static bool resize_in_place(ClassicHeap *heap, Address block, uint32_t size) {
  Gnu *gnu = (Gnu *)heap;
  PageNumber page = page_of(gnu, block);
  HeapInfo old = *entry(gnu, page);
  if (old.shift != 0 || shift_for(size) != 0) {
    return old.shift == shift_for(size);
  }
  uint32_t pages = pages_for(size);
  if (pages < old.pages) {
    describe_run(gnu, page, pages);
    release_pages(gnu, page + pages, old.pages - pages);
  }
  return pages <= old.pages;
}

const Design gnu_design = {"gnu", sizeof(Gnu), allocate, release, capacity, resize_in_place};
