#include "gc/heap/verify.h"

#include "os/options.h"

#include <string.h>

static void require(bool condition, PageRef home, const char *what) {
  if (!condition) {
    settings_abort("the heap is corrupt: the block at %p %s", home.start, what);
  }
}

static void verify_states(PageRef home) {
  const Block *block = home.block;
  size_t size = block_cell_size(block);
  size_t step = size / GRANULE;
  size_t end = block_cells(block) * step;
  unsigned young = kind_young_state(&kinds.all[block->kind], size);
  size_t next = 0;
  for (size_t at = 0; at < (block_is_large(block) ? 1 : block->pages) * PAGE_GRANULES; at++) {
    unsigned state = home.states[at];
    if (at != next || at == end) {
      require(state == STATE_FREE, home, "has a state where no cell starts");
      continue;
    }
    next += step;
    require(state == STATE_FREE || state == STATE_WITHHELD ||
                (state_is_allocated(state) && (state | COLOUR_YOUNG) == young),
            home, "has a cell of the wrong shape");
  }
}

static void verify_block(PageRef home) {
  const Block *block = home.block;
  require(kinds_exists(block->kind), home, "is of no known kind");
  require(block_is_large(block) || block->pages == classes.all[block->size_class].pages, home,
          "has the wrong length");
  for (size_t page = 1; page < block->pages; page++) {
    require(block[page].size_class == CLASS_TAIL && block[page].pages == page, home,
            "has a page that does not lead back to it");
  }
  require(!run_set_has(&heap.pages.free, space_page(&heap.pages.space, home.start)), home,
          "is on a free page");
  verify_states(home);
}

static void verify_list(unsigned kind, unsigned size_class) {
  for (uint32_t link = heap.partial[kind][size_class].first; link != 0;) {
    PageRef home = heap_page_of_link(link);
    require(home.block->kind == kind && home.block->size_class == size_class &&
                home.block->owner == OWNER_LIST,
            home, "is on the wrong list");
    link = home.block->next;
  }
}

void verify_heap(void) {
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    verify_block(home);
  }
  for (unsigned kind = 0; kind < MAX_KINDS; kind++) {
    for (unsigned size_class = 1; kinds_exists(kind) && size_class < CLASS_COUNT; size_class++) {
      verify_list(kind, size_class);
    }
  }
}

/* A bit for each granule. */
static uint8_t *exemption_byte(const void *address, uint8_t *bit) {
  const Range *range = space_find(&heap.pages.space, address);
  size_t granule = ((uintptr_t)address - range->base) / GRANULE;
  *bit = (uint8_t)(1 << granule % 8);
  return (uint8_t *)range->table[TABLE_EXEMPT] + granule / 8;
}

void verify_exempt(Span span) {
  for (char *at = span.start; options.gc_check && at < span.end; at += GRANULE) {
    uint8_t bit = 0;
    uint8_t *byte = exemption_byte(at, &bit);
    __atomic_fetch_or(byte, bit, __ATOMIC_RELAXED);
  }
}

bool verify_is_exempt(const void *address) {
  uint8_t bit = 0;
  const uint8_t *byte = exemption_byte(address, &bit);
  return (load_relaxed(byte) & bit) != 0;
}

void verify_forget_exemptions(void) {
  for (size_t i = 0; options.gc_check && i < heap.pages.space.count; i++) {
    const Range *range = &heap.pages.space.ranges[i];
    memset(range->table[TABLE_EXEMPT], 0, range->size / GRANULE / 8);
  }
}

void verify_missed(const uintptr_t *source, Cell target) {
  if (!verify_is_exempt((void *)*source)) {
    settings_abort("gc_check: collection %lu missed the object at %p, which the word at %p keeps",
                   GC_gc_no + 1, target.start, source);
  }
}
