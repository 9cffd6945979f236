/* Small calls that belong to no family. */
#include "gc/api/collect.h"
#include "gc/base/classes.h"
#include "os/base.h"

#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <link.h>
#include <string.h>

unsigned GC_get_version(void) {
  return GC_VERSION_MAJOR << 16 | GC_VERSION_MINOR << 8 | GC_VERSION_MICRO;
}

const char *GC_croft_version(void) {
  return CROFT_VERSION;
}

int GC_get_dont_add_byte_at_end(void) {
  return false;
}

/* As in libgc's usual build, pointers are taken as they are. To go on would free live objects. */
void GC_set_pointer_mask(GC_word mask) {
  if (mask != GC_get_pointer_mask()) {
    settings_abort("GC_set_pointer_mask(0x%lx): pointers cannot be masked", mask);
  }
}

GC_word GC_get_pointer_mask(void) {
  return ~(GC_word)0;
}

void GC_set_pointer_shift(unsigned bits) {
  if (bits != GC_get_pointer_shift()) {
    settings_abort("GC_set_pointer_shift(%u): pointers cannot be shifted", bits);
  }
}

unsigned GC_get_pointer_shift(void) {
  return 0;
}

/* The lock may be taken again, but has no shared mode. */
void *GC_call_with_reader_lock(GC_fn_type function, void *data, int publishes) {
  (void)publishes;
  return GC_call_with_alloc_lock(function, data);
}

/* Another thread may begin a collection between any two steps. */
void GC_finish_and_disable(void) {
  for (;;) {
    heap_lock();
    bool settled = heap.phase == PHASE_IDLE || GC_is_disabled() || heap_lock_depth > 1;
    if (settled) {
      GC_disable();
    }
    heap_unlock();
    if (settled) {
      return;
    }
    GC_collect_a_little();
  }
}

/* In no header. */
GC_API void GC_dirty_inner(const void *written);

void GC_dirty_inner(const void *written) {
  GC_end_stubborn_change(written);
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

void GC_noop1_ptr(volatile void *pointer) {
  GC_reachable_here(pointer);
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
