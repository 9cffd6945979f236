/* A language runtime's constants, for `static-roots`. Each program that runs it is linked with one
 * way of holding them: constants_on_heap.c or constants_static.c. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 2 MiB of them, a quarter of what gcbench keeps. A static table cannot be sized at run time. */
enum { CONSTANTS = 1 << 16, CONSTANT_ARITY = 2 };

typedef struct Constant {
  const char *name;
  const struct Constant *type;
  uint64_t arity, flags;
} Constant;

void constants_load(void);
const Constant *constant_at(size_t index);
