/* The range of block sizes that a workload's `smallest`, `largest` and `spread` settings give. */
#pragma once

#include "workloads/child/child.h"
#include "workloads/child/random.h"

typedef struct Sizes {
  size_t least, most;
  bool scale_free;
} Sizes;

/* The user may set one end past the other's default, so the ends are taken in either order. */
static inline Sizes sizes_from_settings(void) {
  size_t a = setting_count("smallest");
  size_t b = setting_count("largest");
  return (Sizes){a < b ? a : b, a < b ? b : a, setting_is("spread", "doublings")};
}

static inline size_t sizes_draw(Sizes sizes, Random *random) {
  return sizes.scale_free ? random_scale_free(random, sizes.least, sizes.most)
                          : random_between(random, sizes.least, sizes.most);
}
