/* Objects whose first word points to a type record, in whose second word is their descriptor (see
 * <gc/gc_mark.h>). That pointer does not keep the record alive. */
#ifndef GC_GCJ_H
#define GC_GCJ_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

#define GC_GCJ_MARK_DESCR_OFFSET GC_SIZEOF_PTR

/* Call first. Installs `procedure`, a GC_mark_proc, at an index below GC_RESERVED_MARK_PROCS for
 * descriptors to name. It also marks every debug object, with an environment of 1. */
GC_API void GC_init_gcj_malloc(int index, void *procedure);
GC_API int GC_gcj_kind;
GC_API int GC_gcj_debug_kind;

/* The result is zero but for `type` in its first word. */
GC_ALLOCATES void *GC_gcj_malloc(size_t size, void *type);
GC_ALLOCATES void *GC_gcj_malloc_ignore_off_page(size_t size, void *type);
GC_ALLOCATES void *GC_debug_gcj_malloc(size_t size, void *type, const char *file, int line);

GC_END_DECLARATIONS

#define GC_GCJ_MALLOC(size, type) GC_ALLOCATE_2(gcj_malloc, size, type)
#ifdef GC_DEBUG
#define GC_GCJ_MALLOC_IGNORE_OFF_PAGE(size, type) GC_GCJ_MALLOC(size, type)
#else
#define GC_GCJ_MALLOC_IGNORE_OFF_PAGE(size, type) GC_gcj_malloc_ignore_off_page(size, type)
#endif

#endif
