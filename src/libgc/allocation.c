/* libgc's calls that allocate, free and look up objects. */

#include "gc/api/allocate.h"
#include "gc/api/collect.h"
#include "gc/dirty/written.h"

#include <gc/gc_inline.h>
#include <gc/gc_typed.h>

void *GC_malloc(size_t size) {
  return allocate(size, KIND_NORMAL);
}

void *GC_malloc_atomic(size_t size) {
  return allocate(size, KIND_POINTER_FREE);
}

void *GC_malloc_uncollectable(size_t size) {
  return allocate_slowly(size, KIND_UNCOLLECTABLE);
}

void *GC_malloc_atomic_uncollectable(size_t size) {
  return allocate_slowly(size, KIND_POINTER_FREE_UNCOLLECTABLE);
}

ALWAYS_INLINE void *held_near(size_t size, unsigned kind) {
  return likely(size < TABLED_REQUESTS) ? allocate(size, kind) : allocate_held_near(size, kind);
}

void *GC_malloc_ignore_off_page(size_t size) {
  return held_near(size, KIND_NORMAL);
}

void *GC_malloc_atomic_ignore_off_page(size_t size) {
  return held_near(size, KIND_POINTER_FREE);
}

static inline unsigned checked(int kind) {
  if (unlikely(!kinds_exists((unsigned)kind))) {
    settings_abort("there is no object kind %d", kind);
  }
  return (unsigned)kind;
}

void *GC_generic_malloc(size_t size, int kind) {
  return allocate(size, checked(kind));
}

void *GC_malloc_kind(size_t size, int kind) {
  return allocate(size, checked(kind));
}

void *GC_malloc_kind_global(size_t size, int kind) {
  return GC_malloc_kind(size, kind);
}

void *GC_generic_or_special_malloc(size_t size, int kind) {
  return GC_malloc_kind(size, kind);
}

void *GC_generic_malloc_ignore_off_page(size_t size, int kind) {
  return held_near(size, checked(kind));
}

void *GC_generic_malloc_uncollectable(size_t size, int kind) {
  heap_lock();
  unsigned twin = kinds_uncollectable_twin(checked(kind));
  heap_unlock();
  return allocate_slowly(size, twin);
}

void *GC_memalign(size_t alignment, size_t size) {
  if (alignment <= GRANULE) {
    return GC_malloc(size);
  }
  size_t power = (size_t)2 << highest_bit(min_size(alignment - 1, PTRDIFF_MAX));
  return allocate_aligned(size, power, KIND_NORMAL);
}

void GC_generic_malloc_many(size_t size, int kind, void **result) {
  allocate_list(size, checked(kind), result);
}

void *GC_malloc_many(size_t size) {
  collector_start();
  void *list = NULL;
  allocate_list(min_size(size, PTRDIFF_MAX) + classes.padding, KIND_NORMAL, &list);
  return list;
}

GC_descr GC_make_descriptor(const GC_word *bits, size_t words) {
  heap_lock();
  GC_descr descriptor = kinds_describe(bits, words);
  heap_unlock();
  return descriptor;
}

/* A trailer serves as the padding too. An impossible size stays impossible. */
static inline size_t with_trailer(size_t size, size_t trailer) {
  return size < PTRDIFF_MAX ? size + trailer - classes.padding : size;
}

/* The end of a new object, unless the out-of-memory function has supplied something else. */
static char *typed_end(void *object, unsigned kind) {
  Cell cell = heap_object(object);
  return cell.start != NULL && cell.home.block->kind == kind
             ? cell.start + block_cell_size(cell.home.block)
             : NULL;
}

ALWAYS_INLINE void *typed(size_t size, GC_descr descriptor, bool near) {
  unsigned kind = descriptor_is_procedural(descriptor) ? KIND_TYPED_PROCEDURE : KIND_TYPED;
  size = with_trailer(size, sizeof descriptor);
  Mutator *self = mutator_active;
  CellBin *bin = self != NULL && size < TABLED_REQUESTS
                     ? &self->cache.bins[kind][classes.of_request[size]]
                     : NULL;
  void *object = NULL;
  char *end = NULL;
  if (likely(bin != NULL && cache_pop(bin, &object))) {
    end = (char *)object + bin->cell_size;
  } else {
    object = near ? allocate_held_near(size, kind) : allocate_slowly(size, kind);
    end = typed_end(object, kind);
  }
  if (likely(end != NULL)) {
    store_release((GC_descr *)end - 1, descriptor);
  }
  return object;
}

void *GC_malloc_explicitly_typed(size_t size, GC_descr descriptor) {
  return typed(size, descriptor, false);
}

void *GC_malloc_explicitly_typed_ignore_off_page(size_t size, GC_descr descriptor) {
  return typed(size, descriptor, true);
}

void *GC_calloc_explicitly_typed(size_t count, size_t element_size, GC_descr descriptor) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, element_size, &size)) {
    return GC_malloc(SIZE_MAX);
  }
  if (count == 1 || descriptor == 0) {
    return GC_malloc_explicitly_typed(size, descriptor);
  }
  if (element_size % sizeof(void *) != 0 || descriptor_is_procedural(descriptor) || size == 0) {
    return GC_malloc(size);
  }
  void *object = allocate(with_trailer(size, sizeof(ArrayTrailer)), KIND_TYPED_ARRAY);
  char *end = typed_end(object, KIND_TYPED_ARRAY);
  if (end != NULL) {
    ArrayTrailer *trailer = (ArrayTrailer *)end - 1;
    trailer->element_size = element_size;
    trailer->descriptor = descriptor;
    store_release(&trailer->count, count);
  }
  return object;
}

void GC_free(void *object) {
  allocate_free(object);
}

void *GC_realloc(void *object, size_t size) {
  if (object == NULL) {
    return GC_malloc(size);
  }
  if (size == 0) {
    allocate_free(object);
    return NULL;
  }
  return allocate_resize(object, size);
}

void *GC_base(void *address) {
  return heap_object(address).start;
}

int GC_is_heap_ptr(const void *address) {
  const Range *range = space_find(&heap.pages.space, address);
  return range != NULL && cell_in_range(range, address).start != NULL;
}

int GC_get_kind_and_size(const void *object, size_t *size) {
  const Range *range = space_find(&heap.pages.space, object);
  const Block *block = range != NULL ? cell_in_range(range, object).home.block : NULL;
  if (size != NULL) {
    *size = block != NULL ? block_cell_size(block) : 0;
  }
  return block != NULL ? block->kind : KIND_POINTER_FREE;
}

size_t GC_size(const void *object) {
  size_t size = 0;
  GC_get_kind_and_size(object, &size);
  return size;
}

void GC_end_stubborn_change(const void *object) {
  dirty_report(object);
}

void GC_ptr_store_and_dirty(void *place, const void *pointer) {
  store_relaxed((const void **)place, pointer);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  GC_end_stubborn_change(place);
  GC_reachable_here(pointer);
}
