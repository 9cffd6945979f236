/* Memory for the allocator's own records. It shares no page with the program's blocks. */
#pragma once

#include "alloc/arena/arena.h"

/* At least `size` bytes, not zeroed, or NULL. A multiple of a cache line is aligned to one. */
void *metadata_take(size_t size);
void metadata_give(void *record);

/* The bytes of all pages that hold records. */
size_t metadata_bytes(size_t *in_extents);
