/* Making, measuring, walking and destroying first-class heaps. alloc.h allocates from them. */
#pragma once

#include "alloc/thread/heap_cache.h"

typedef bool BlockVisitor(void *block, size_t usable, void *context);

/* NULL and ENOMEM if there is no memory, or there are too many. */
Heap *heap_create(void);
void heap_destroy(Heap *heap);

/* The program is done with the heap, but not with its blocks. It goes some time after the last. */
void heap_abandon(Heap *heap);

/* Destroys those of the first `most` abandoned heaps that have emptied. */
void heap_sweep(size_t most);

size_t heap_used(const Heap *heap);
void heap_set_limit(Heap *heap, size_t limit);
bool heap_walk(Heap *heap, BlockVisitor *visit, void *context);
