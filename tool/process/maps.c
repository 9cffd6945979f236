#include "process/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

static bool parse_mapping(const char *line, VmArea *mapping) {
  *mapping = (VmArea){0};
  char access[5];
  unsigned major, minor;
  int name_at;
  if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
             &mapping->start, &mapping->end, access, &mapping->offset, &major, &minor,
             &mapping->inode, &name_at) != 7) {
    return false;
  }
  const char *name = line + name_at;
  mapping->device = makedev(major, minor);
  mapping->readable = access[0] == 'r';
  mapping->writable = access[1] == 'w';
  mapping->executable = access[2] == 'x';
  mapping->anonymous = mapping->inode == 0 && !g_str_has_prefix(name, "[v"); /* as in [vdso] */
  mapping->is_main_stack = strcmp(name, "[stack]") == 0;
  if (name[0] == '/') {
    g_auto(GStrv) parts = g_strsplit(name, "\\012", 0);
    mapping->path = g_strjoinv("\n", parts);
  }
  return true;
}

static void parse_detail(const char *line, VmArea *mapping) {
  if (g_str_has_prefix(line, "Anonymous:") || g_str_has_prefix(line, "Swap:")) {
    mapping->has_own_pages |= proc_number(line, ":", 10) != 0;
  } else if (g_str_has_prefix(line, "VmFlags:")) {
    mapping->is_device = strstr(line, " io") != NULL || strstr(line, " pf") != NULL;
  }
}

static int read_list(pid_t pid, const char *name, Maps *maps) {
  *maps = (Maps){0};
  FILE *file = fopen(proc_path(pid, name).text, "re");
  if (file == NULL) {
    return errno;
  }
  GArray *list = g_array_new(false, false, sizeof(VmArea));
  g_autofree char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
    line[strcspn(line, "\n")] = '\0';
    VmArea mapping;
    if (g_ascii_isupper(line[0]) && list->len != 0) {
      parse_detail(line, &g_array_index(list, VmArea, list->len - 1));
    } else if (parse_mapping(line, &mapping)) {
      g_array_append_val(list, mapping);
    }
  }
  fclose(file);
  maps->count = list->len;
  maps->mappings = (VmArea *)g_array_free(list, false);
  return 0;
}

int maps_read(pid_t pid, Maps *maps) {
  return read_list(pid, "maps", maps);
}

/* A kernel may be built without smaps. */
int maps_read_in_detail(pid_t pid, Maps *maps) {
  return read_list(pid, "smaps", maps) == 0 ? 0 : maps_read(pid, maps);
}

void maps_free(Maps *maps) {
  for (size_t i = 0; i < maps->count; i++) {
    g_free(maps->mappings[i].path);
  }
  g_free(maps->mappings);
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
