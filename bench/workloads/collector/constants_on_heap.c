#include "workloads/child/child.h"
#include "workloads/collector/constants.h"

#include <gc/gc.h>

static Constant **table;

void constants_load(void) {
  Constant *type = required(GC_MALLOC(sizeof *type));
  const char *name = required(GC_STRDUP("procedure"));
  table = required(GC_MALLOC(CONSTANTS * sizeof *table));
  for (size_t i = 0; i < CONSTANTS; i++) {
    table[i] = required(GC_MALLOC(sizeof(Constant)));
    *table[i] = (Constant){name, type, CONSTANT_ARITY, 0};
  }
}

const Constant *constant_at(size_t index) {
  return table[index];
}
