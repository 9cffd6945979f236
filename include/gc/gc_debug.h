/* Part of <gc/gc.h>: the checking calls, and the upper-case macros that pick them under GC_DEBUG.
 *
 * A debug object ends in guard bytes and a record of where it was allocated. Leak reports name that
 * place, and freeing or resizing the object reports a write past its end. */
#ifndef GC_DEBUG_H
#define GC_DEBUG_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

#define GC_EXTRAS __FILE__, __LINE__
/* Clients that wrap these calls pass the two parameters on by these names. */
#define GC_EXTRA_PARAMS const char *s, int i

GC_ALLOCATES void *GC_debug_malloc(size_t size, const char *file, int line);
GC_ALLOCATES void *GC_debug_malloc_atomic(size_t size, const char *file, int line);
GC_ALLOCATES void *GC_debug_malloc_uncollectable(size_t size, const char *file, int line);
GC_ALLOCATES void *GC_debug_malloc_atomic_uncollectable(size_t size, const char *file, int line);
GC_ALLOCATES void *GC_debug_malloc_ignore_off_page(size_t size, const char *file, int line);
GC_ALLOCATES void *GC_debug_malloc_atomic_ignore_off_page(size_t size, const char *file, int line);
GC_API GC_ATTR_MALLOC char *GC_debug_strdup(const char *text, const char *file, int line);
GC_API GC_ATTR_MALLOC char *GC_debug_strndup(const char *text, size_t limit, const char *file,
                                             int line);
GC_API void *GC_debug_realloc(void *object, size_t size, const char *file, int line);
GC_API void GC_debug_free(void *object);
GC_API GC_ATTR_MALLOC wchar_t *GC_debug_wcsdup(const wchar_t *text, const char *file, int line);
GC_API void *GC_debug_reallocf(void *object, size_t size, const char *file, int line);
GC_API void GC_debug_freezero(void *object, size_t size);
/* As GC_size, but without the guard and the record. No other libgc has this call. */
GC_API size_t GC_debug_usable_size(void *object);
/* With the signatures of malloc and realloc, and so with no place to record. */
GC_ALLOCATES void *GC_debug_malloc_replacement(size_t size);
GC_API void *GC_debug_realloc_replacement(void *object, size_t size);
GC_ALLOCATES void *GC_debug_malloc_uncollectable_replacement(size_t size);
GC_API void *GC_debug_reallocf_replacement(void *object, size_t size);

GC_API int GC_debug_toggleref_add(void *object, int is_strong);
GC_API void GC_debug_register_displacement(size_t offset);
GC_API void GC_debug_end_stubborn_change(const void *written);
GC_API void GC_debug_ptr_store_and_dirty(void *place, const void *value);
GC_API void GC_debug_register_finalizer(void *object, GC_finalization_proc finalizer, void *data,
                                        GC_finalization_proc *old_finalizer, void **old_data);
GC_API void GC_debug_register_finalizer_ignore_self(void *object, GC_finalization_proc finalizer,
                                                    void *data, GC_finalization_proc *old_finalizer,
                                                    void **old_data);
GC_API void GC_debug_register_finalizer_no_order(void *object, GC_finalization_proc finalizer,
                                                 void *data, GC_finalization_proc *old_finalizer,
                                                 void **old_data);
GC_API void GC_debug_register_finalizer_unreachable(void *object, GC_finalization_proc finalizer,
                                                    void *data, GC_finalization_proc *old_finalizer,
                                                    void **old_data);

/* Each check returns its first argument. One that fails calls the matching procedure below, which
 * aborts unless the client has replaced it. */

