/* What to do with a block that is not Croft's. This library's own definitions abort; one that
   replaces malloc has others, which pass the block on. */
#pragma once

#include "os/base.h"

/* Whether a pointer into one of Croft's blocks is a block of another kind, to be treated as
 * foreign. */
bool foreign_is_inside(const void *pointer);

void foreign_free(void *block);
void *foreign_realloc(void *block, size_t request);
size_t foreign_usable_size(const void *block);
