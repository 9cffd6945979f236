/* Names that tune or show parts of libgc which Croft does not have. Each is listed in
   docs/libgc-compatibility.md. */
#include "os/base.h"

#include <gc/gc_inline.h>
#include <gc/gc_mark.h>

/* libgc exports these, but no header declares them and no known client reads them. */
EXPORT GC_word GC_arrays[1];
static void *empty_lists[GC_TINY_FREELISTS];
EXPORT void **const GC_objfreelist_ptr = empty_lists;
EXPORT void **const GC_aobjfreelist_ptr = empty_lists;
EXPORT void **const GC_uobjfreelist_ptr = empty_lists;
EXPORT void **const GC_auobjfreelist_ptr = empty_lists;

int GC_use_entire_heap;

/* These start at libgc's defaults. Anyone writes them, atomically. */
static int stored_rate = 10;
static int stored_attempts = 1;
static GC_word stored_bytes_per_finalizer = 10000;

void GC_set_rate(int rate) {
  store_relaxed(&stored_rate, rate);
}

int GC_get_rate(void) {
  return load_relaxed(&stored_rate);
}

void GC_set_max_prior_attempts(int attempts) {
  store_relaxed(&stored_attempts, attempts);
}

int GC_get_max_prior_attempts(void) {
  return load_relaxed(&stored_attempts);
}

void GC_set_allocd_bytes_per_finalizer(GC_word bytes) {
  store_relaxed(&stored_bytes_per_finalizer, bytes);
}

GC_word GC_get_allocd_bytes_per_finalizer(void) {
  return load_relaxed(&stored_bytes_per_finalizer);
}

void GC_change_stubborn(const void *object) {
  (void)object;
}

void GC_debug_change_stubborn(const void *object) {
  (void)object;
}

void GC_print_free_list(int kind, size_t granules) {
  (void)kind, (void)granules;
}

void GC_dump_regions(void) {}
void GC_dump_finalization(void) {}
void GC_push_finalizer_structures(void) {}
void GC_deinit(void) {}