/* Both addresses are in one object, or both outside the heap. */
GC_API void *GC_same_obj(void *derived, void *original);
/* Outside the heap, or an address that keeps its object alive when stored in the heap. */
GC_API void *GC_is_valid_displacement(void *address);
/* The place is aligned, as every pointer that the collector finds must be. */
GC_API void *GC_is_visible(void *place);
typedef void (*GC_same_obj_print_proc_t)(void *derived, void *original);
typedef void (*GC_valid_ptr_print_proc_t)(void *address);
GC_API GC_same_obj_print_proc_t GC_same_obj_print_proc;
GC_API GC_valid_ptr_print_proc_t GC_is_valid_displacement_print_proc;
GC_API GC_valid_ptr_print_proc_t GC_is_visible_print_proc;
GC_API void GC_set_same_obj_print_proc(GC_same_obj_print_proc_t report);
GC_API GC_same_obj_print_proc_t GC_get_same_obj_print_proc(void);
GC_API void GC_set_is_valid_displacement_print_proc(GC_valid_ptr_print_proc_t report);
GC_API GC_valid_ptr_print_proc_t GC_get_is_valid_displacement_print_proc(void);
GC_API void GC_set_is_visible_print_proc(GC_valid_ptr_print_proc_t report);
GC_API GC_valid_ptr_print_proc_t GC_get_is_visible_print_proc(void);
/* Both move `*pointer` within its object. The first returns the new value, the second the old. */
GC_API void *GC_pre_incr(void **pointer, ptrdiff_t bytes);
GC_API void *GC_post_incr(void **pointer, ptrdiff_t bytes);

GC_END_DECLARATIONS

#ifdef GC_DEBUG
#define GC_VARIANT(name) GC_debug_##name
#define GC_ALLOCATE_1(name, a) GC_debug_##name(a, GC_EXTRAS)
#define GC_ALLOCATE_2(name, a, b) GC_debug_##name(a, b, GC_EXTRAS)

#define GC_PTR_ADD3(pointer, count, type) ((type)GC_same_obj((pointer) + (count), (pointer)))
#define GC_PRE_INCR3(pointer, count, type)                                                         \
  ((type)GC_pre_incr((void **)&(pointer), (ptrdiff_t)sizeof(*(pointer)) * (count)))
#define GC_POST_INCR3(pointer, count, type)                                                        \
  ((type)GC_post_incr((void **)&(pointer), (ptrdiff_t)sizeof(*(pointer)) * (count)))
#define GC_PTR_ADD(pointer, count) GC_PTR_ADD3(pointer, count, __typeof__(pointer))
#define GC_PRE_INCR(pointer, count) GC_PRE_INCR3(pointer, count, __typeof__(pointer))
#define GC_POST_INCR(pointer) GC_POST_INCR3(pointer, 1, __typeof__(pointer))
#define GC_POST_DECR(pointer) GC_POST_INCR3(pointer, -1, __typeof__(pointer))
#define GC_PTR_STORE(place, value)                                                                 \
  (*(void **)GC_is_visible((void *)(place)) = GC_is_valid_displacement((void *)(value)))
#else
#define GC_VARIANT(name) GC_##name
#define GC_ALLOCATE_1(name, a) GC_##name(a)
#define GC_ALLOCATE_2(name, a, b) GC_##name(a, b)

#define GC_PTR_ADD(pointer, count) ((pointer) + (count))
#define GC_PRE_INCR(pointer, count) ((pointer) += (count))
#define GC_POST_INCR(pointer) ((pointer)++)
#define GC_POST_DECR(pointer) ((pointer)--)
#define GC_PTR_STORE(place, value) (*(void **)(place) = (void *)(value))
#endif

#ifdef GC_DEBUG_REPLACEMENT
#define GC_MALLOC(size) GC_debug_malloc_replacement(size)
#define GC_REALLOC(object, size) GC_debug_realloc_replacement(object, size)
#define GC_REALLOCF(object, size) GC_debug_reallocf_replacement(object, size)
#else
#define GC_MALLOC(size) GC_ALLOCATE_1(malloc, size)
#define GC_REALLOC(object, size) GC_ALLOCATE_2(realloc, object, size)
#define GC_REALLOCF(object, size) GC_ALLOCATE_2(reallocf, object, size)
#endif
#define GC_MALLOC_ATOMIC(size) GC_ALLOCATE_1(malloc_atomic, size)
#define GC_MALLOC_UNCOLLECTABLE(size) GC_ALLOCATE_1(malloc_uncollectable, size)
#define GC_MALLOC_ATOMIC_UNCOLLECTABLE(size) GC_ALLOCATE_1(malloc_atomic_uncollectable, size)
#define GC_MALLOC_IGNORE_OFF_PAGE(size) GC_ALLOCATE_1(malloc_ignore_off_page, size)
#define GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(size) GC_ALLOCATE_1(malloc_atomic_ignore_off_page, size)
#define GC_STRDUP(text) GC_ALLOCATE_1(strdup, text)
#define GC_STRNDUP(text, limit) GC_ALLOCATE_2(strndup, text, limit)
#define GC_FREE(object) GC_VARIANT(free)(object)
#define GC_WCSDUP(text) GC_ALLOCATE_1(wcsdup, text)
#define GC_FREEZERO(object, size) GC_VARIANT(freezero)(object, size)
#define GC_FREEZEROALL(object) GC_FREEZERO(object, ~(size_t)0)

