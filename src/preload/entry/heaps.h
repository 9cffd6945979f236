/* Croft's first-class heaps on top of the hooks. Their blocks are ordinary ones, and a table on the
 * side says which heap each belongs to. Any function may free such a block, so all ask the table.
 */
#pragma once

#include "croft/croft.h"
#include "libc/peers/shifted.h"
#include "preload/entry/hooks.h"

/* Set when the first heap is made. */
extern HIDDEN bool heaps_exist;

croft_heap *heaps_create(void);
void heaps_destroy(croft_heap *heap);
void heaps_abandon(croft_heap *heap); /* its blocks become ordinary ones */
size_t heaps_used(const croft_heap *heap);
void heaps_set_limit(croft_heap *heap, size_t limit);
bool heaps_walk(croft_heap *heap, croft_visitor *visit, void *context);

/* The heap that the block is in, or NULL. */
croft_heap *heaps_find(const void *block);

/* Puts a new block into the heap and returns it, or frees it and fails. Either may be NULL. */
void *heaps_adopt(croft_heap *heap, void *block);

/* As the hooks, for a block that may be in a heap. */
void heaps_release(void *block, Family family);
void *heaps_resize(void *block, size_t size);

/* What the entry points call for a block that is not NULL, and may be of any kind. */

ALWAYS_INLINE void entry_release(void *block, Family family) {
  if (unlikely(shifted_base(block) != NULL)) {
    shifted_free(block);
  } else {
    (unlikely(load_relaxed(&heaps_exist)) ? heaps_release : hook_release)(block, family);
  }
}

ALWAYS_INLINE void *entry_resize(void *block, size_t size) {
  if (unlikely(shifted_base(block) != NULL)) {
    return shifted_resize(block, size);
  }
  return (unlikely(load_relaxed(&heaps_exist)) ? heaps_resize : hook_resize)(block, size);
}

ALWAYS_INLINE size_t entry_usable_size(const void *block) {
  return unlikely(shifted_base(block) != NULL) ? shifted_usable_size(block)
                                               : hook_usable_size((void *)block);
}
