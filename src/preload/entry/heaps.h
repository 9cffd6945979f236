/* Croft's first-class heaps on top of the hooks. Their blocks are ordinary ones, and a table on the
 * side says which heap each belongs to. Any function may free such a block, so all ask the table.
 */
#pragma once

#include "croft/croft.h"
#include "preload/entry/hooks.h"

/* Set when the first heap is made. */
extern HIDDEN bool heaps_exist;

croft_heap *heaps_create(void);
void heaps_destroy(croft_heap *heap);
size_t heaps_used(const croft_heap *heap);
void heaps_set_limit(croft_heap *heap, size_t limit);
bool heaps_walk(croft_heap *heap, croft_visitor *visit, void *context);

/* Puts a new block into the heap and returns it, or frees it and fails. Either may be NULL. */
void *heaps_adopt(croft_heap *heap, void *block);

/* As the hooks, for a block that may be in a heap. */
void heaps_release(void *block, Family family);
void *heaps_resize(void *block, size_t size);

ALWAYS_INLINE void entry_release(void *block, Family family) {
  unlikely(load_relaxed(&heaps_exist)) ? heaps_release(block, family) : hook_release(block, family);
}

ALWAYS_INLINE void *entry_resize(void *block, size_t size) {
  return unlikely(load_relaxed(&heaps_exist)) ? heaps_resize(block, size)
                                              : hook_resize(block, size);
}
