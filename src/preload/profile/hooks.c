/* libcroft-profile.so: samples allocations on their way to the program's own allocator. */
#include "preload/entry/functions.h"
#include "preload/entry/next.h"
#include "preload/lifecycle.h"
#include "preload/profile/choice.h"
#include "preload/profile/heap_profile.h"

#include <pthread.h>

const char inspector_file_name[] = "libcroft-profile.so";

/* A gauge costs a few dozen nanoseconds, and no stack. */
enum { GAUGE_DENSITY = 16 };

static __thread BlockChooser chooser;

static NOINLINE void *sample(void *block, size_t size) {
  Sample taken = {.block = (uintptr_t)block};
  if (block != NULL &&
      chooser_weigh(&chooser, size, heap_profile_log(&malloc_profile), GAUGE_DENSITY, &taken) &&
      heap_profile_prepare(&malloc_profile, HEAP_MALLOC, sizeof(Usage), &taken)) {
    samples_insert(&malloc_profile.samples, taken);
  }
  return block;
}

/* These two keep the common paths free of a stack frame. */
static NOINLINE void *allocate_sampled(size_t size) {
  return sample(next_allocator.malloc(size), size);
}

static NOINLINE void release_sampled(void *block) {
  samples_remove(&malloc_profile.samples, block);
  next_allocator.free(block);
}

void *hook_allocate(size_t size, Routine routine) {
  (void)routine;
  return chooser_skips(&chooser, size) ? next_allocator.malloc(size) : allocate_sampled(size);
}

void *hook_allocate_zeroed(size_t size) {
  return chooser_skips(&chooser, size) ? next_allocator.calloc(1, size)
                                       : sample(next_allocator.calloc(1, size), size);
}

void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine) {
  (void)routine;
  return chooser_skips(&chooser, size) ? next_allocator.memalign(alignment, size)
                                       : sample(next_allocator.memalign(alignment, size), size);
}

void hook_release(void *block, Family family) {
  (void)family;
  if (unlikely(samples_may_hold(&malloc_profile.samples, block))) {
    release_sampled(block);
  } else {
    next_allocator.free(block);
  }
}

/* The old sample goes first: once realloc has freed the block, another thread may be given it. */
static NOINLINE void *resize_sampled(void *block, size_t size) {
  Sample old = samples_remove(&malloc_profile.samples, block);
  void *resized = next_allocator.realloc(block, size);
  if (resized == NULL && old.block != 0) {
    samples_restore(&malloc_profile.samples, old);
  }
  return chooser_skips(&chooser, size) ? resized : sample(resized, size);
}

void *hook_resize(void *block, size_t size) {
  bool plain = !samples_may_hold(&malloc_profile.samples, block) && chooser_skips(&chooser, size);
  return likely(plain) ? next_allocator.realloc(block, size) : resize_sampled(block, size);
}

size_t hook_usable_size(void *block) {
  return next_allocator.usable_size(block);
}

static void after_fork_in_child(void) {
  heap_profile_after_fork(&malloc_profile);
  chooser = (BlockChooser){0};
}

__attribute__((constructor)) static void start(void) {
  lifecycle_start(entry_serves_program(), NULL);
  heap_profile_wipe_on_fork(&malloc_profile);
  pthread_atfork(NULL, NULL, after_fork_in_child);
}
