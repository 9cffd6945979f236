/* mimalloc's heaps, as its calls name them. */
#pragma once

#include "libc/peers/common.h"

/* A croft_heap's address plus one. Any even value stands for the default heap: the real library may
   be loaded too, and call these functions with a heap of its own. Version 3's handle for one
   thread's part of a heap is the same thing. */
typedef const char *HeapHandle;

static inline croft_heap *heap_behind(HeapHandle handle) {
  return (uintptr_t)handle % 2 != 0 ? (croft_heap *)(handle - 1) : NULL;
}

/* Where this thread's calls allocate if they name no heap. */
extern HIDDEN _Thread_local croft_heap *mimalloc_thread_heap;

/* Set, atomically, when the first is made. */
extern HIDDEN bool mimalloc_has_heaps;

/* The heap of a block that may be shifted. */
croft_heap *mimalloc_heap_of(const void *block);
