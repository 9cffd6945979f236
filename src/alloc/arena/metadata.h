/* Memory for the allocator's own records. It shares no page with the program's blocks. */
#pragma once

#include "alloc/arena/arena.h"

/* At least `size` bytes, not zeroed, or NULL. A multiple of a cache line is aligned to one.
   give_block takes it back. */
void *metadata_take(size_t size);
