#include "process/maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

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

static void clear_mapping(void *mapping) {
  g_free(((VmArea *)mapping)->path);
}

static GArray *read_list(pid_t pid, const char *name, uintptr_t last) {
  GArray *list = g_array_new(false, false, sizeof(VmArea));
  g_array_set_clear_func(list, clear_mapping);
  FILE *file = fopen(proc_path(pid, name).text, "re");
  g_autofree char *line = NULL;
  VmArea mapping = {0};
  for (size_t size = 0; file != NULL && mapping.end <= last && getline(&line, &size, file) > 0;) {
    line[strcspn(line, "\n")] = '\0';
    if (g_ascii_isupper(line[0]) && list->len != 0) {
      parse_detail(line, &g_array_index(list, VmArea, list->len - 1));
    } else if (parse_mapping(line, &mapping)) {
      g_array_append_val(list, mapping);
    }
  }
  g_clear_pointer(&file, fclose);
  return list;
}

GArray *maps_read(pid_t pid, uintptr_t last) {
  return read_list(pid, "maps", last);
}

/* A kernel may be built without smaps. */
GArray *maps_read_in_detail(pid_t pid) {
  return read_list(pid, access("/proc/self/smaps", F_OK) == 0 ? "smaps" : "maps", UINTPTR_MAX);
}

static int compare_address(const void *address, const void *mapping) {
  uintptr_t key = *(const uintptr_t *)address;
  return (key >= ((const VmArea *)mapping)->end) - (key < ((const VmArea *)mapping)->start);
}

const VmArea *maps_find(const GArray *maps, uintptr_t address) {
  return maps->len == 0 ? NULL
                        : bsearch(&address, maps->data, maps->len, sizeof(VmArea), compare_address);
}

void ranges_add(void *ranges, uintptr_t start, uintptr_t end) {
  g_array_append_vals(ranges, &(AddressRange){start, end}, 1);
}

DEFINE_ORDER(by_start, ASCENDING, AddressRange, item->start)

void ranges_sort(GArray *ranges) {
  g_array_sort(ranges, by_start);
}
