/* Which loaded object an address belongs to. Neither call allocates or changes errno. */
#pragma once

#include "os/base.h"

typedef struct CodeObject {
  uintptr_t start, end;
  uintptr_t bias;              /* what the loader added to the file's addresses */
  const char *name;            /* as it was opened; empty for the program itself */
  const uint8_t *unwind_index; /* .eh_frame_hdr, or NULL */
} CodeObject;

/* Takes no lock with glibc 2.35 or later; otherwise the loader's. */
bool code_find(uintptr_t address, CodeObject *object);

/* Whether the eight bytes at `address` can be read. It costs a system call. */
bool os_readable(uintptr_t address);
