/* Blocks that have a mapping of their own. The block starts where the mapping does. */
#pragma once

#include "alloc/supply.h"

typedef struct Mapping {
  char *start; /* NULL for none */
  size_t size;
  ArenaId heap; /* the first-class heap that it belongs to, or zero */
} Mapping;

/* Taken after arenas' locks, and before the supply's. */
extern HIDDEN Lock mappings_lock;

/* Whether the program will touch most of a block: large zeroed ones are often sparse tables, and
   one that has grown by realloc is full. */
typedef enum Touch { TOUCH_UNLIKELY, TOUCH_LIKELY, TOUCH_CERTAIN } Touch;

/* A zeroed block, or NULL. */
void *mappings_create(size_t size, size_t alignment, ArenaId heap, Touch touch);

/* Moves the block if need be. On failure returns NULL and leaves it whole. */
void *mappings_resize(Mapping mapping, size_t size);

/* False if there is no such block any more. */
bool mappings_destroy(const void *start);

/* The mapping that contains `address`, or else the next one above it, or else none. */
Mapping mappings_at_or_above(const void *address);

size_t mappings_count(void);
