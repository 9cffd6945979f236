/* The GC_debug_ family: the plain calls, on objects that end in a record. */
#include "libgc/extras/describe.h"
#include "libgc/extras/record.h"
#include "os/message.h"

#include <gc/gc_mark.h>
#include <string.h>

size_t GC_debug_header_size = 0;

size_t GC_get_debug_header_size(void) {
  return 0;
}

void *GC_debug_malloc(size_t size, const char *file, int line) {
  return record_attach(GC_malloc(record_padded_size(size)), size, file, line);
}

void *GC_debug_malloc_atomic(size_t size, const char *file, int line) {
  return record_attach(GC_malloc_atomic(record_padded_size(size)), size, file, line);
}

void *GC_debug_malloc_uncollectable(size_t size, const char *file, int line) {
  return record_attach(GC_malloc_uncollectable(record_padded_size(size)), size, file, line);
}

void *GC_debug_malloc_atomic_uncollectable(size_t size, const char *file, int line) {
  return record_attach(GC_malloc_atomic_uncollectable(record_padded_size(size)), size, file, line);
}

void *GC_debug_malloc_ignore_off_page(size_t size, const char *file, int line) {
  return record_attach(GC_malloc_ignore_off_page(record_padded_size(size)), size, file, line);
}

void *GC_debug_malloc_atomic_ignore_off_page(size_t size, const char *file, int line) {
  void *object = GC_malloc_atomic_ignore_off_page(record_padded_size(size));
  return record_attach(object, size, file, line);
}

void *GC_debug_generic_or_special_malloc(size_t size, int kind, const char *file, int line) {
  void *object = GC_generic_or_special_malloc(record_padded_size(size), kind);
  return record_attach(object, size, file, line);
}

void *GC_debug_generic_malloc(size_t size, int kind, const char *file, int line) {
  return GC_debug_generic_or_special_malloc(size, kind, file, line);
}

void *GC_debug_malloc_uncollectable_replacement(size_t size) {
  return GC_debug_malloc_uncollectable(size, NULL, 0);
}

void *GC_debug_malloc_stubborn(size_t size, const char *file, int line) {
  return GC_debug_malloc(size, file, line);
}

void *GC_debug_malloc_replacement(size_t size) {
  return GC_debug_malloc(size, NULL, 0);
}

size_t GC_debug_usable_size(void *object) {
  const Record *record = record_of(object);
  return record != NULL ? record->size : GC_size(object);
}

void GC_debug_free(void *object) {
  Record *record = record_of(object);
  if (record != NULL) {
    if (!record_guard_is_intact(object, record)) {
      char description[MESSAGE_MAX / 2];
      libgc_describe_object(object, description, sizeof description);
      message("the object at %p (%s) was written past its end", object, description);
    }
    record_erase(record);
  } else if (object != NULL && GC_base(object) == object) {
    message("GC_debug_free: the object at %p has no debug record; it was freed before, written far "
            "past its end, or not made by a debug call",
            object);
  }
  GC_free(object);
}

void *GC_debug_realloc(void *object, size_t size, const char *file, int line) {
  if (object == NULL) {
    return GC_debug_malloc(size, file, line);
  }
  const Record *record = record_of(object);
  if (record == NULL) {
    return GC_realloc(object, size);
  }
  void *moved = NULL;
  if (size != 0) {
    moved =
        GC_debug_generic_or_special_malloc(size, GC_get_kind_and_size(object, NULL), file, line);
    if (moved == NULL) {
      return NULL;
    }
    memcpy(moved, object, min_size(size, record->size));
    GC_end_stubborn_change(moved);
  }
  GC_debug_free(object);
  return moved;
}

void *GC_debug_realloc_replacement(void *object, size_t size) {
  return GC_debug_realloc(object, size, NULL, 0);
}

void GC_debug_ptr_store_and_dirty(void *place, const void *value) {
  GC_ptr_store_and_dirty(GC_is_visible(place), GC_is_valid_displacement((void *)value));
}

/* With no header to step over, the rest are the plain calls. */

void GC_debug_register_displacement(size_t offset) {
  GC_register_displacement(offset);
}

int GC_debug_toggleref_add(void *object, int is_strong) {
  return GC_toggleref_add(object, is_strong);
}

void GC_debug_end_stubborn_change(const void *written) {
  GC_end_stubborn_change(written);
}

void GC_debug_register_finalizer(void *object, GC_finalization_proc finalizer, void *data,
                                 GC_finalization_proc *old_finalizer, void **old_data) {
  GC_register_finalizer(object, finalizer, data, old_finalizer, old_data);
}

void GC_debug_register_finalizer_ignore_self(void *object, GC_finalization_proc finalizer,
                                             void *data, GC_finalization_proc *old_finalizer,
                                             void **old_data) {
  GC_register_finalizer_ignore_self(object, finalizer, data, old_finalizer, old_data);
}

void GC_debug_register_finalizer_no_order(void *object, GC_finalization_proc finalizer, void *data,
                                          GC_finalization_proc *old_finalizer, void **old_data) {
  GC_register_finalizer_no_order(object, finalizer, data, old_finalizer, old_data);
}

void GC_debug_register_finalizer_unreachable(void *object, GC_finalization_proc finalizer,
                                             void *data, GC_finalization_proc *old_finalizer,
                                             void **old_data) {
  GC_register_finalizer_unreachable(object, finalizer, data, old_finalizer, old_data);
}
