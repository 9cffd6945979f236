/* Back pointers, which libgc records only in a special build. Croft has no such build: these
 * declarations let source compile, and a call of one does not link. */
#ifndef GC_BACKPTR_H
#define GC_BACKPTR_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

typedef enum {
  GC_UNREFERENCED,
  GC_NO_SPACE,
  GC_REFD_FROM_ROOT,
  GC_REFD_FROM_REG,
  GC_REFD_FROM_HEAP,
  GC_FINALIZER_REFD
} GC_ref_kind;

GC_API GC_ref_kind GC_get_back_ptr_info(void *object, void **referrer, size_t *offset);
GC_API void GC_print_backtrace(void *object);
GC_API void GC_generate_random_backtrace(void);
GC_API void *GC_generate_random_heap_address(void);
GC_API void *GC_generate_random_valid_address(void);

GC_END_DECLARATIONS

#endif
