/* A process's mappings, as the kernel lists them. */
#pragma once

#include "os/base.h"

#include <sys/types.h>

typedef struct AddressRange {
  uintptr_t start, end;
} AddressRange;

typedef struct VmArea {
  uintptr_t start, end;
  bool readable, writable, executable, anonymous;
  bool is_stack; /* the main thread's, or memory just above a guard page */
  char *path;    /* of its file, or NULL */
  uint64_t inode, offset;
} VmArea;

typedef struct Maps {
  VmArea *mappings; /* in order of address */
  size_t count;
} Maps;

/* Returns zero or an errno. */
int maps_read(pid_t pid, Maps *maps);
void maps_free(Maps *maps);

/* The mapping that holds `address`, or NULL. */
const VmArea *maps_find(const Maps *maps, uintptr_t address);

typedef struct ProcPath {
  char text[64];
} ProcPath;

/* Such as "/proc/123/maps". */
ProcPath proc_path(pid_t id, const char *name);
