/* Blocks over a page, each an extent of its arena's page heap. Call these with no lock held. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/request.h"

/* NULL if there is no memory. */
void *extent_take(Arena *arena, Request request);

/* Returns each block to its page heap. */
void extent_give(void **blocks, size_t count);

/* Gives a shared arena's block a new size over a page, if it can stay where it is. */
bool extent_resize(void *block, size_t size);
