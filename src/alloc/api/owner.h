/* Whose a block is. */
#pragma once

#include "alloc/api/heap.h"

/* Whether the pointer leads into pages that hold Croft's blocks. Any pointer will do. */
bool heap_owns(const void *pointer);

/* The first-class heap of a live block, or NULL. */
Heap *heap_of(const void *block);
