/* A program or library that some process has loaded. Its names come from the file that was mapped,
 * or from one with the same build id, and otherwise there are none.
 * Results are shared, and last as long as the command: equal binaries have equal pointers. */
#pragma once

#include "symbols/code_file.h"

typedef struct Binary {
  const char *path, *name; /* printable; the name is the path's last part */
  const char *real_path;   /* printable, with symbolic links resolved; or NULL */
  const char *build_id;    /* in hexadecimal, or NULL */
  size_t number;           /* from one, in order of first use */
  CodeFile *file;          /* or NULL */
  const char *absence;     /* why there is no file, until that has been said */
  GHashTable *locations;   /* for symbols.c */
} Binary;

/* What a process notes about a file as it runs code from it. */
typedef struct Module {
  const char *path;
  const uint8_t *build_id;
  size_t build_id_size; /* zero if it has none */
  uint64_t start, end;
} Module;

/* `pid` is zero for a process that is long gone, or ran on another machine. */
Binary *binary_of_module(pid_t pid, const Module *module);

/* Both are for a process that lives. The mapping has a path. The second may return NULL. */
Binary *binary_of_mapping(pid_t pid, const VmArea *mapping);
Binary *binary_of_program(pid_t pid);

/* Its file, if that can still be read. Otherwise this says why not, once, and returns NULL. */
CodeFile *binary_file(Binary *binary);
