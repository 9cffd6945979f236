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

/* Arrays of VmArea in order of address, empty if the process cannot be read. The first stops at the
 * mapping that holds `last`. The second has the kernel walk the process's page tables. */
GArray *maps_read(pid_t pid, uintptr_t last);
GArray *maps_read_in_detail(pid_t pid);

/* The mapping that holds `address`, or NULL. */
const VmArea *maps_find(const GArray *maps, uintptr_t address);

/* Both are for an array of AddressRange, which may overlap. */
void ranges_add(void *ranges, uintptr_t start, uintptr_t end);
void ranges_sort(GArray *ranges);
