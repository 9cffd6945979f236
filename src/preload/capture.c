#include "preload/capture.h"

#include "preload/channel.h"
#include "stack/unwind.h"

#include <dlfcn.h>

EXPORT int dlclose(void *handle) {
  int (*next)(void *) = dlsym(RTLD_NEXT, "dlclose");
  int result = next(handle);
  stack_depot_forget_code();
  return result;
}

StackId capture_stack(StackDepot *depot) {
  uintptr_t frames[MAX_STACK_DEPTH];
  size_t depth = unwind(frames, channel_settings()->depth, OWN_FRAMES_SKIPPED);
  return stack_depot_put(depot, frames, depth);
}
