#include "symbols/code_file.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* A file, and an address at which a process had its code. */
typedef struct Sighting {
  pid_t pid;
  uintptr_t address;
  CodeFile *file;
} Sighting;

static GHashTable *by_inode, *by_build_id; /* from text to CodeFile */
static GTree *sightings;

static int compare_sightings(const void *a, const void *b) {
  const Sighting *left = a, *right = b;
  return ASCENDING(left->pid, right->pid) ?: ASCENDING(left->address, right->address) ?: ASCENDING((uintptr_t)left->file, (uintptr_t)right->file);
}

__attribute__((constructor)) static void make_tables(void) {
  by_inode = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  by_build_id = g_hash_table_new(g_str_hash, g_str_equal);
  sightings = g_tree_new(compare_sightings);
}

char *path_undelete(char *path) {
  if (g_str_has_suffix(path, " (deleted)")) {
    path[strlen(path) - strlen(" (deleted)")] = '\0';
  }
  return path;
}

bool code_file_is_intact(const CodeFile *file) {
  struct stat now;
  return fstat(file->opened.descriptor, &now) == 0 && now.st_size == file->status.st_size &&
         memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) == 0;
}

/* A test suite may run thousands of programs, and the command needs descriptors for other things.
 */
static CodeFile *keep(ElfFile opened, const char *path, pid_t user) {
  if (opened.elf == NULL || (uint64_t)opened.descriptor >= proc_allow_descriptors() / 2) {
    elf_file_close(&opened);
    return NULL;
  }
  CodeFile *file = g_new(CodeFile, 1);
  *file = (CodeFile){.opened = opened,
                     .path = path_undelete(g_strdup(path)),
                     .build_id = elf_file_build_id(&opened),
                     .user = user};
  fstat(opened.descriptor, &file->status);
  if (file->build_id != NULL) {
    g_hash_table_insert(by_build_id, file->build_id, file);
  }
  return file;
}

ElfFile code_file_search(pid_t thread, const GPtrArray *paths, ElfTest *test, const void *wanted) {
  ElfFile file = {.descriptor = -1};
  for (guint i = 0; i < 2 * paths->len && file.elf == NULL; i++) {
    const char *path = paths->pdata[i / 2];
    file = i % 2 == 0 ? elf_file_reopen(proc_open_in_root(thread, path)) : elf_file_open(path);
    if (file.elf != NULL && !test(&file, wanted)) {
      elf_file_close(&file);
    }
  }
  return file;
}

bool has_build_id(const ElfFile *file, const void *wanted) {
  g_autofree char *build_id = elf_file_build_id(file);
  return g_strcmp0(build_id, wanted) == 0;
}

/* On overlayfs and Btrfs, stat and the list of mappings give different numbers for one file. Then
 * the command's own mapping of it is what can be compared. */
static bool is_behind_mapping(const ElfFile *file, const void *wanted) {
  const VmArea *mapping = wanted;
  struct stat status;
  if (fstat(file->descriptor, &status) == 0 && status.st_dev == mapping->device &&
      status.st_ino == mapping->inode) {
    return true;
  }
  uintptr_t address = (uintptr_t)elf_rawfile(file->elf, NULL);
  g_autoptr(GArray) maps = maps_read(getpid(), address);
  const VmArea *own = maps_find(maps, address);
  return own != NULL && own->device == mapping->device && own->inode == mapping->inode;
}

/* map_files is for the privileged. Of files that have been removed, others reach only the program.
 */
CodeFile *code_file_of_mapping(pid_t thread, const VmArea *mapping) {
  g_autofree char *key = g_strdup_printf("%" PRIx64 ":%" PRIx64, mapping->device, mapping->inode);
  CodeFile *file = g_hash_table_lookup(by_inode, key);
  if (file != NULL && code_file_is_intact(file)) {
    file->user = thread;
    return file;
  }
  g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(paths, g_strdup(mapping->path));
  g_ptr_array_add(paths, g_strdup_printf("/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR, thread,
                                         mapping->start, mapping->end));
  g_ptr_array_add(paths, g_strdup(proc_path(thread, "exe").text));
  file = keep(code_file_search(thread, paths, is_behind_mapping, mapping), mapping->path, thread);
  g_hash_table_replace(by_inode, g_steal_pointer(&key), file);
  return file;
}

