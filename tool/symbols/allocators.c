#include "symbols/allocators.h"

#include "os/published.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

/* Patterns are fnmatch's, with its extensions. */
typedef struct AllocatorSignature {
  const char *name;
  const char *library; /* a pattern for the file names of its shared libraries */
  const char *defined; /* a function that shows a private copy */
  const char *text;    /* a message of its own, which shows one in a stripped file */
  const char *called;  /* a pattern for the allocating functions that the inspectors lack */
} AllocatorSignature;

static const AllocatorSignature signatures[KNOWN_ALLOCATOR_COUNT] = {
    [KNOWN_CROFT] = {"Croft", "libcroft?(-*).so*", "croft_malloc",
                     "CROFT_OPTIONS: there is no option", NULL},
    [KNOWN_JEMALLOC] = {"jemalloc", "libjemalloc*", "je_malloc",
                        "<jemalloc>: ", "@(je|_rjem)_*@(alloc|allocx|memalign)"},
    [KNOWN_MIMALLOC] = {"mimalloc", "libmimalloc*", "mi_malloc", "mimalloc: warning: ", NULL},
    [KNOWN_TCMALLOC] = {"tcmalloc", "libtcmalloc*", "tc_malloc", "tcmalloc: allocation failed",
                        NULL},
    [KNOWN_TBB] = {"TBB's allocator", "libtbbmalloc*", "scalable_malloc", NULL,
                   "scalable_*@(alloc|memalign)"},
    [KNOWN_SNMALLOC] = {"snmalloc", "libsnmalloc*", "sn_rust_alloc", NULL, "sn_*alloc"},
    [KNOWN_RPMALLOC] = {"rpmalloc", "librpmalloc*", "rpmalloc", NULL, "rp@(m|c|re)alloc"},
    [KNOWN_COLLECTOR] = {"the collector", "lib@(gc|gccpp|cord|gc-*).so*", "GC_malloc",
                         "GC_LARGE_ALLOC_WARN_INTERVAL", "GC_*@(alloc|memalign|strdup)*"},
    [KNOWN_GO] = {"Go's collector", "", "runtime.mallocgc", "mallocgc called", NULL},
};

const char *allocator_name(KnownAllocator allocator) {
  return signatures[allocator].name;
}

static bool matches(const char *pattern, const char *text) {
  return pattern != NULL && text != NULL && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static uint32_t provided_by(const char *library) {
  uint32_t found = 0;
  for (unsigned i = 0; i < KNOWN_ALLOCATOR_COUNT; i++) {
    found |= (uint32_t)matches(signatures[i].library, library) << i;
  }
  return found;
}

typedef struct ElfScan {
  Elf *elf;
  AllocatorUse use;
  bool defines_malloc, exports_malloc;
} ElfScan;

static void examine_symbol(void *context, const GElf_Sym *symbol, const char *name,
                           bool is_dynamic) {
  ElfScan *exam = context;
  bool is_defined = symbol->st_shndx != SHN_UNDEF;
  if (is_defined && GELF_ST_TYPE(symbol->st_info) == STT_FUNC) {
    *(is_dynamic ? &exam->exports_malloc : &exam->defines_malloc) |= strcmp(name, "malloc") == 0;
    for (unsigned i = 0; i < KNOWN_ALLOCATOR_COUNT; i++) {
      exam->use.contains |= (uint32_t)(strcmp(name, signatures[i].defined) == 0) << i;
    }
  } else if (!is_defined && is_dynamic && GELF_ST_BIND(symbol->st_info) != STB_WEAK) {
    for (unsigned i = 0; i < KNOWN_ALLOCATOR_COUNT; i++) {
      exam->use.calls |= (uint32_t)matches(signatures[i].called, name) << i;
    }
  }
}

static void examine_dynamic(ElfScan *exam, const GElf_Shdr *header, Elf_Data *data) {
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(data, i, &entry) != NULL; i++) {
    if (entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME) {
      *(entry.d_tag == DT_NEEDED ? &exam->use.needs : &exam->use.provides) |=
          provided_by(elf_strptr(exam->elf, header->sh_link, entry.d_un.d_val));
    }
  }
}

static void examine_notes(ElfScan *exam, Elf_Data *data) {
  GElf_Nhdr note;
  size_t name, contents;
  for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name, &contents)) != 0;) {
    if (note.n_type != PUBLISHED_RECORD && note.n_namesz == sizeof PUBLISHED_NOTE_NAME &&
        memcmp((char *)data->d_buf + name, PUBLISHED_NOTE_NAME, note.n_namesz) == 0) {
      exam->use.contains |=
          1U << (note.n_type == PUBLISHED_ALLOCATOR ? KNOWN_CROFT : KNOWN_COLLECTOR);
    }
  }
}

/* A file that has this table too is the croft command, which only speaks of them. */
static void examine_texts(ElfScan *exam, const Elf_Data *data) {
  uint32_t found = 0;
  for (unsigned i = 0; i < KNOWN_ALLOCATOR_COUNT; i++) {
    const char *text = signatures[i].text;
    found |= (uint32_t)(text && memmem(data->d_buf, data->d_size, text, strlen(text))) << i;
  }
  const char *own = signatures[KNOWN_CROFT].library;
  exam->use.contains |= found && memmem(data->d_buf, data->d_size, own, strlen(own)) ? 0 : found;
}

static void examine_section(ElfScan *exam, Elf_Scn *section, size_t names) {
  GElf_Shdr header;
  const char *name =
      gelf_getshdr(section, &header) == NULL ? NULL : elf_strptr(exam->elf, names, header.sh_name);
  Elf_Data *data = name == NULL ? NULL : elf_getdata(section, NULL);
  if (data == NULL || data->d_buf == NULL) {
    return;
  }
  if (header.sh_type == SHT_DYNAMIC) {
    examine_dynamic(exam, &header, data);
  } else if (header.sh_type == SHT_NOTE) {
    examine_notes(exam, data);
  } else if (strcmp(name, ".rodata") == 0) {
    examine_texts(exam, data);
  }
}

AllocatorUse allocators_in(const ElfFile *file, const char *name) {
  ElfScan exam = {.elf = file->elf, .use.provides = provided_by(name)};
  size_t names = 0;
  elf_getshdrstrndx(exam.elf, &names);
  elf_file_visit_symbols(file, examine_symbol, &exam);
  for (Elf_Scn *section = NULL; (section = elf_nextscn(exam.elf, section)) != NULL;) {
    examine_section(&exam, section, names);
  }
  /* Croft's libraries answer to other allocators' names, and the loader's malloc is its own. */
  bool is_provider = exam.use.provides != 0;
  exam.use.contains = is_provider ? 0 : exam.use.contains;
  if (exam.use.contains >> KNOWN_CROFT & 1) {
    exam.use.contains &= ~(1U << KNOWN_MIMALLOC | 1U << KNOWN_TCMALLOC);
  }
  exam.use.calls = is_provider ? 0 : exam.use.calls;
  exam.use.hides_malloc =
      exam.defines_malloc && !exam.exports_malloc && !is_provider && !g_str_has_prefix(name, "ld-");
  return exam.use;
}
