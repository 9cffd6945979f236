/* Blocks of which not the start is aligned, but a place at some offset, as mimalloc offers. Each
   lies inside an ordinary block, behind a header. A backend asks here about a pointer that it would
   otherwise refuse, so that `free` takes these too. */
#pragma once

#include "libc/peers/backend.h"

/* Set, atomically, when the first is made. */
extern HIDDEN bool shifted_exist;

/* `offset` is not a multiple of `alignment`. Fails with EINVAL if it is one of 4096. */
void *shifted_allocate(croft_heap *heap, size_t size, size_t alignment, size_t offset, bool zeroed);

void *shifted_find_base(const void *pointer);

/* The ordinary block around a shifted one, and NULL for an ordinary one. */
static inline void *shifted_base(const void *pointer) {
  return unlikely(load_relaxed(&shifted_exist)) ? shifted_find_base(pointer) : NULL;
}

/* These take only a shifted block. The last gives an ordinary one. */
void shifted_free(void *block);
size_t shifted_usable_size(const void *block);
void *shifted_resize(void *block, size_t size);

/* Call it before destroying a heap, so that no header outlives its block. */
void shifted_forget(croft_heap *heap);
