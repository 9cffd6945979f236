/* Allocation without a call, from free lists that the client keeps.
 *
 * The lists are an array of GC_TINY_FREELISTS pointers that starts as zero, belongs to one thread,
 * and lies where the collector searches. These objects get no spare byte, so a pointer just past
 * one does not keep it. A pointer-free list is not followed: its owner must mark the cells. */
#ifndef GC_INLINE_H
#define GC_INLINE_H

#include "gc.h"
#include "gc_tiny_fl.h"

#ifndef GC_ASSERT
#include <assert.h>
#define GC_ASSERT(condition) assert(condition)
#endif
#define GC_EXPECT(value, usual) __builtin_expect(value, usual)
#ifndef GC_PREFETCH_FOR_WRITE
#define GC_PREFETCH_FOR_WRITE(address) __builtin_prefetch(address, 1)
#endif

/* The kinds of GC_malloc_atomic and of GC_malloc. */
#define GC_I_PTRFREE 0
#define GC_I_NORMAL 1

GC_BEGIN_DECLARATIONS

/* Stores in `*list` some objects of `size` bytes, a whole number of granules, linked through their
 * first words; or null when memory has run out. */
GC_API void GC_generic_malloc_many(size_t size, int kind, void **list);
GC_ALLOCATES void *GC_malloc_kind(size_t size, int kind);
GC_ALLOCATES void *GC_malloc_kind_global(size_t size, int kind);
/* Prints nothing. */
GC_API void GC_print_free_list(int kind, size_t granules);

/* Until a list is first filled, it may hold a count instead: from 1, the granules that have been
 * allocated without it. Returns whether this request should do without it too. */
static __inline__ int GC_list_is_bypassed(void **GC_list, size_t GC_granules, GC_word GC_limit) {
  GC_word GC_count = (GC_word)*GC_list;
  if (GC_count == 0 || GC_count > GC_limit) {
    return 0;
  }
  *GC_list = (void *)(GC_count + GC_granules + 1);
  return 1;
}

/* The first object of a list, which is refilled if need be; null when memory has run out. */
static __inline__ void *GC_list_take(void **GC_list, size_t GC_granules, GC_word GC_limit,
                                     int GC_kind) {
  void *GC_object;
  void *GC_rest;
  if (GC_EXPECT((GC_word)*GC_list <= GC_limit + GC_TINY_FREELISTS + 1, 0)) {
    GC_generic_malloc_many(GC_RAW_BYTES_FROM_INDEX(GC_granules ? GC_granules : 1), GC_kind,
                           GC_list);
    if (!*GC_list) {
      return *GC_list;
    }
  }
  GC_object = *GC_list;
  GC_rest = GC_NEXT(GC_object);
  *GC_list = GC_rest;
  GC_PREFETCH_FOR_WRITE(GC_rest);
  if (GC_kind != GC_I_PTRFREE) {
    GC_end_stubborn_change(GC_list);
  }
  GC_reachable_here(GC_rest);
  return GC_object;
}

/* Always zero: with interior pointers on, each request grows by a byte. */
GC_API int GC_get_dont_add_byte_at_end(void);

GC_END_DECLARATIONS

/* Sets `result` to an object from `lists` and runs the statement `init`, which must overwrite the
 * link in its first word. An object too big for the lists comes from the expression `otherwise`, as
 * do the first `direct` granules of a list that starts as 1. */
#define GC_FAST_MALLOC_GRANS(result, granules, lists, direct, kind, otherwise, init)               \
  do {                                                                                             \
    size_t GC_index = (granules);                                                                  \
    if (GC_index >= GC_TINY_FREELISTS ||                                                           \
        GC_list_is_bypassed((lists) + GC_index, GC_index, direct)) {                               \
      (result) = (otherwise);                                                                      \
    } else if (((result) = GC_list_take((lists) + GC_index, GC_index, direct, kind)) != NULL) {    \
      init;                                                                                        \
    } else {                                                                                       \
      (result) = GC_get_oom_fn()(GC_RAW_BYTES_FROM_INDEX(GC_index));                               \
    }                                                                                              \
  } while (0)

#define GC_WORDS_TO_WHOLE_GRANULES(words) GC_WORDS_TO_GRANULES((words) + (GC_GRANULE_WORDS - 1))

#define GC_MALLOC_WORDS_KIND(result, words, lists, kind, init)                                     \
  GC_FAST_MALLOC_GRANS(result, GC_WORDS_TO_WHOLE_GRANULES(words), lists, 0, kind,                  \
                       GC_malloc_kind(GC_RAW_BYTES_FROM_INDEX(GC_index), kind), init)
#define GC_MALLOC_WORDS(result, words, lists)                                                      \
  GC_MALLOC_WORDS_KIND(result, words, lists, GC_I_NORMAL, GC_NEXT(result) = NULL)
#define GC_MALLOC_ATOMIC_WORDS(result, words, lists)                                               \
  GC_MALLOC_WORDS_KIND(result, words, lists, GC_I_PTRFREE, (void)0)

/* Sets `result` to a new pair. Its two values are computed first, so they may allocate too. */
#define GC_CONS(result, first, second, lists)                                                      \
  do {                                                                                             \
    void *GC_first = (void *)(first);                                                              \
    void *GC_second = (void *)(second);                                                            \
    GC_MALLOC_WORDS(result, 2, lists);                                                             \
    if (result) {                                                                                  \
      ((void **)(result))[0] = GC_first;                                                           \
      GC_ptr_store_and_dirty((void **)(result) + 1, GC_second);                                    \
      GC_reachable_here(GC_first);                                                                 \
    }                                                                                              \
  } while (0)

#endif
