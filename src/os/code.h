/* Which loaded object an address belongs to. No call here allocates or changes errno. */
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

/* Visits every object, under the loader's lock. */
void code_visit(void (*visit)(const CodeObject *object, void *context), void *context);

/* Whether the object can never be unloaded. */
bool code_stays_loaded(const CodeObject *object);

/* The contents of the object's note of this name and type, or NULL. */
const void *code_note(const CodeObject *object, const char *name, uint32_t type, size_t *size);

/* Stores the path of the object's file, absolute if that can be had, and returns its length. It
 * takes at most PATH_MAX bytes, and no NUL. */
size_t code_path(const CodeObject *object, char *path);

/* Whether the eight bytes at `address` can be read. It costs a system call. */
bool os_readable(uintptr_t address);

/* Whether the aligned word at `address` can be written, which the kernel finds out by rewriting it.
 * That allocates a page of a file that has none, where a store would raise SIGBUS on a full disk.
 */
bool os_writable(void *address);

/* Closes pages that os_commit has opened. */
bool os_forbid(void *address, size_t size);
