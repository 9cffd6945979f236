/* What a preloaded library defines to take over a program's allocation.
 *
 * The entry points in this folder check their arguments, fold some thirty names into these six
 * calls, and do nothing else. A hook that fails returns NULL with errno set to ENOMEM. */
#pragma once

#include "os/base.h"

/* How a block was asked for, and so how it must be given back. */
typedef enum Family { FAMILY_MALLOC, FAMILY_NEW, FAMILY_NEW_ARRAY } Family;

void *hook_allocate(size_t size, Family family);
void *hook_allocate_zeroed(size_t size);
/* `alignment` is a power of two. */
void *hook_allocate_aligned(size_t size, size_t alignment, Family family);
/* `block` is not NULL and `size` is not zero. */
void *hook_resize(void *block, size_t size);
/* In both, `block` is not NULL. */
void hook_release(void *block, Family family);
size_t hook_usable_size(void *block);
