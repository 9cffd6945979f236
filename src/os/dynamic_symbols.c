#include "os/dynamic_symbols.h"

#include <dlfcn.h>
#include <sys/auxv.h>

/* In a version's index: the entry is an old one, which only a request for that version finds. */
enum { VERSION_HIDDEN = 0x8000 };

extern ElfW(Dyn) _DYNAMIC[] __attribute__((weak)) HIDDEN;

static DynamicSymbols symbols_of(uintptr_t bias, const ElfW(Dyn) * dynamic) {
  DynamicSymbols symbols = {.bias = bias};
  uintptr_t relocations = 0, names_size = 0, relocations_size = 0;
  for (; dynamic != NULL && dynamic->d_tag != DT_NULL; dynamic++) {
    /* Some loaders add the bias to these in place, and some do not. */
    uintptr_t value = dynamic->d_un.d_ptr, address = value < bias ? bias + value : value;
    switch (dynamic->d_tag) {
    case DT_SYMTAB:
      symbols.entries = (DynamicSymbol *)address;
      break;
    case DT_STRTAB:
      symbols.names = (const char *)address;
      break;
    case DT_STRSZ:
      names_size = value;
      break;
    case DT_GNU_HASH:
      symbols.gnu_hash = (const uint32_t *)address;
      break;
    case DT_HASH:
      symbols.sysv_hash = (const uint32_t *)address;
      break;
    case DT_VERSYM:
      symbols.versions = (const uint16_t *)address;
      break;
    case DT_RELA:
      relocations = address;
      break;
    case DT_RELASZ:
      relocations_size = value;
      break;
    default:
      break;
    }
  }
  symbols.tables_end =
      max_size((uintptr_t)symbols.names + names_size, relocations + relocations_size);
  return symbols;
}

const SegmentHeader *dynamic_symbols_segment(const struct dl_phdr_info *object, uint32_t type,
                                             uintptr_t address) {
  for (size_t i = 0; i < object->dlpi_phnum; i++) {
    const SegmentHeader *segment = &object->dlpi_phdr[i];
    if (segment->p_type == type &&
        (address == 0 || address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)) {
      return segment;
    }
  }
  return NULL;
}

DynamicSymbols dynamic_symbols_in(const struct dl_phdr_info *object) {
  const SegmentHeader *dynamic = dynamic_symbols_segment(object, PT_DYNAMIC, 0);
  return symbols_of(object->dlpi_addr,
                    dynamic != NULL ? (void *)(object->dlpi_addr + dynamic->p_vaddr) : NULL);
}

/* The GNU hash table: a header, a Bloom filter, a first entry for each bucket, and from the entry
   `first` on a word for each, whose lowest bit ends a bucket. */
typedef struct GnuHash {
  uint32_t bucket_count, first;
  const uint32_t *buckets, *chain;
} GnuHash;

static GnuHash gnu_hash_of(const uint32_t *table) {
  const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)(table + 4) + table[2]);
  return (GnuHash){table[0], table[1], buckets, buckets + table[0]};
}

static size_t end_of_bucket(GnuHash hash, size_t index) {
  while ((hash.chain[index - hash.first] & 1) == 0) {
    index++;
  }
  return index + 1;
}

size_t dynamic_symbols_range(const DynamicSymbols *symbols, size_t *first) {
  *first = 1;
  if (symbols->gnu_hash == NULL) {
    return symbols->sysv_hash != NULL ? symbols->sysv_hash[1] : 0;
  }
  GnuHash hash = gnu_hash_of(symbols->gnu_hash);
  size_t last = 0;
  for (size_t i = 0; i < hash.bucket_count; i++) {
    last = max_size(last, hash.buckets[i]);
  }
  *first = hash.first;
  return last != 0 ? end_of_bucket(hash, last) : 0;
}

/* The entries among which the name must be. */
static size_t range_for(const DynamicSymbols *symbols, const char *name, size_t *first) {
  if (symbols->gnu_hash == NULL) {
    return dynamic_symbols_range(symbols, first);
  }
  GnuHash hash = gnu_hash_of(symbols->gnu_hash);
  uint32_t code = 5381;
  for (; *name != '\0'; name++) {
    code = code * 33 + (unsigned char)*name;
  }
  *first = hash.bucket_count != 0 ? hash.buckets[code % hash.bucket_count] : 0;
  return *first != 0 ? end_of_bucket(hash, *first) : 0;
}

static bool are_equal(const char *a, const char *b) {
  while (*a == *b && *a != '\0') {
    a++, b++;
  }
  return *a == *b;
}

