/* Small calls that belong to no family. */
#include "gc/base/classes.h"
#include "gc/cycle/collect.h"
#include "os/base.h"

#include <gc/gc_mark.h>
#include <link.h>
#include <string.h>

unsigned GC_get_version(void) {
  return GC_VERSION_MAJOR << 16 | GC_VERSION_MINOR << 8 | GC_VERSION_MICRO;
}

int GC_incremental_protection_needs(void) {
  return GC_PROTECTS_NONE;
}

size_t GC_get_size_map_at(int size) {
  if ((unsigned)size >= TABLED_REQUESTS) {
    return SIZE_MAX;
  }
  return load_acquire(&collector_started) ? classes.all[classes.of_request[size]].size : 0;
}

void *GC_malloc_stubborn(size_t size) {
  return GC_malloc(size);
}

void GC_noop1(GC_word value) {
  GC_reachable_here(value);
}

void *GC_clear_stack(void *result) {
  char below[2 * KIB]; /* little enough for a fiber's stack */
  explicit_bzero(below, sizeof below);
  return result;
}

static int holds_in_data(struct dl_phdr_info *object, size_t size, void *address) {
  (void)size;
  for (size_t i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t offset = (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) && offset < segment->p_memsz) {
      return true;
    }
  }
  return false;
}

int GC_is_tmp_root(void *address) {
  return dl_iterate_phdr(holds_in_data, address);
}
