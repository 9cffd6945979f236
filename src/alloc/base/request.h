/* What a caller asks for, as it travels down the slow path. */
#pragma once

#include "os/base.h"

/* It is two words, and so stays in registers. A copy on the stack would be read back in wider
   pieces than it was written in, which waits for all of the program's pending stores. */
typedef struct Request {
  size_t size;
  size_t alignment_shift : 6;
  size_t zeroed : 1;
  size_t may_grow : 1;  /* the heap may take fresh pages for it */
  size_t is_first : 1;  /* its thread has had next to none of this size lately */
  size_t replaces : 55; /* the size of the block that realloc will free after this, or zero */
} Request;

/* `alignment` is a power of two. */
ALWAYS_INLINE Request request_of(size_t size, size_t alignment, bool zeroed) {
  return (Request){size, lowest_bit(alignment) % 64, zeroed, false, false, 0};
}

ALWAYS_INLINE size_t request_alignment(Request request) {
  return (size_t)1 << request.alignment_shift;
}
