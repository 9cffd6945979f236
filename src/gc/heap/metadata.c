#include "gc/heap/metadata.h"

#include "gc/heap/heap.h"
#include "os/memory.h"

#include <string.h>

static bool is_in_heap(const void *start) {
  return space_find(&heap.pages.space, start) != NULL;
}

/* Any fewer pages that are in no block could be protected as a gap. */
static size_t pages_in_heap(size_t size) {
  return max_size(align_up(size, PAGE) / PAGE, UNPROTECTED_GAP);
}

void *metadata_map(size_t size) {
  ASSERT(heap_is_locked());
  void *start = os_map(size);
  if (start != NULL || heap.mapped == 0) {
    return start;
  }
  start = heap_take_large(pages_in_heap(size), PAGE, false).start;
  return start != NULL ? memset(start, 0, size) : NULL;
}

void metadata_unmap(void *start, size_t size) {
  if (is_in_heap(start)) {
    heap_give(start, pages_in_heap(size));
  } else if (start != NULL) {
    os_unmap(start, size);
  }
}

static bool move(Array *array, size_t bytes) {
  bytes = align_up(bytes, LARGEST_PAGE);
  void *items = metadata_map(bytes);
  if (items == NULL) {
    return false;
  }
  if (array->items != NULL) {
    memcpy(items, array->items, min_size(bytes, array->bytes));
  }
  metadata_unmap(array->items, array->bytes);
  array->items = items;
  array->bytes = bytes;
  return true;
}

bool metadata_reserve(Array *array, size_t bytes) {
  return bytes <= array->bytes || (!is_in_heap(array->items) && array_reserve(array, bytes)) ||
         move(array, max_size(bytes, 2 * array->bytes));
}

void metadata_trim(Array *array, size_t bytes) {
  if (!is_in_heap(array->items)) {
    array_trim(array, bytes);
  } else if (array->bytes > 4 * max_size(bytes, LARGEST_PAGE)) {
    move(array, max_size(2 * bytes, LARGEST_PAGE));
  }
}