DynamicSymbol *dynamic_symbols_find(const DynamicSymbols *symbols, const char *name,
                                    const DynamicSymbol *after) {
  size_t index = 0, end = range_for(symbols, name, &index);
  for (index = after != NULL ? (size_t)(after - symbols->entries) + 1 : index; index < end;
       index++) {
    DynamicSymbol *symbol = &symbols->entries[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC) &&
        are_equal(symbols->names + symbol->st_name, name)) {
      return symbol;
    }
  }
  return NULL;
}

typedef struct NeighbourSearch {
  uintptr_t code;
  const char *name;
  void *found;
} NeighbourSearch;

/* An entry that has been redirected leads out of its object. */
static int search_object(struct dl_phdr_info *object, size_t size, void *context) {
  (void)size;
  NeighbourSearch *search = context;
  if (dynamic_symbols_segment(object, PT_LOAD, search->code) == NULL) {
    return 0;
  }
  DynamicSymbols symbols = dynamic_symbols_in(object);
  const DynamicSymbol *symbol = dynamic_symbols_find(&symbols, search->name, NULL);
  if (symbol != NULL &&
      dynamic_symbols_segment(object, PT_LOAD, symbols.bias + symbol->st_value) != NULL) {
    search->found = (void *)(symbols.bias + symbol->st_value);
  }
  return 1;
}

void *dynamic_symbols_beside(const void *code, const char *name) {
  NeighbourSearch search = {(uintptr_t)code, name, NULL};
  dl_iterate_phdr(search_object, &search);
  return search.found;
}

#if defined(__GLIBC__)

/* The objects up to the C library were loaded at the start, and so stay on the list for good. */
#define FOR_EACH_OBJECT(object, first)                                                             \
  for (const struct link_map *(object) = (first); (object) != NULL; (object) = (object)->l_next)

static bool defines(const struct link_map *object, const char *name) {
  DynamicSymbols symbols = symbols_of(object->l_addr, object->l_ld);
  return dynamic_symbols_find(&symbols, name, NULL) != NULL;
}

static bool is_libc(const struct link_map *object) {
  return defines(object, LIBC_ALONE_DEFINES);
}

static const struct link_map *own_object_or_libc(void) {
  FOR_EACH_OBJECT(object, _r_debug.r_map) {
    if (object->l_ld == _DYNAMIC || is_libc(object)) {
      return object;
    }
  }
  return NULL;
}

DynamicSymbols dynamic_symbols_own(void) {
  const struct link_map *object = own_object_or_libc();
  bool is_first = object != NULL && object->l_ld == _DYNAMIC;
  return symbols_of(is_first ? object->l_addr : 0, is_first ? _DYNAMIC : NULL);
}

static void *default_version(const struct link_map *object, const char *name) {
  DynamicSymbols symbols = symbols_of(object->l_addr, object->l_ld);
  const DynamicSymbol *symbol = NULL;
  do {
    symbol = dynamic_symbols_find(&symbols, name, symbol);
  } while (symbol != NULL && symbols.versions != NULL &&
           (symbols.versions[symbol - symbols.entries] & VERSION_HIDDEN));
  if (symbol == NULL) {
    return NULL;
  }
  void *address = (void *)(symbols.bias + symbol->st_value);
  return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
             ? ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP))
             : address;
}

/* Croft's libraries have their calls too, and are known by wrapping the loader's. */
static bool is_passed_over(const struct link_map *object) {
  return object->l_ld == _DYNAMIC ||
         ((defines(object, "tc_malloc") || defines(object, "mi_malloc")) &&
          !defines(object, "dlvsym"));
}

void *dynamic_symbols_next(const char *name) {
  FOR_EACH_OBJECT(object, own_object_or_libc()) {
    void *function = default_version(object, name);
    if (function != NULL && !is_passed_over(object)) {
      return function;
    }
  }
  return NULL;
}

size_t dynamic_symbols_count_definitions(const char *name) {
  size_t count = 0;
  FOR_EACH_OBJECT(object, _r_debug.r_map) {
    count += defines(object, name);
    if (is_libc(object)) {
      break;
    }
  }
  return count;
}

#else

DynamicSymbols dynamic_symbols_own(void) {
  return (DynamicSymbols){0};
}

void *dynamic_symbols_next(const char *name) {
  void *volatile function = dlsym(RTLD_NEXT, name); /* A tail call would change the caller. */
  return function;
}

size_t dynamic_symbols_count_definitions(const char *name) {
  (void)name;
  return 0;
}

#endif
