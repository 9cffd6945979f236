#include "symbols/binary.h"

#include "support/message.h"
#include "support/text.h"

#include <string.h>
#include <unistd.h>

static const char *explain_absence(pid_t pid, const char *path, const char *build_id) {
  if (build_id == NULL) {
    return pid == 0 ? "it has no build id by which to recognise it; link it with -Wl,--build-id"
                    : "the file that was mapped is out of reach, and has no build id by which to "
                      "recognise a copy; link it with -Wl,--build-id";
  }
  return g_strdup_printf("%s; put a copy with build id %s in a folder, and name that in "
                         "CROFT_SYMBOL_PATH",
                         access(path, R_OK) == 0 ? "the file at that path is another build"
                                                 : "the file is gone or out of reach",
                         build_id);
}

static Binary *binary_for(pid_t pid, const char *path, const char *build_id, CodeFile *file) {
  static GHashTable *binaries;
  binaries = binaries != NULL ? binaries : g_hash_table_new(g_str_hash, g_str_equal);
  g_autofree char *key = build_id != NULL ? g_strdup_printf("%s %s", build_id, path)
                                          : g_strdup_printf("%p %s", (void *)file, path);
  Binary *binary = g_hash_table_lookup(binaries, key);
  if (binary == NULL) {
    char *printable = text_line(path);
    binary = g_new(Binary, 1);
    *binary = (Binary){.path = printable,
                       .name = basename(printable),
                       .build_id = g_strdup(build_id),
                       .number = g_hash_table_size(binaries) + 1};
    /* The kernel's own code, the vDSO, has a name but no file. */
    bool is_vdso = g_str_has_prefix(path, "linux-vdso");
    binary->absence = file != NULL || is_vdso ? NULL : explain_absence(pid, path, build_id);
    g_hash_table_insert(binaries, g_steal_pointer(&key), binary);
  }
  if (file != NULL && file != binary->file) {
    binary->file = file;
    binary->real_path = binary->real_path != NULL ? binary->real_path : text_line(file->path);
    binary->absence = "the file has been written over since it was mapped";
  }
  return binary;
}

Binary *binary_of_module(pid_t pid, const Module *module) {
  g_autofree char *build_id = build_id_format(module->build_id, module->build_id_size);
  g_autofree char *path = path_undelete(g_strdup(module->path));
  AddressRange range = {module->start, module->end};
  return binary_for(pid, path, build_id, code_file_find(pid, range, path, build_id));
}

Binary *binary_of_mapping(pid_t pid, const VmArea *mapping) {
  CodeFile *file = code_file_of_mapping(proc_live_thread(pid), mapping);
  g_autofree char *path = path_undelete(g_strdup(mapping->path));
  return binary_for(pid, path, file == NULL ? NULL : file->build_id, file);
}

Binary *binary_of_program(pid_t pid) {
  pid_t thread = proc_live_thread(pid);
  g_autofree char *path = g_file_read_link(proc_path(thread, "exe").text, NULL);
  g_autoptr(GArray) maps = maps_read(thread, UINTPTR_MAX);
  FOR_EACH_ITEM(const VmArea, mapping, maps) {
    if (path != NULL && g_strcmp0(mapping->path, path) == 0) {
      return binary_of_mapping(pid, mapping);
    }
  }
  return NULL;
}

CodeFile *binary_file(Binary *binary) {
  if (binary->file != NULL && code_file_is_intact(binary->file)) {
    return binary->file;
  }
  if (binary->absence != NULL) {
    complain("no names for %s: %s", binary->path, binary->absence);
    binary->absence = NULL;
  }
  return NULL;
}
