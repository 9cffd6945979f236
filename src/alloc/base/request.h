/* What a caller asks for, as it travels down the slow path. */
#pragma once

#include "os/base.h"

typedef struct Request {
  size_t size;      /* at most PTRDIFF_MAX */
  size_t alignment; /* a power of two */
  bool zeroed;
  size_t replaces; /* the size of the block that realloc will free after this, or zero */
} Request;
