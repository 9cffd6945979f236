/* A process's mappings, as the kernel lists them. */
#pragma once

#include "os/base.h"
#include "process/proc.h"

typedef struct AddressRange {
  uintptr_t start, end;
} AddressRange;

typedef struct VmArea {
  uintptr_t start, end;
  bool readable, writable, executable, anonymous;
  bool is_main_stack;
  char *path; /* of its file, or NULL; the kernel adds " (deleted)" once that has lost its name */
  uint64_t device, inode, offset;
  /* Only maps_read_in_detail sets these two. */
  bool has_own_pages; /* the process has written to it, and shares that with no file */
  bool is_device;     /* reading it may have effects */
} VmArea;

typedef struct Maps {
  VmArea *mappings; /* in order of address */
  size_t count;
} Maps;

/* Both return zero or an errno. The second has the kernel walk the process's page tables. */
int maps_read(pid_t pid, Maps *maps);
int maps_read_in_detail(pid_t pid, Maps *maps);
void maps_free(Maps *maps);

/* The mapping that holds `address`, or NULL. */
const VmArea *maps_find(const Maps *maps, uintptr_t address);
