/* realloc: in place where there is room, by mremap for a mapping, and otherwise by copying. */
#pragma once

#include "alloc/thread/heap_cache.h"

/* A size of zero keeps a smallest block. A failure returns NULL and sets errno to ENOMEM. */
void *alloc_realloc(void *block, size_t size);

/* The same for a block that is not NULL, and must end up aligned to a power of two. It moves to
   `heap`, unless that is NULL. */
void *alloc_realloc_aligned(Heap *heap, void *block, size_t size, size_t alignment);

/* Tries to give a block `most` bytes, or else `least`, where it is. Returns its usable size. */
size_t alloc_resize_in_place(void *block, size_t least, size_t most);
