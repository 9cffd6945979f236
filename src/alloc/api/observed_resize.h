/* Keeping the samples right through a realloc, for a block outside the first-class heaps. */
#pragma once

#include "alloc/api/observed.h"

/* Once the block is freed, another thread may get its address. So meanwhile its sample, which the
   record must still show, stands under the address of this. */
typedef struct ObservedResize {
  void *block;
  size_t usable, size, alignment;
  uint64_t weight;
  bool is_watched, has_sample;
  bool is_uncached; /* its new place is fit for a sample */
} ObservedResize;

/* In place of an alignment. */
enum { MAY_NOT_MOVE = 0 };

/* Between these the block is resized, with the third function for any new one. The second
   takes the result, or NULL, and returns where the block is now. */
void observed_resize_begin(ObservedResize *resize, void *block, const Found *found, size_t size,
                           size_t alignment);
void *observed_resize_end(ObservedResize *resize, void *resized);
void *observed_resize_take(ObservedResize *resize, Request request);
