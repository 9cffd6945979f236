#include "preload/capture.h"

#include "preload/channel.h"
#include "stack/unwind.h"

StackId capture_stack(StackDepot *depot) {
  uintptr_t frames[MAX_STACK_DEPTH];
  size_t depth = unwind(frames, channel_settings()->depth, OWN_FRAMES_SKIPPED);
  return stack_depot_put(depot, frames, depth);
}
