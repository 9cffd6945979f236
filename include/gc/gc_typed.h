/* Objects in which only chosen words are pointers. */
#ifndef GC_TYPED_H
#define GC_TYPED_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

/* Bit n of a bitmap is set when word n of the object may hold a pointer. */
typedef GC_word *GC_bitmap;
#define GC_WORDSZ (sizeof(GC_word) * 8)
#define GC_get_bit(bitmap, n) (1 & (bitmap)[(n) / GC_WORDSZ] >> (n) % GC_WORDSZ)
#define GC_set_bit(bitmap, n) ((bitmap)[(n) / GC_WORDSZ] |= 1UL << (n) % GC_WORDSZ)

/* In words: where a member is, how long a type is, and how long its bitmap is. */
#define GC_WORD_OFFSET(type, member) (offsetof(type, member) / sizeof(GC_word))
#define GC_WORD_LEN(type) (sizeof(type) / sizeof(GC_word))
#define GC_OFFSETOF_IN_PTRS(type, member) GC_WORD_OFFSET(type, member)
#define GC_SIZEOF_IN_PTRS(type) GC_WORD_LEN(type)
#define GC_BITMAP_SIZE(type) ((GC_WORD_LEN(type) + (GC_WORDSZ - 1)) / GC_WORDSZ)

/* A descriptor lasts for ever: make one for each type, not for each object. */
typedef GC_word GC_descr;
GC_API GC_descr GC_make_descriptor(const GC_word *bitmap, size_t bits);

/* The results are zeroed. Do not pass them to GC_realloc. */
GC_ALLOCATES void *GC_malloc_explicitly_typed(size_t size, GC_descr layout);
GC_ALLOCATES void *GC_malloc_explicitly_typed_ignore_off_page(size_t size, GC_descr layout);
/* An array, in which every element has this layout. */
GC_API GC_ATTR_MALLOC void *GC_calloc_explicitly_typed(size_t count, size_t size, GC_descr layout);

/* The same in two steps, of which the second may be repeated. The first returns whether the array's
 * size is possible. `prepared_size` is that of the structure. */
#define GC_CALLOC_TYPED_DESCR_WORDS 8
struct GC_calloc_typed_descr_s {
  GC_word opaque[GC_CALLOC_TYPED_DESCR_WORDS];
};
GC_API int GC_calloc_prepare_explicitly_typed(struct GC_calloc_typed_descr_s *prepared,
                                              size_t prepared_size, size_t count, size_t size,
                                              GC_descr layout);
GC_API GC_ATTR_MALLOC void *
GC_calloc_do_explicitly_typed(const struct GC_calloc_typed_descr_s *prepared, size_t prepared_size);

GC_END_DECLARATIONS

#ifdef GC_DEBUG
#define GC_MALLOC_EXPLICITLY_TYPED(size, layout) ((void)(layout), GC_MALLOC(size))
#define GC_MALLOC_EXPLICITLY_TYPED_IGNORE_OFF_PAGE(size, layout)                                   \
  ((void)(layout), GC_MALLOC_IGNORE_OFF_PAGE(size))
#define GC_CALLOC_EXPLICITLY_TYPED(count, size, layout)                                            \
  ((void)(layout), GC_MALLOC((count) * (size)))
#else
#define GC_MALLOC_EXPLICITLY_TYPED(size, layout) GC_malloc_explicitly_typed(size, layout)
#define GC_MALLOC_EXPLICITLY_TYPED_IGNORE_OFF_PAGE(size, layout)                                   \
  GC_malloc_explicitly_typed_ignore_off_page(size, layout)
#define GC_CALLOC_EXPLICITLY_TYPED(count, size, layout)                                            \
  GC_calloc_explicitly_typed(count, size, layout)
#endif

#endif
