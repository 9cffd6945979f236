/* The allocator that the program would have used, for hooks that only watch. */
#pragma once

#include "os/base.h"

typedef struct NextAllocator {
  void *(*malloc)(size_t size);
  void *(*calloc)(size_t count, size_t size);
  void *(*realloc)(void *block, size_t size);
  void *(*memalign)(size_t alignment, size_t size);
  void (*free)(void *block);
  size_t (*usable_size)(void *block);
} NextAllocator;

/* Callable at any time: each member starts as a function that looks up the real ones. */
extern HIDDEN NextAllocator next_allocator;
