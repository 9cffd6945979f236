/* Clearing and copying blocks without making their untouched pages resident. Reading such a page
 * costs no memory, so each page is read first, and written only if it has to change. */
#pragma once

#include "os/base.h"

void sparse_clear(void *block, size_t size);
void sparse_copy(void *to, const void *from, size_t size);

/* Whether the block spans several pages, and one of them holds only zeros. */
bool is_sparse(const void *block, size_t size);
