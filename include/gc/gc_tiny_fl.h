/* The sizes that a client's own free lists are built around; see <gc/gc_inline.h>. */
#ifndef GC_TINY_FL_H
#define GC_TINY_FL_H

/* Every object is a whole number of granules. */
#ifndef GC_GRANULE_BYTES
#define GC_GRANULE_BYTES 16
#define GC_GRANULE_WORDS 2
#endif
/* The length of an array of lists, in which list n holds objects of n granules. */
#ifndef GC_TINY_FREELISTS
#define GC_TINY_FREELISTS 25
#endif

#define GC_WORDS_TO_GRANULES(words) ((words) / GC_GRANULE_WORDS)
#define GC_GRANULE_PTRS GC_GRANULE_WORDS
#define GC_PTRS_TO_GRANULES(count) GC_WORDS_TO_GRANULES(count)
#define GC_PTRS_TO_WHOLE_GRANULES(count) GC_PTRS_TO_GRANULES((count) + (GC_GRANULE_PTRS - 1))
#define GC_RAW_BYTES_FROM_INDEX(index) (GC_GRANULE_BYTES * (index))

#endif
