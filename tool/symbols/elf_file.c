#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

ElfFile elf_file_open(const char *path) {
  return elf_file_reopen(open(path, O_PATH | O_CLOEXEC));
}

/* Another process may have chosen the path, and merely opening a device can have effects. */
ElfFile elf_file_reopen(int descriptor) {
  ElfFile file = {.descriptor = -1};
  struct stat status;
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", descriptor);
    file.descriptor = open(link, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    file.elf = elf_begin(file.descriptor, ELF_C_READ_MMAP, NULL);
  }
  close(descriptor);
  if (elf_kind(file.elf) != ELF_K_ELF) {
    elf_file_close(&file);
  }
  return file;
}

void elf_file_close(ElfFile *file) {
  elf_end(file->elf);
  close(file->descriptor);
  *file = (ElfFile){.descriptor = -1};
}

bool elf_file_is_native(const ElfFile *file) {
  ElfFile self = elf_file_open("/proc/self/exe");
  GElf_Ehdr own, other;
  bool is_native = gelf_getclass(file->elf) == ELFCLASS64 && gelf_getehdr(file->elf, &other) &&
                   (!gelf_getehdr(self.elf, &own) || own.e_machine == other.e_machine);
  elf_file_close(&self);
  return is_native;
}

bool elf_file_is_shared(const ElfFile *file) {
  GElf_Ehdr header;
  return gelf_getehdr(file->elf, &header) != NULL && header.e_type == ET_DYN;
}

const char *elf_file_interpreter(const ElfFile *file) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(file->elf, i, &segment) != NULL; i++) {
    if (segment.p_type == PT_INTERP) {
      const Elf_Data *path =
          elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
      return path != NULL && memchr(path->d_buf, '\0', path->d_size) ? path->d_buf : NULL;
    }
  }
  return NULL;
}

char *build_id_format(const uint8_t *bytes, size_t size) {
  GString *text = g_string_new("");
  for (size_t i = 0; i < size; i++) {
    g_string_append_printf(text, "%02x", bytes[i]);
  }
  return g_string_free(text, size == 0);
}

char *elf_file_build_id(const ElfFile *file) {
  const void *bytes;
  ssize_t size = file->elf == NULL ? 0 : dwelf_elf_gnu_build_id(file->elf, &bytes);
  return size > 0 ? build_id_format(bytes, (size_t)size) : NULL;
}

void elf_file_visit_symbols(const ElfFile *file, ElfSymbolVisitor *visit, void *context) {
  for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
      continue;
    }
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol) != NULL; i++) {
      const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
      if (name != NULL) {
        visit(context, &symbol, name, header.sh_type == SHT_DYNSYM);
      }
    }
  }
}

typedef struct SymbolSearch {
  const char *name;
  bool exported_only;
  uint64_t address;
} SymbolSearch;

static void match_symbol(void *context, const GElf_Sym *symbol, const char *name, bool is_dynamic) {
  SymbolSearch *search = context;
  if (symbol->st_shndx != SHN_UNDEF && (is_dynamic || !search->exported_only) &&
      strcmp(name, search->name) == 0) {
    search->address = symbol->st_value;
  }
}

uint64_t elf_file_find_symbol(const ElfFile *file, const char *name, bool exported_only) {
  SymbolSearch search = {name, exported_only, 0};
  elf_file_visit_symbols(file, match_symbol, &search);
  return search.address;
}
