/* Telling from an executable or a library which allocators it holds or calls. */
#pragma once

#include "symbols/elf_file.h"

typedef enum KnownAllocator {
  KNOWN_CROFT,
  KNOWN_JEMALLOC,
  KNOWN_MIMALLOC,
  KNOWN_TCMALLOC,
  KNOWN_TBB,
  KNOWN_SNMALLOC,
  KNOWN_RPMALLOC,
  KNOWN_COLLECTOR,
  KNOWN_GO,
  KNOWN_ALLOCATOR_COUNT
} KnownAllocator;

/* Each set has a bit for each KnownAllocator. */
typedef struct AllocatorUse {
  uint32_t provides; /* the file is that allocator's own shared library */
  uint32_t needs;    /* it is linked with such a library */
  uint32_t contains; /* it has a private copy */
  uint32_t calls;    /* it imports functions that the inspectors do not stand in for */
  bool hides_malloc; /* it defines a malloc that it does not export */
} AllocatorUse;

const char *allocator_name(KnownAllocator allocator);

AllocatorUse allocators_in(const ElfFile *file, const char *name);
