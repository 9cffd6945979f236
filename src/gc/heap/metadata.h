/* Memory for the collector's own records. It is mapped apart from the heap, so that it goes back to
   the system at once. When the kernel refuses, as it does once the heap has filled a limit on
   address space, it comes from the heap's free pages. Everything here needs the heap lock. */
#pragma once

#include "os/array.h"

/* Zeroed memory, or NULL. */
void *metadata_map(size_t size);
void metadata_unmap(void *start, size_t size);

/* As in os/array.h, whose calls must not be used on the same array. */
bool metadata_reserve(Array *array, size_t bytes);
void metadata_trim(Array *array, size_t bytes);

static inline void *metadata_push(Array *array, size_t item_size) {
  size_t end = (array->count + 1) * item_size;
  return likely(end <= array->bytes) || metadata_reserve(array, end) ? array_push(array, item_size)
                                                                     : NULL;
}
