/* Finalization for a whole kind, with no registration for each object. */
#ifndef GC_DISCLAIM_H
#define GC_DISCLAIM_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

/* Locked. Sees each object of its kind that is about to be reclaimed, but not those passed to
 * GC_free. A non-zero result keeps the object until the next collection. */
typedef int (*GC_disclaim_proc)(void *object);
/* With `keep_referents`, whatever such an object points to is still intact at that moment. */
GC_API void GC_register_disclaim_proc(int kind, GC_disclaim_proc procedure, int keep_referents);

struct GC_finalizer_closure {
  GC_finalization_proc proc; /* locked, and must not revive the object */
  void *cd;                  /* its second argument */
};
/* Call before GC_finalized_malloc. */
GC_API void GC_init_finalized_malloc(void);
/* A zeroed object that is passed to `closure` when it dies. It starts one word after its GC_base,
 * and so is aligned to a word only. */
GC_ALLOCATES void *GC_finalized_malloc(size_t size, const struct GC_finalizer_closure *closure);

GC_END_DECLARATIONS

#endif
