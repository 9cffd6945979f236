/* A growing array in a mapping of its own, for code that must not call malloc.
   All zero bytes make an empty one. */
#pragma once

#include "os/base.h"

typedef struct Array {
  void *items; /* moves when the array grows */
  size_t count;
  size_t bytes; /* mapped */
} Array;

/* Makes the mapping at least `bytes` long. On failure the array is as it was. */
bool array_reserve(Array *array, size_t bytes);

/* Unmaps most of the room beyond `bytes`, if that is most of the mapping. */
void array_trim(Array *array, size_t bytes);

void array_free(Array *array);

/* Room for one more item, with stale contents, or NULL. */
static inline void *array_push(Array *array, size_t item_size) {
  size_t end = (array->count + 1) * item_size;
  if (unlikely(end > array->bytes) && !array_reserve(array, end)) {
    return NULL;
  }
  array->count++;
  return (char *)array->items + end - item_size;
}
