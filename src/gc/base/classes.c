#include "gc/base/classes.h"

#include "gc/base/settings.h"
#include "pages/space.h"

/* A block is as short as it can be without wasting more than this share at its end. */
enum { WASTE_DIVISOR = 16 };

UNSCANNED Classes classes;

static size_t next_size(size_t size) {
  if (size < 256) {
    return size + GRANULE;
  }
  return size + ((size_t)1 << highest_bit(size)) / (size < 2048 ? 8 : 4);
}

static CellClass describe(size_t size) {
  size_t bytes = align_up(size, PAGE);
  while (bytes % size > bytes / WASTE_DIVISOR) {
    bytes += PAGE;
  }
  return (CellClass){.size = (uint32_t)size,
                     .reciprocal = (uint32_t)(UINT32_MAX / size + 1),
                     .pages = (uint16_t)(bytes / PAGE),
                     .cells = (uint16_t)(bytes / size)};
}

void classes_start(size_t padding) {
  size_t size = 0;
  size_t granules = 0;
  for (unsigned number = 1; number < CLASS_COUNT; number++) {
    size = next_size(size);
    classes.all[number] = describe(size);
    for (; granules <= size / GRANULE; granules++) {
      classes.of_granules[granules] = (uint8_t)number;
    }
  }
  classes.padding = padding;
  for (size_t request = 0; request < TABLED_REQUESTS; request++) {
    classes.of_request[request] = (uint8_t)class_of_size(request + padding);
  }
}