GPtrArray *code_files_note(pid_t pid, uintptr_t last) {
  GPtrArray *files = g_ptr_array_new();
  pid_t thread = proc_live_thread(pid);
  g_autoptr(GArray) maps = maps_read(thread, last);
  FOR_EACH_ITEM(const VmArea, mapping, maps) {
    bool is_code = mapping->executable && mapping->path != NULL;
    Sighting seen = {pid, mapping->start, is_code ? code_file_of_mapping(thread, mapping) : NULL};
    if (seen.file != NULL) {
      g_ptr_array_add(files, seen.file);
      if (g_tree_lookup_node(sightings, &seen) == NULL) {
        g_tree_insert(sightings, g_memdup2(&seen, sizeof seen), NULL);
      }
    }
  }
  return files;
}

/* Whether the loader may have come to the file by this path, as from libz.so.1 to libz.so.1.3. */
static bool answers_to(const CodeFile *file, const char *path) {
  struct stat status;
  return g_str_has_prefix(basename(file->path), basename(path)) ||
         (stat(path, &status) == 0 && status.st_dev == file->status.st_dev &&
          status.st_ino == file->status.st_ino);
}

/* Without a build id, two files that have had one name and place cannot be told apart. */
static CodeFile *find_sighted(pid_t pid, AddressRange range, const char *path,
                              const char *build_id) {
  CodeFile *found = NULL;
  GTreeNode *node = g_tree_lower_bound(sightings, &(Sighting){pid, range.start, NULL});
  GTreeNode *end =
      g_tree_lower_bound(sightings, &(Sighting){pid, MAX(range.start, range.end), NULL});
  for (; node != end; node = g_tree_node_next(node)) {
    const Sighting *seen = g_tree_node_key(node);
    if (!(build_id == NULL ? answers_to(seen->file, path)
                           : g_strcmp0(seen->file->build_id, build_id) == 0 &&
                                 code_file_is_intact(seen->file))) {
      continue;
    }
    if (build_id == NULL && found != NULL && found != seen->file) {
      return NULL;
    }
    found = seen->file;
  }
  return found;
}

void code_file_add_places(GPtrArray *paths, const char *name, const char *build_id) {
  const char *own = g_getenv("CROFT_SYMBOL_PATH");
  g_autofree char *list = g_strconcat(own == NULL ? "" : own, ":/usr/lib/debug", NULL);
  g_auto(GStrv) folders = g_strsplit(list, ":", 0);
  for (char **folder = folders; *folder != NULL; folder++) {
    if (**folder != '\0' && build_id != NULL) {
      g_ptr_array_add(
          paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", *folder, build_id, build_id + 2));
    }
    if (**folder != '\0' && name != NULL) {
      g_ptr_array_add(paths, g_build_filename(*folder, name, NULL));
      g_ptr_array_add(paths, g_build_filename(*folder, basename(name), NULL));
    }
  }
}

CodeFile *code_file_find(pid_t pid, AddressRange range, const char *path, const char *build_id) {
  CodeFile *file = find_sighted(pid, range, path, build_id);
  if (file == NULL && pid != 0) {
    g_ptr_array_unref(code_files_note(pid, range.end));
    file = find_sighted(pid, range, path, build_id);
  }
  if (file != NULL || build_id == NULL) {
    return file;
  }
  file = g_hash_table_lookup(by_build_id, build_id);
  if (file != NULL && code_file_is_intact(file)) {
    return file;
  }
  g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(paths, g_strdup(path));
  code_file_add_places(paths, path, build_id);
  ElfFile opened = code_file_search(pid, paths, has_build_id, build_id);
  g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", opened.descriptor);
  g_autofree char *real_path = g_file_read_link(link, NULL);
  return keep(opened, real_path != NULL ? real_path : path, pid);
}
