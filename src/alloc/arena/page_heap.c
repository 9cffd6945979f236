#include "alloc/arena/page_heap.h"

#include "os/memory.h"

PageHeap page_heaps[PAGE_HEAPS_MAX];
size_t page_heap_count;
bool page_heap_is_over_quota;

static size_t system_page(void) {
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

static size_t length(Extent extent) {
  return excess_of(extent.end, extent.start);
}

size_t extent_idle_bytes(Extent extent) {
  return length(inner(extent, system_page()));
}

static uint8_t tag(const PageHeap *heap) {
  return (uint8_t)(heap - page_heaps + 1);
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
static void insert(PageHeap *heap, Extent extent) {
  PageId first = (PageId)(extent.start / PAGE);
  Page *page = page_at(first);
  mark(page, extent, tag(heap));
  mark(page + ((extent.end - 1) / PAGE - first), extent, tag(heap));
  if (length(extent) >= PAGE) {
    size_t idle = extent_idle_bytes(extent);
    size_t list = list_for(length(extent));
    PageId *head = &heap->lists[idle != 0][list];
    page->next = *head;
    if (*head != 0) {
      page_at(*head)->previous = first;
    }
    *head = first; /* The newest is the likeliest to be in the processor's cache. */
    heap->filled[idle != 0][list / 64] |= (uint64_t)1 << list % 64;
    counter_add(&heap->idle, idle);
  }
}

static void detach(PageHeap *heap, Extent extent) {
  PageId first = (PageId)(extent.start / PAGE);
  Page *page = page_at(first);
  ASSERT(page->free_in == tag(heap) && page->free_start == extent.start);
  store_relaxed(&page->free_in, 0);
  store_relaxed(&page[(extent.end - 1) / PAGE - first].free_in, 0);
  if (length(extent) >= PAGE) {
    size_t idle = extent_idle_bytes(extent);
    size_t list = list_for(length(extent));
    PageId *head = &heap->lists[idle != 0][list];
    if (*head == first) {
      *head = page->next;
      heap->filled[idle != 0][list / 64] &= ~((uint64_t)(page->next == 0) << list % 64);
    } else {
      page_at(page->previous)->next = page->next;
      if (page->next != 0) {
        page_at(page->next)->previous = page->previous;
      }
    }
    counter_add(&heap->idle, -idle);
  }
}

ALWAYS_INLINE void cut(PageHeap *heap, Extent free, Extent part) {
  detach(heap, free);
  if (free.start < part.start) {
    insert(heap, (Extent){free.start, part.start});
  }
  if (part.end < free.end) {
    insert(heap, (Extent){part.end, free.end});
  }
  retention_note(&heap->retention, heap->idle);
}

Position page_heap_take_at(PageHeap *heap, Extent free, Position start, size_t size) {
  ASSERT(lock_is_held(&heap->lock) && free.start <= start);
  if (start + size > free.end) {
    return 0;
  }
  cut(heap, free, (Extent){start, start + size});
  return start;
}

/* Only the first extent of each list is tried, so the search is bounded. */
Position page_heap_take(PageHeap *heap, size_t size, size_t alignment) {
  ASSERT(size >= PAGE && size % EXTENT_UNIT == 0 && alignment <= HUGE_PAGE);
  size_t lowest = list_for(size);
  uint64_t wanted = UINT64_MAX << lowest % 64;
  for (size_t word = lowest / 64; word < FIT_WORDS; word++, wanted = UINT64_MAX) {
    uint64_t lists = (heap->filled[0][word] | heap->filled[1][word]) & wanted;
    for (; lists != 0; lists &= lists - 1) {
      for (size_t has_page = 0; has_page < 2; has_page++) {
        PageId first = heap->lists[has_page][word * 64 + lowest_bit(lists)];
        Extent free = first != 0 ? extent_at(page_at(first)) : (Extent){0};
        Position start = page_heap_take_at(heap, free, align_up(free.start, alignment), size);
        if (start != 0) {
          return start;
        }
      }
    }
  }
  return 0;
}

/* The heap's free extent in the page of this position, which may lie just outside `range`. */
ALWAYS_INLINE Extent neighbour(const PageHeap *heap, const Range *range, Position position) {
  size_t index = position / PAGE - range->first_page;
  if (index >= load_acquire(&range->size) / PAGE) {
    return (Extent){0};
  }
  const Page *page = (const Page *)range->table[TABLE_PAGES] + index;
  return load_relaxed(&page->free_in) == tag(heap) ? extent_at(page) : (Extent){0};
}

Extent page_heap_free_at(const PageHeap *heap, Position start) {
  Extent free = neighbour(heap, space_range_of_page(&page_source.space, (start - 1) / PAGE), start);
  return free.start == start ? free : (Extent){start, start};
}

Extent page_heap_give(PageHeap *heap, Extent extent) {
  ASSERT(lock_is_held(&heap->lock) && extent.start < extent.end);
  const Range *range = space_range_of_page(&page_source.space, extent.start / PAGE);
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
  retention_note(&heap->retention, heap->idle);
  if (unlikely(heap->idle > load_relaxed(&heap->quota))) {
    store_relaxed(&page_heap_is_over_quota, true);
  }
  return extent;
}

Extent page_heap_largest(const PageHeap *heap) {
  for (size_t word = FIT_WORDS; word-- > 0;) {
    if (heap->filled[1][word] != 0) {
      return extent_at(page_at(heap->lists[1][word * 64 + highest_bit(heap->filled[1][word])]));
    }
  }
  return (Extent){0};
}

Run page_heap_take_idle(PageHeap *heap, size_t least, size_t most) {
  ASSERT(lock_is_held(&heap->lock) && least != 0 && least <= most);
  Extent free = page_heap_largest(heap);
  /* Whole huge pages go first: they are not split by going, and come back eight times as fast. */
  size_t unit =
      most >= HUGE_PAGE && length(inner(free, HUGE_PAGE)) >= least ? HUGE_PAGE : system_page();
  Extent part = inner(free, unit);
  if (length(part) < least) {
    return (Run){0};
  }
  part.start = part.end - align_up(min_size(most, length(part)), unit);
  cut(heap, free, part);
  return (Run){part.start / PAGE, part.end / PAGE};
}
