#include "measure/library.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/locate.h"
#include "support/memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Words search_folders(void) {
  Words folders = {0};
  void *self = dlopen(NULL, RTLD_LAZY);
  Dl_serinfo sizes;
  if (dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes) == 0) {
    Dl_serinfo *search = must_allocate(sizes.dls_size, 1);
    *search = sizes;
    const Dl_serpath *paths = search->dls_serpath;
    for (unsigned i = dlinfo(self, RTLD_DI_SERINFO, search) == 0 ? 0 : sizes.dls_cnt;
         i < sizes.dls_cnt; i++) {
      words_add(&folders, paths[i].dls_name);
    }
    free(search);
  }
  /* The loader knows these only through its cache. */
  words_add(&folders, "/usr/local/lib");
  words_add(&folders, "/usr/local/lib64");
  return folders;
}

char *library_find(const char *soname) {
  Words folders = search_folders();
  char *found = NULL;
  for (size_t i = 0; found == NULL && i < folders.count; i++) {
    char *folder = realpath(folders.items[i], NULL);
    char *path = folder != NULL ? must_format("%s/%s", folder, soname) : NULL;
    /* Under `croft run`, Croft's own libgc.so.1 is on the search path. */
    if (path != NULL && strcmp(basename(folder), "croft") != 0 && access(path, R_OK) == 0) {
      found = must_copy(path);
    }
    free(path);
    free(folder);
  }
  words_free(&folders);
  return found;
}

static void read_symbols(Elf *elf, Elf_Scn *section, size_t names, LibraryExports *exports) {
  Elf_Data *data = elf_getdata(section, NULL);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != NULL; i++) {
    const char *name = elf_strptr(elf, names, symbol.st_name);
    if (name != NULL && symbol.st_shndx != SHN_UNDEF) {
      exports->allocator |= strcmp(name, "malloc") == 0;
      exports->collector |= strcmp(name, "GC_malloc") == 0;
    }
  }
}

LibraryExports library_exports(const char *path) {
  elf_version(EV_CURRENT);
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  Elf *elf = elf_begin(file, ELF_C_READ, NULL);
  GElf_Ehdr header;
  LibraryExports exports = {.is_library = gelf_getehdr(elf, &header) && header.e_type == ET_DYN};
  for (Elf_Scn *section = NULL; exports.is_library && (section = elf_nextscn(elf, section));) {
    GElf_Shdr about;
    if (gelf_getshdr(section, &about) != NULL && about.sh_type == SHT_DYNSYM) {
      read_symbols(elf, section, about.sh_link, &exports);
    }
  }
  elf_end(elf);
  close(file);
  return exports;
}

char *library_version(const char *path) {
  char *stopwatch = must_locate_library("croft/croft-stopwatch");
  Words environment = {0};
  environment_preload(&environment, path);
  char *version =
      child_output(stopwatch, (char *[]){stopwatch, "--library-version", NULL}, &environment, NULL);
  if (version[0] == '\0') {
    char *file = realpath(path, NULL);
    free(version);
    version = must_format("file %s", basename(file != NULL ? file : path));
    free(file);
  }
  words_free(&environment);
  free(stopwatch);
  return version;
}
