#include "os/array.h"

#include "os/memory.h"

static bool resize(Array *array, size_t bytes) {
  bytes = align_up(bytes, os_page_size());
  void *items =
      array->items != NULL ? os_remap(array->items, array->bytes, bytes, true) : os_map(bytes);
  if (items == NULL) {
    return false;
  }
  array->items = items;
  array->bytes = bytes;
  return true;
}

bool array_reserve(Array *array, size_t bytes) {
  return bytes <= array->bytes || resize(array, max_size(bytes, 2 * array->bytes));
}

void array_trim(Array *array, size_t bytes) {
  size_t ample = max_size(2 * bytes, LARGEST_PAGE);
  if (array->bytes > 2 * ample) {
    resize(array, ample);
  }
}

void array_free(Array *array) {
  if (array->items != NULL) {
    os_unmap(array->items, array->bytes);
  }
  *array = (Array){0};
}
