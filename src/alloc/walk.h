/* Goes through an arena's blocks, checking every structure on the way. */
#pragma once

#include "alloc/arena.h"

/* Returns whether to go on. */
typedef bool BlockVisitor(void *block, size_t usable_size, void *context);

/* With the arena's lock held: visits each block that has left the arena, cached ones too, in
   address order. Returns false if the visitor stopped it. Aborts on any damage. */
bool walk_arena(const Arena *arena, BlockVisitor *visit, void *context);

/* Checks all arenas, the supply and the caller's cache, and aborts on any damage. */
void walk_verify_all(void);
