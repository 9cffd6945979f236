#include "alloc/arena/page_heap.h"

ALWAYS_INLINE size_t system_page(void) {
  static size_t known; /* anyone, atomically */
  size_t size = load_relaxed(&known);
  if (unlikely(size == 0)) {
    size = os_page_size();
    store_relaxed(&known, size);
  }
  return size;
}

static Extent inner(Extent extent, size_t unit) {
  return (Extent){align_up(extent.start, unit), align_down(extent.end, unit)};
}

size_t extent_idle_bytes(Extent extent) {
  return extent_length(inner(extent, system_page()));
}

static size_t list_for(size_t size) {
  unsigned order = highest_bit(size);
  return min_size((order - PAGE_SHIFT) * 16 + (size >> (order - 4)) % 16, FIT_LISTS - 1);
}

static Extent extent_at(const Page *page) {
  return (Extent){page->free_start, page->free_end};
}

ALWAYS_INLINE void mark(Page *page, Extent extent, uint8_t free_in) {
  page->free_start = extent.start;
  page->free_end = extent.end;
  store_relaxed(&page->free_in, free_in);
}

/* An extent under a page can serve no request, so it is on no list until it merges. */
ALWAYS_INLINE void insert(PageHeap *heap, Extent extent) {
  PageId first = (PageId)(extent.start / PAGE);
  Page *page = page_at(first);
  mark(page, extent, heap->tag);
  mark(page + ((extent.end - 1) / PAGE - first), extent, heap->tag);
  if (extent_length(extent) >= PAGE) {
    size_t idle = extent_idle_bytes(extent);
    size_t list = list_for(extent_length(extent));
    PageId *head = &heap->lists[idle != 0][list];
    page->next = *head;
    if (*head != 0) {
      page_at(*head)->previous = first;
    }
    *head = first; /* The newest is the likeliest to be in the processor's cache. */
    uint64_t *filled = &heap->filled[idle != 0][list / 64];
    store_folded(filled, *filled | (uint64_t)1 << list % 64);
    counter_add(&heap->idle, idle);
  }
}

ALWAYS_INLINE void detach(PageHeap *heap, Extent extent) {
  PageId first = (PageId)(extent.start / PAGE);
  Page *page = page_at(first);
  ASSERT(page->free_in == heap->tag && page->free_start == extent.start);
  store_relaxed(&page->free_in, 0);
  store_relaxed(&page[(extent.end - 1) / PAGE - first].free_in, 0);
  if (extent_length(extent) >= PAGE) {
    size_t idle = extent_idle_bytes(extent);
    size_t list = list_for(extent_length(extent));
    PageId *head = &heap->lists[idle != 0][list];
    if (*head == first) {
      *head = page->next;
      uint64_t *filled = &heap->filled[idle != 0][list / 64];
      store_folded(filled, *filled & ~((uint64_t)(page->next == 0) << list % 64));
    } else {
      page_at(page->previous)->next = page->next;
      if (page->next != 0) {
        page_at(page->next)->previous = page->previous;
      }
    }
    counter_add(&heap->idle, -idle);
  }
}

void page_heap_cut(PageHeap *heap, Extent free, Extent part) {
  ASSERT(free.start <= part.start && part.start < part.end && part.end <= free.end);
  detach(heap, free);
  if (free.start < part.start) {
    insert(heap, (Extent){free.start, part.start});
  }
  if (part.end < free.end) {
    insert(heap, (Extent){part.end, free.end});
  }
}

/* Only the first extent of each list is tried, so the search is bounded. */
Extent page_heap_find(const PageHeap *heap, size_t size, size_t alignment) {
  ASSERT(size >= PAGE && size % EXTENT_UNIT == 0 && alignment <= HUGE_PAGE);
  size_t lowest = list_for(size);
  uint64_t wanted = UINT64_MAX << lowest % 64;
  for (size_t word = lowest / 64; word < FIT_WORDS; word++, wanted = UINT64_MAX) {
    uint64_t lists = (heap->filled[0][word] | heap->filled[1][word]) & wanted;
    for (; lists != 0; lists &= lists - 1) {
      for (size_t has_page = 0; has_page < 2; has_page++) {
        PageId first = heap->lists[has_page][word * 64 + lowest_bit(lists)];
        Extent free = first != 0 ? extent_at(page_at(first)) : (Extent){0};
        if (align_up(free.start, alignment) + size <= free.end) {
          return free;
        }
      }
    }
  }
  return (Extent){0};
}

/* The heap's free extent in the page of this position, which may lie just outside `range`. */
ALWAYS_INLINE Extent neighbour(const PageHeap *heap, const Range *range, Position position) {
  size_t index = position / PAGE - range->first_page;
  if (index >= load_acquire(&range->size) / PAGE) {
    return (Extent){0};
  }
  const Page *page = (const Page *)range->table[TABLE_PAGES] + index;
  return load_relaxed(&page->free_in) == heap->tag ? extent_at(page) : (Extent){0};
}

Extent page_heap_free_at(const PageHeap *heap, Position start) {
  Extent free = neighbour(heap, space_range_of_page(&alloc_pages.space, (start - 1) / PAGE), start);
  return free.start == start ? free : (Extent){start, start};
}

Extent page_heap_give(PageHeap *heap, Extent extent) {
  ASSERT(extent.start < extent.end);
  const Range *range = page_is_in_main_range(extent.start / PAGE)
                           ? alloc_pages.space.ranges
                           : range_of_page_slowly(extent.start / PAGE);
  Extent below = neighbour(heap, range, extent.start - 1);
  Extent above = neighbour(heap, range, extent.end);
  if (below.end == extent.start) {
    detach(heap, below);
    extent.start = below.start;
  }
  if (above.start == extent.end) {
    detach(heap, above);
    extent.end = above.end;
  }
  insert(heap, extent);
  return extent;
}

/* The last list of extents that hold a whole system page, or FIT_LISTS. */
static size_t largest_list(const PageHeap *heap) {
  for (size_t word = FIT_WORDS; word-- > 0;) {
    uint64_t lists = load_relaxed(&heap->filled[1][word]);
    if (lists != 0) {
      return word * 64 + highest_bit(lists);
    }
  }
  return FIT_LISTS;
}

bool page_heap_may_have(const PageHeap *heap, size_t least) {
  size_t list = largest_list(heap);
  return list != FIT_LISTS && list >= list_for(least);
}

Extent page_heap_largest(const PageHeap *heap) {
  size_t list = largest_list(heap);
  return list != FIT_LISTS ? extent_at(page_at(heap->lists[1][list])) : (Extent){0};
}

Run page_heap_take_idle(PageHeap *heap, size_t least, size_t unit) {
  Extent free = page_heap_largest(heap);
  Extent part = inner(free, unit);
  if (extent_length(part) < least) {
    return (Run){0};
  }
  page_heap_cut(heap, free, part);
  return (Run){part.start / PAGE, part.end / PAGE};
}
