/* Mixed pages, which hold blocks of any slab's size side by side. They serve two ends. A sparse
   slab becomes mixed pages, so that its holes serve other sizes. And a process packs its first
   blocks here: a size earns slabs of its own by use, since a small process has dozens of sizes that
   would each leave most of one empty. Call these with the arena's lock held, unless noted. */
#pragma once

#include "alloc/arena/arena.h"
#include "alloc/arena/batch.h"

/* A block here is at least two granules long. */
enum { MIXED_CLASS_LEAST = 2 };

/* Whether any page may have a hole for this class. It needs no lock. */
bool mixed_may_fit(const SharedArena *shared, SizeClass size_class);

/* Adds blocks from the pages whose holes fit best. */
void mixed_take(SharedArena *shared, BlockBatch *batch);

/* Adds an empty page that has been cut from the page heap. */
void mixed_add_page(SharedArena *shared, PageId id);

/* Turns a slab that is on no list into mixed pages. Its empty ones go to the page heap. Returns the
   bytes of those. */
size_t mixed_absorb_slab(SharedArena *shared, PageId id);

/* The size of the block in use that starts at this address in a mixed page, or zero. It needs no
   lock. */
size_t mixed_size(const void *block);

void mixed_give(SharedArena *shared, void *block);
