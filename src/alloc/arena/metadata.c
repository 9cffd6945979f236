#include "alloc/arena/metadata.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/refill.h"

void *metadata_take(size_t size) {
  ArenaChoice choice = {.arena = &metadata_arena};
  Request request = request_of(size > SLAB_MAX ? align_up(size, PAGE) : size, 1, false);
  request.may_grow = true;
  return size > SLAB_MAX ? extent_take(&choice, request) : refill_take(&choice, request, 1).head;
}
