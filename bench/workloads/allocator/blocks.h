/* Blocks that are used as a program would use them: untouched memory is never resident, and would
 * make every allocator look small. */
#pragma once

#include "workloads/child/child.h"

#include <stdlib.h>
#include <string.h>

/* The smallest page of any machine. */
enum { TOUCH_STRIDE = 4096 };

/* Writes to each page and to the last byte, and notes the size, which is at least 8. */
static inline void *block_stamp(void *block, size_t size) {
  char *bytes = required(block);
  for (size_t offset = TOUCH_STRIDE; offset < size; offset += TOUCH_STRIDE) {
    bytes[offset] = 1;
  }
  bytes[size - 1] = 1;
  *(size_t *)block = size;
  return block;
}

static inline void *block_new(size_t size) {
  return block_stamp(malloc(size), size);
}

/* Frees a stamped block, or NULL, and returns the size that it held. */
static inline size_t block_drop(void *block) {
  size_t size = block != NULL ? *(size_t *)block : 0;
  free(block);
  return size;
}

static inline void *block_filled(size_t size) {
  return memset(required(malloc(size)), 1, size);
}
