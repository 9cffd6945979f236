/* First-class heaps: private arenas whose blocks never enter a thread's cache, so that a heap can
   be limited, walked and destroyed at once. */
#pragma once

#include "alloc/locate.h"
#include "alloc/walk.h"

typedef struct croft_heap Heap;

/* Guards the making and destroying of heaps. It is the outermost lock; the heaps' come next. */
extern HIDDEN Lock heaps_lock;

Heap *heap_create(void);
void heap_destroy(Heap *heap);

void *heap_allocate(Heap *heap, size_t request, size_t alignment, bool zeroed);
void *heap_realloc(void *block, Located located, size_t request);
void heap_free(void *block, Located located);

/* Both count the usable bytes of live blocks. A limit of zero is none. */
void heap_set_limit(Heap *heap, size_t limit);
size_t heap_used(const Heap *heap);

/* Visits each live block until the visitor returns false. */
bool heap_walk(Heap *heap, BlockVisitor *visit, void *context);

/* With the lock held: one more than the highest id that a heap has had. */
size_t heaps_end_id(void);
