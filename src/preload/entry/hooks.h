/* What a preloaded library defines to take over a program's allocation.
 *
 * The entry points in this folder check their arguments, fold some sixty names into these six
 * calls, and do nothing else. A hook that fails returns NULL with errno set to ENOMEM. */
#pragma once

#include "os/base.h"

/* The function that the program called for a block. Those of other allocators count as malloc. */
typedef enum Routine {
  ROUTINE_MALLOC,
  ROUTINE_NEW,
  ROUTINE_NEW_ARRAY,
  ROUTINE_CALLOC,
  ROUTINE_REALLOC,
  ROUTINE_MEMALIGN,
  ROUTINE_ALIGNED_ALLOC,
  ROUTINE_POSIX_MEMALIGN,
  ROUTINE_VALLOC,
  ROUTINE_PVALLOC,
  ROUTINE_COUNT
} Routine;

/* How a block must be given back. */
typedef enum Family {
  FAMILY_MALLOC = ROUTINE_MALLOC,
  FAMILY_NEW = ROUTINE_NEW,
  FAMILY_NEW_ARRAY = ROUTINE_NEW_ARRAY
} Family;

static inline Family family_of(Routine routine) {
  return routine <= ROUTINE_NEW_ARRAY ? (Family)routine : FAMILY_MALLOC;
}

void *hook_allocate(size_t size, Routine routine);
void *hook_allocate_zeroed(size_t size);
/* `alignment` is a power of two. */
void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine);
/* `block` is not NULL and `size` is not zero. */
void *hook_resize(void *block, size_t size);
/* In both, `block` is not NULL. */
void hook_release(void *block, Family family);
size_t hook_usable_size(void *block);
