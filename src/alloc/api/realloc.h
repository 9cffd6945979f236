/* realloc: in place where there is room, by mremap for a mapping, and otherwise by copying. */
#pragma once

#include "os/base.h"

/* A size of zero keeps a smallest block. A failure returns NULL and sets errno to ENOMEM. */
void *alloc_realloc(void *block, size_t size);
