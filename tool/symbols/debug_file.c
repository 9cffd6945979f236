#include "symbols/debug_file.h"

#include "support/message.h"
#include "symbols/code_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

/* Of the supplement in which dwz puts what several files share. NULL if there is none. */
static char *supplement_build_id(Dwarf *dwarf) {
  const char *name;
  const void *bytes;
  ssize_t size = dwarf == NULL ? 0 : dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
  return size > 0 ? build_id_format(bytes, (size_t)size) : NULL;
}

static bool has_checksum(const ElfFile *file, const void *wanted) {
  size_t size;
  const char *bytes = elf_rawfile(file->elf, &size);
  return bytes != NULL && crc32_z(0, (const Bytef *)bytes, size) == *(const GElf_Word *)wanted;
}

/* The link may give the stripped file's own name, and that has the same build id. */
static GPtrArray *places_of(const CodeFile *file, const char *link, const char *build_id) {
  GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *folder = g_path_get_dirname(file->path);
  g_autofree char *beside = link == NULL ? NULL : g_canonicalize_filename(link, folder);
  if (link != NULL && strcmp(beside, file->path) != 0) {
    g_ptr_array_add(paths, g_strdup(beside));
  }
  if (link != NULL) {
    g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
  }
  code_file_add_places(paths, beside, build_id);
  return paths;
}

static bool may_download(void) {
  const char *servers = g_getenv("DEBUGINFOD_URLS");
  return g_strcmp0(g_getenv("CROFT_DEBUGINFOD"), "1") == 0 && servers != NULL && *servers != '\0';
}

/* libdw calls this again, once it has the DWARF, if that needs a supplement. */
static int find_debuginfo(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
                          const char *path, const char *link, GElf_Word checksum, char **found) {
  const CodeFile *file = *user_data;
  Dwarf_Addr bias;
  dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
  g_autofree char *supplement =
      bias == (Dwarf_Addr)-1 ? NULL : supplement_build_id(dwfl_module_getdwarf(module, &bias));
  const char *build_id = supplement != NULL ? supplement : file->build_id;
  g_autoptr(GPtrArray) paths = places_of(file, link, build_id);
  ElfFile debug = build_id != NULL ? code_file_search(file->user, paths, has_build_id, build_id)
                                   : code_file_search(file->user, paths, has_checksum, &checksum);
  int descriptor = debug.elf == NULL ? -1 : fcntl(debug.descriptor, F_DUPFD_CLOEXEC, 0);
  elf_file_close(&debug);
  if (descriptor < 0 && build_id != NULL && may_download()) {
    complain("downloading debugging information for %s from %s", basename(file->path),
             g_getenv("DEBUGINFOD_URLS"));
    descriptor =
        dwfl_standard_find_debuginfo(module, user_data, name, base, path, link, checksum, found);
  }
  return descriptor;
}

const Dwfl_Callbacks debug_file_callbacks = {.find_debuginfo = find_debuginfo,
                                             .section_address = dwfl_offline_section_address};

/* Left to itself, libdw takes whatever has the supplement's name. */
Dwarf *debug_file_dwarf(Dwfl_Module *module, Dwarf_Addr *bias) {
  Dwarf *dwarf = dwfl_module_getdwarf(module, bias);
  g_autofree char *wanted = supplement_build_id(dwarf);
  Dwarf *supplement = wanted == NULL ? NULL : dwarf_getalt(dwarf);
  bool fits = supplement == NULL || has_build_id(&(ElfFile){dwarf_getelf(supplement), -1}, wanted);
  return fits ? dwarf : NULL;
}
