/* Typed arrays whose layout is described once, and allocated many times. */
#include "os/base.h"

#include <gc/gc_typed.h>

enum { COUNT, ELEMENT_SIZE, LAYOUT };

int GC_calloc_prepare_explicitly_typed(struct GC_calloc_typed_descr_s *prepared,
                                       size_t prepared_size, size_t count, size_t size,
                                       GC_descr layout) {
  (void)prepared_size;
  *prepared = (struct GC_calloc_typed_descr_s){
      .opaque = {[COUNT] = count, [ELEMENT_SIZE] = size, [LAYOUT] = layout}};
  return !__builtin_mul_overflow(count, size, &size);
}

void *GC_calloc_do_explicitly_typed(const struct GC_calloc_typed_descr_s *prepared,
                                    size_t prepared_size) {
  (void)prepared_size;
  return GC_calloc_explicitly_typed(prepared->opaque[COUNT], prepared->opaque[ELEMENT_SIZE],
                                    prepared->opaque[LAYOUT]);
}
