/* Very large blocks, each in a mapping of its own, which mremap can resize without copying. Every
   call here makes a system call or follows one, and none makes it under the lock. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/base/request.h"

/* It lies in the page before its block. */
typedef struct Mapping {
  size_t size;  /* of the block */
  size_t slack; /* its holder: what realloc has added beyond the request */
  Arena *arena;
  struct Mapping *child[2];        /* the tree's lock */
  struct Mapping *next, *previous; /* a private arena's lock */
} Mapping;

/* Anyone, atomically. */
typedef struct MappingTotals {
  size_t count, bytes;
  size_t visits; /* to the tree's lock */
} MappingTotals;

extern HIDDEN MappingTotals mapping_totals;
extern HIDDEN Mapping *mapping_tree; /* the root, for the survey */

void *mapping_block(const Mapping *mapping);

/* Each returns the block, or NULL. */
void *mapping_create(Arena *arena, Request request);
void *mapping_resize(Mapping *mapping, size_t size, bool may_move);

/* The same as mapping_create for a shared arena, but it takes no lock at all. */
void *mapping_create_unlocked(Request request);

/* The mapping whose block holds this address, or NULL. */
Mapping *mapping_find(const void *address);

/* The same without the lock, for a block that is known to be in use, on Croft or elsewhere. */
Mapping *mapping_find_unlocked(const void *block);

/* False if another thread has just done the same. */
bool mapping_destroy(Mapping *mapping);