#define GC_NEW(type) ((type *)GC_MALLOC(sizeof(type)))
#define GC_NEW_ATOMIC(type) ((type *)GC_MALLOC_ATOMIC(sizeof(type)))
#define GC_NEW_UNCOLLECTABLE(type) ((type *)GC_MALLOC_UNCOLLECTABLE(sizeof(type)))

/* A product that overflows becomes a size that no allocation can meet. */
static __inline__ size_t GC_array_size(size_t GC_count, size_t GC_each) {
  size_t GC_total;
  return __builtin_mul_overflow(GC_count, GC_each, &GC_total) ? ~(size_t)0 >> 1 : GC_total;
}
#define GC_NEW_ARRAY(type, count) ((type *)GC_MALLOC(GC_array_size(count, sizeof(type))))
#define GC_NEW_ATOMIC_ARRAY(type, count)                                                           \
  ((type *)GC_MALLOC_ATOMIC(GC_array_size(count, sizeof(type))))
#define GC_NEW_UNCOLLECTABLE_ARRAY(type, count)                                                    \
  ((type *)GC_MALLOC_UNCOLLECTABLE(GC_array_size(count, sizeof(type))))

#define GC_REGISTER_FINALIZER(object, finalizer, data, old_finalizer, old_data)                    \
  GC_VARIANT(register_finalizer)(object, finalizer, data, old_finalizer, old_data)
#define GC_REGISTER_FINALIZER_IGNORE_SELF(object, finalizer, data, old_finalizer, old_data)        \
  GC_VARIANT(register_finalizer_ignore_self)(object, finalizer, data, old_finalizer, old_data)
#define GC_REGISTER_FINALIZER_NO_ORDER(object, finalizer, data, old_finalizer, old_data)           \
  GC_VARIANT(register_finalizer_no_order)(object, finalizer, data, old_finalizer, old_data)
#define GC_REGISTER_FINALIZER_UNREACHABLE(object, finalizer, data, old_finalizer, old_data)        \
  GC_VARIANT(register_finalizer_unreachable)(object, finalizer, data, old_finalizer, old_data)
#define GC_TOGGLEREF_ADD(object, is_strong) GC_VARIANT(toggleref_add)(object, is_strong)
#define GC_REGISTER_DISPLACEMENT(offset) GC_VARIANT(register_displacement)(offset)
#define GC_END_STUBBORN_CHANGE(written) GC_VARIANT(end_stubborn_change)(written)
#define GC_PTR_STORE_AND_DIRTY(place, value) GC_VARIANT(ptr_store_and_dirty)(place, value)

/* With GC_base, a debug build also runs on libgc, whose debug objects start with a header. */
#ifdef GC_DEBUG
#define GC_LINK_TARGET(object) GC_base((void *)(object))
#else
#define GC_LINK_TARGET(object) (object)
#endif
#define GC_GENERAL_REGISTER_DISAPPEARING_LINK(link, object)                                        \
  GC_general_register_disappearing_link(link, GC_LINK_TARGET(object))
#define GC_REGISTER_LONG_LINK(link, object) GC_register_long_link(link, GC_LINK_TARGET(object))
/* These two take any address in the object. */
#define GC_GENERAL_REGISTER_DISAPPEARING_LINK_SAFE(link, object)                                   \
  GC_general_register_disappearing_link(link, GC_base_C(object))
#define GC_REGISTER_LONG_LINK_SAFE(link, object) GC_register_long_link(link, GC_base_C(object))

#endif
