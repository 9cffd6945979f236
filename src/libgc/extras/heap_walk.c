/* libgc's view of the heap as blocks, for tools that draw or measure it. Its blocks are Croft's
   pages. Callers hold the collector's lock. */
#include "gc/heap/heap.h"

#include <gc/gc_mark.h>

size_t GC_get_hblk_size(void) {
  return PAGE;
}

void GC_apply_to_all_blocks(GC_walk_hblk_fn visit, void *data) {
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    visit((struct GC_hblk_s *)home.start, data);
  }
}

unsigned GC_count_set_marks_in_hblk(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  Cell cell = range != NULL ? cell_in_range(range, address) : (Cell){0};
  return cell.start != NULL ? (unsigned)block_count(cell.home, heap.colour) : 0;
}

/* The stretch of one type that starts at `page`. Sets `end` to the page after it. */
static GC_heap_section_type section_at(const Range *range, size_t page, size_t *end) {
  Run rest = {page, range_end_page(range)};
  if (run_set_has(&heap.pages.idle, page)) {
    *end = run_set_next(&heap.pages.idle, rest, false);
    return GC_HEAP_SECTION_TYPE_FREE;
  }
  if (run_set_has(&heap.pages.free, page)) {
    rest.end = run_set_next(&heap.pages.free, rest, false);
    *end = run_set_next(&heap.pages.idle, rest, true);
    return GC_HEAP_SECTION_TYPE_UNMAPPED;
  }
  /* A thread may hold pages that it has yet to make into blocks. */
  Cell cell = cell_in_range(range, range_address(range, page));
  *end = page + (cell.start != NULL ? cell.home.block->pages : 1);
  return cell.start != NULL ? GC_HEAP_SECTION_TYPE_USED : GC_HEAP_SECTION_TYPE_FREE;
}

void GC_foreach_heap_section_inner(GC_heap_section_proc visit, void *data) {
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    const Range *range = &heap.pages.space.ranges[i];
    char *base = (char *)range->base;
    visit(base, base + range->size, GC_HEAP_SECTION_TYPE_WHOLE_SECT, data);
    for (size_t page = range->first_page, end; page < range_end_page(range); page = end) {
      GC_heap_section_type type = section_at(range, page, &end);
      visit(range_address(range, page), range_address(range, end), type, data);
    }
  }
}

typedef struct FreeWalk {
  GC_walk_free_blk_fn visit;
  void *data;
} FreeWalk;

static void visit_if_free(void *start, void *end, GC_heap_section_type type, void *context) {
  const FreeWalk *walk = context;
  if (type == GC_HEAP_SECTION_TYPE_FREE || type == GC_HEAP_SECTION_TYPE_UNMAPPED) {
    size_t pages = (size_t)((char *)end - (char *)start) / PAGE;
    walk->visit(start, (int)highest_bit(pages) + 1, walk->data);
  }
}

void GC_iterate_free_hblks(GC_walk_free_blk_fn visit, void *data) {
  GC_foreach_heap_section_inner(visit_if_free, &(FreeWalk){visit, data});
}

struct GC_hblk_s *GC_is_black_listed(struct GC_hblk_s *start, size_t size) {
  for (size_t pages = size / PAGE + (size % PAGE != 0); pages > 0; pages--) {
    char *page = (char *)start + (pages - 1) * PAGE;
    if (space_find(&heap.pages.space, page) != NULL && heap_is_blacklisted(heap_page(page).block)) {
      return (struct GC_hblk_s *)(page + PAGE);
    }
  }
  return NULL;
}
