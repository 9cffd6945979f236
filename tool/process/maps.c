#include "process/maps.h"

#include "support/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Larger inaccessible mappings are reserved address space. */
#define MAX_GUARD_SIZE MIB

ProcPath proc_path(pid_t id, const char *name) {
  ProcPath path;
  snprintf(path.text, sizeof path.text, "/proc/%d/%s", id, name);
  return path;
}

int maps_read(pid_t pid, Maps *maps) {
  *maps = (Maps){0};
  FILE *file = fopen(proc_path(pid, "maps").text, "re");
  if (file == NULL) {
    return errno;
  }
  char *line = NULL;
  VmArea below = {0};
  for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
    VmArea mapping = {0};
    char access[5];
    int name_at;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.start,
               &mapping.end, access, &mapping.offset, &mapping.inode, &name_at) != 5) {
      continue;
    }
    const char *name = line + name_at;
    mapping.readable = access[0] == 'r';
    mapping.writable = access[1] == 'w';
    mapping.executable = access[2] == 'x';
    mapping.anonymous =
        mapping.inode == 0 && strncmp(name, "[v", 2) != 0; /* not [vdso] or [vvar] */
    mapping.path = name[0] == '/' ? must_copy(name) : NULL;
    bool guarded = below.end == mapping.start && below.anonymous && !below.readable &&
                   below.end - below.start <= MAX_GUARD_SIZE;
    mapping.is_stack = strcmp(name, "[stack]") == 0 || (guarded && mapping.anonymous);
    *APPEND(maps->mappings, maps->count) = below = mapping;
  }
  free(line);
  fclose(file);
  return 0;
}

void maps_free(Maps *maps) {
  for (size_t i = 0; i < maps->count; i++) {
    free(maps->mappings[i].path);
  }
  free(maps->mappings);
}

static int compare_address(const void *address, const void *mapping) {
  uintptr_t key = *(const uintptr_t *)address;
  return (key >= ((const VmArea *)mapping)->end) - (key < ((const VmArea *)mapping)->start);
}

const VmArea *maps_find(const Maps *maps, uintptr_t address) {
  return maps->count == 0
             ? NULL
             : bsearch(&address, maps->mappings, maps->count, sizeof(VmArea), compare_address);
}
