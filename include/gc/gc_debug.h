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
/* With the signatures of malloc and realloc, and so with no place to record. */
GC_ALLOCATES void *GC_debug_malloc_replacement(size_t size);
GC_API void *GC_debug_realloc_replacement(void *object, size_t size);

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
GC_API void (*GC_same_obj_print_proc)(void *derived, void *original);
GC_API void (*GC_is_valid_displacement_print_proc)(void *address);
GC_API void (*GC_is_visible_print_proc)(void *place);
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
#else
#define GC_MALLOC(size) GC_ALLOCATE_1(malloc, size)
#define GC_REALLOC(object, size) GC_ALLOCATE_2(realloc, object, size)
#endif
#define GC_MALLOC_ATOMIC(size) GC_ALLOCATE_1(malloc_atomic, size)
#define GC_MALLOC_UNCOLLECTABLE(size) GC_ALLOCATE_1(malloc_uncollectable, size)
#define GC_MALLOC_ATOMIC_UNCOLLECTABLE(size) GC_ALLOCATE_1(malloc_atomic_uncollectable, size)
#define GC_MALLOC_IGNORE_OFF_PAGE(size) GC_ALLOCATE_1(malloc_ignore_off_page, size)
#define GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(size) GC_ALLOCATE_1(malloc_atomic_ignore_off_page, size)
#define GC_STRDUP(text) GC_ALLOCATE_1(strdup, text)
#define GC_STRNDUP(text, limit) GC_ALLOCATE_2(strndup, text, limit)
#define GC_FREE(object) GC_VARIANT(free)(object)

#define GC_NEW(type) ((type *)GC_MALLOC(sizeof(type)))
#define GC_NEW_ATOMIC(type) ((type *)GC_MALLOC_ATOMIC(sizeof(type)))
#define GC_NEW_UNCOLLECTABLE(type) ((type *)GC_MALLOC_UNCOLLECTABLE(sizeof(type)))

#define GC_REGISTER_FINALIZER(object, finalizer, data, old_finalizer, old_data)                    \
  GC_VARIANT(register_finalizer)(object, finalizer, data, old_finalizer, old_data)
#define GC_REGISTER_FINALIZER_IGNORE_SELF(object, finalizer, data, old_finalizer, old_data)        \
  GC_VARIANT(register_finalizer_ignore_self)(object, finalizer, data, old_finalizer, old_data)
#define GC_REGISTER_FINALIZER_NO_ORDER(object, finalizer, data, old_finalizer, old_data)           \
  GC_VARIANT(register_finalizer_no_order)(object, finalizer, data, old_finalizer, old_data)
#define GC_REGISTER_FINALIZER_UNREACHABLE(object, finalizer, data, old_finalizer, old_data)        \
  GC_VARIANT(register_finalizer_unreachable)(object, finalizer, data, old_finalizer, old_data)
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

#endif
