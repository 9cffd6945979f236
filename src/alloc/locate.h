/* Finds out what a pointer from the program is, and stops the program if it is no live block. */
#pragma once

#include "alloc/arena.h"

typedef enum Form { FORM_FOREIGN, FORM_SMALL, FORM_MEDIUM, FORM_MAPPED } Form;

typedef struct Located {
  Form form;
  Arena *arena; /* NULL for a foreign block, and for a mapping outside first-class heaps */
  size_t size;  /* a medium block's counts its header */
} Located;

/* `call` names the program's call, for the message. */
Located locate(const void *block, const char *call);

static inline size_t located_usable_size(Located located) {
  return located.size - (located.form == FORM_MEDIUM ? HEADER : 0);
}

static inline bool located_in_heap(Located located) {
  return located.arena != NULL && located.arena->is_private;
}

__attribute__((cold, noreturn)) void report_freed_block(const void *block, const char *call);
