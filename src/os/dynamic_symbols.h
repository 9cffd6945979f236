/* Reading the symbol tables of loaded objects. These calls take no lock and call nothing, not even
   strcmp, so they work in a signal handler, and before a sanitizer's interceptors are ready. */
#pragma once

#include "os/base.h"

#include <link.h>

#define LIBC_ALONE_DEFINES "gnu_get_libc_version"

typedef ElfW(Sym) DynamicSymbol;

typedef struct DynamicSymbols {
  uintptr_t bias;
  DynamicSymbol *entries; /* NULL in a static program */
  const char *names;
  const uint32_t *gnu_hash, *sysv_hash; /* either may be NULL */
  const uint16_t *versions;             /* NULL, or one for each entry */
  uintptr_t tables_end;                 /* of the last of the tables that the loader only reads */
} DynamicSymbols;

typedef ElfW(Phdr) SegmentHeader;

/* The object's segment of this type that holds `address`, or its first if that is zero; or NULL. */
const SegmentHeader *dynamic_symbols_segment(const struct dl_phdr_info *object, uint32_t type,
                                             uintptr_t address);

DynamicSymbols dynamic_symbols_in(const struct dl_phdr_info *object);

/* Those of the object that this code is in, if they stand in for the C library's: it is glibc, and
   comes later in the order of lookup. Otherwise an empty table. */
DynamicSymbols dynamic_symbols_own(void);

/* The entries that may be definitions are those from `*first` up to the result. */
size_t dynamic_symbols_range(const DynamicSymbols *symbols, size_t *first);

/* The first function of this name past the entry `after`, which may be NULL. A name has an entry
   for each of its versions. */
DynamicSymbol *dynamic_symbols_find(const DynamicSymbols *symbols, const char *name,
                                    const DynamicSymbol *after);

/* What dlsym(RTLD_NEXT) gives for a function that the C library has too. NULL in a static program.
   It passes over tcmalloc and mimalloc, whose functions call ones that this library stands in for.
   On a C library other than glibc it is dlsym, with its locks. */
void *dynamic_symbols_next(const char *name);

/* The function of this name in the object that holds `code`, or NULL. This one call takes the
   loader's lock. */
void *dynamic_symbols_beside(const void *code, const char *name);

/* How many objects define the function, from the program up to and with the C library. */
size_t dynamic_symbols_count_definitions(const char *name);
