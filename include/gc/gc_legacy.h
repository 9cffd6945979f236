/* Part of <gc/gc.h>: names that are here because older source uses them. */
#ifndef GC_LEGACY_H
#define GC_LEGACY_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

/* The variables behind the GC_get_ and GC_set_ calls of the same names. Prefer the calls. */
GC_API GC_word GC_gc_no;
GC_API int GC_parallel;
GC_API int GC_all_interior_pointers;
GC_API int GC_no_dls;
GC_API int GC_find_leak;
GC_API int GC_finalize_on_demand;
GC_API int GC_java_finalization;
GC_API int GC_dont_expand;
GC_API int GC_dont_precollect;
GC_API int GC_full_freq;
GC_API GC_word GC_free_space_divisor;
GC_API GC_word GC_max_retries;
GC_API GC_word GC_non_gc_bytes;
GC_API unsigned long GC_time_limit;
GC_API GC_oom_func GC_oom_fn;
GC_API GC_on_heap_resize_proc GC_on_heap_resize;
GC_API GC_finalizer_notifier_proc GC_finalizer_notifier;
/* The depth of GC_disable calls. */
GC_API int GC_dont_gc;
/* The highest address of the main thread's stack, read afresh at each collection. */
GC_API char *GC_stackbottom;

/* Settings for mechanisms that Croft does not have. Each reads back what was stored. */
GC_API int GC_use_entire_heap;
GC_API void GC_set_dont_precollect(int on);
GC_API int GC_get_dont_precollect(void);
GC_API void GC_set_non_gc_bytes(GC_word bytes);
GC_API GC_word GC_get_non_gc_bytes(void);
GC_API void GC_set_rate(int rate);
GC_API int GC_get_rate(void);
GC_API void GC_set_max_prior_attempts(int attempts);
GC_API int GC_get_max_prior_attempts(void);
GC_API void GC_set_allocd_bytes_per_finalizer(GC_word bytes);
GC_API GC_word GC_get_allocd_bytes_per_finalizer(void);

/* A stubborn object is an ordinary one. */
GC_API void *GC_malloc_stubborn(size_t size);
GC_API void *GC_debug_malloc_stubborn(size_t size, const char *file, int line);
GC_API void GC_change_stubborn(const void *object);
GC_API void GC_debug_change_stubborn(const void *object);
#define GC_MALLOC_STUBBORN(size) GC_MALLOC(size)
#define GC_NEW_STUBBORN(type) GC_NEW(type)
#define GC_CHANGE_STUBBORN(object) GC_change_stubborn(object)

/* The first two log the heap's statistics. The others print nothing. */
GC_API void GC_dump(void);
GC_API void GC_dump_named(const char *title);
GC_API void GC_dump_regions(void);
GC_API void GC_dump_finalization(void);

GC_END_DECLARATIONS

#endif
