/* Finds out what a pointer from the program is, and stops the program if it is no live block. */
#pragma once

#include "alloc/arena.h"

typedef enum Form { FORM_FOREIGN, FORM_SMALL, FORM_MEDIUM, FORM_MAPPED } Form;

/* Two words, so that it travels in registers. */
typedef struct Located {
  size_t form : 8;
  size_t size : 56; /* a medium block's counts its header */
  Arena *arena;     /* NULL for a foreign block, and for a mapping outside first-class heaps */
} Located;

/* `call` names the program's call, for the message. */
Located locate(const void *block, const char *call);

static inline size_t located_usable_size(Located located) {
  return (size_t)located.size - (located.form == FORM_MEDIUM ? HEADER : 0);
}

static inline bool located_in_heap(Located located) {
  return located.arena != NULL && located.arena->is_private;
}

__attribute__((cold, noreturn)) void report_freed_block(const void *block, const char *call);
