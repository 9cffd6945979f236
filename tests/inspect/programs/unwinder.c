#include "stack/unwind.h"

EXPORT size_t take_stack(uintptr_t *frames, size_t capacity);

size_t take_stack(uintptr_t *frames, size_t capacity) {
  return unwind(frames, capacity, OWN_FRAMES_SKIPPED);
}
