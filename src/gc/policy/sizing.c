#include "gc/policy/sizing.h"

#define BOUNDLESS ((size_t)1 << 48)

/* Newton's steps, since the collector does not link libm. */
static size_t square_root(double value) {
  double root = (double)BOUNDLESS;
  for (double next; root > 1 && (next = (root + value / root) / 2) < root - 1;) {
    root = next;
  }
  return (size_t)root;
}

/* libgc grows its heap in steps, which leave it about an eighth more room than its formula says. A
   small heap in a large process is cheap to enlarge, so there the process sets the bound. */
size_t sizing_room(SizingInput input) {
  size_t balanced = square_root(2 * (double)input.process * (double)input.appetite);
  size_t most = max_size(input.work + input.work / 8, input.process);
  return min_size(DEFAULT_DIVISOR * balanced, most) / input.divisor;
}

size_t sizing_appetite(size_t before, size_t allocated, uint64_t running, uint64_t collecting) {
  double latest =
      running != 0 ? (double)allocated * (double)collecting / (double)running : (double)BOUNDLESS;
  return max_size(before / 2, latest < (double)BOUNDLESS ? (size_t)latest : BOUNDLESS);
}
