/* Handing out pages: idle ones if any fit, and otherwise the lowest free ones, in exchange for idle
   ones that did not fit. Call these with no lock held that the owner's `recall` needs. */
#pragma once

#include "pages/huge.h"

typedef struct Demand {
  size_t first; /* the page where the run must start, after one that is in use; or NO_PAGE */
  size_t least, most;
  Density density;
} Demand;

typedef struct Taken {
  Run run;   /* empty if there is no memory */
  Run stale; /* the rest is zero */
} Taken;

/* A run of `least` to `most` pages, both rounded up to whole system pages. Call pages_settle if
   that is then due. */
Taken pages_take(Pages *pages, Demand demand);

/* The same, but only if the heap need not grow for it. */
Taken pages_take_idle(Pages *pages, Demand demand);
