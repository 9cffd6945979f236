/* Objects that find their descriptor through a type record, as two client kinds. */
#include "libgc/extras/record.h"
#include "libgc/internal.h"
#include "os/message.h"

#include <gc/gc_gcj.h>
#include <gc/gc_mark.h>

/* The descriptor is the type record's second word. */
#define THROUGH_TYPE ((0 - sizeof(void *) - GC_INDIR_PER_OBJ_BIAS) | GC_DS_PER_OBJECT)

/* Written once, under the collector's lock. */
int GC_gcj_kind;
int GC_gcj_debug_kind;

static void *make_kinds(void *index) {
  if (GC_gcj_kind == 0) {
    GC_word by_procedure = GC_MAKE_PROC((GC_word)index, 1);
    GC_gcj_kind = (int)GC_new_kind_inner(GC_new_free_list_inner(), THROUGH_TYPE, false, true);
    GC_gcj_debug_kind = (int)GC_new_kind_inner(GC_new_free_list_inner(), by_procedure, false, true);
  }
  return NULL;
}

static struct GC_ms_entry *no_procedure(GC_word *object, struct GC_ms_entry *top,
                                        struct GC_ms_entry *limit, GC_word environment) {
  (void)top, (void)limit, (void)environment;
  fatal("the object at %p needs a mark procedure, and GC_init_gcj_malloc was given none",
        (void *)object);
}

void GC_init_gcj_malloc(int index, void *procedure) {
  if (index < 0 || index >= GC_MAX_MARK_PROCS) {
    fatal("GC_init_gcj_malloc: %d is no mark procedure index", index);
  }
  GC_init();
  if (load_relaxed(&GC_gcj_kind) == 0) {
    libgc_set_reserved_proc((unsigned)index, procedure ? (GC_mark_proc)procedure : no_procedure);
  }
  GC_call_with_alloc_lock(make_kinds, (void *)(uintptr_t)index);
}

void GC_init_gcj_malloc_mp(unsigned index, GC_mark_proc procedure, size_t descriptor_offset) {
  if (descriptor_offset != GC_GCJ_MARK_DESCR_OFFSET) {
    fatal("GC_init_gcj_malloc_mp: a type's descriptor must be its second word, not at offset %zu",
          descriptor_offset);
  }
  GC_init_gcj_malloc((int)index, (void *)procedure);
}

static void *with_type(void *object, void *type) {
  if (object != NULL) {
    GC_ptr_store_and_dirty(object, type);
  }
  return object;
}

void *GC_gcj_malloc(size_t size, void *type) {
  return with_type(GC_generic_malloc(size, GC_gcj_kind), type);
}

void *GC_gcj_malloc_ignore_off_page(size_t size, void *type) {
  return with_type(GC_generic_malloc_ignore_off_page(size, GC_gcj_kind), type);
}

void *GC_debug_gcj_malloc(size_t size, void *type, const char *file, int line) {
  size = max_size(size, sizeof type);
  void *object = GC_generic_malloc(record_padded_size(size), GC_gcj_debug_kind);
  return with_type(record_attach(object, size, file, line), type);
}
