/* libcroft-profile.so: samples allocations on their way to the program's own allocator. */
#include "preload/channel.h"
#include "preload/entry/functions.h"
#include "preload/entry/next.h"
#include "preload/lifecycle.h"
#include "preload/profile/heap_profile.h"
#include "stack/sampler.h"

#include <pthread.h>

const char inspector_file_name[] = "libcroft-profile.so";

static HeapProfile profile;
static __thread Sampler sampler;

static NOINLINE void *sample(void *block, size_t size) {
  uint64_t interval = channel_settings()->parameter;
  if (block == NULL || size == 0 || interval == 0) {
    return block;
  }
  uint64_t weight = sampler_weigh(&sampler, size, interval);
  StackId stack = weight != 0 ? heap_profile_capture(&profile, HEAP_MALLOC, sizeof(Usage)) : 0;
  if (stack != 0) {
    samples_add(&profile.samples, block, size, weight, stack);
  }
  return block;
}

/* These two keep the common paths free of a stack frame. */
static NOINLINE void *allocate_sampled(size_t size) {
  return sample(next_allocator.malloc(size), size);
}

static NOINLINE void release_sampled(void *block) {
  samples_remove(&profile.samples, block);
  next_allocator.free(block);
}

void *hook_allocate(size_t size, Routine routine) {
  (void)routine;
  return sampler_skips(&sampler, size) ? next_allocator.malloc(size) : allocate_sampled(size);
}

void *hook_allocate_zeroed(size_t size) {
  return sampler_skips(&sampler, size) ? next_allocator.calloc(1, size)
                                       : sample(next_allocator.calloc(1, size), size);
}

void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine) {
  (void)routine;
  return sampler_skips(&sampler, size) ? next_allocator.memalign(alignment, size)
                                       : sample(next_allocator.memalign(alignment, size), size);
}

void hook_release(void *block, Family family) {
  (void)family;
  if (unlikely(samples_may_hold(&profile.samples, block))) {
    release_sampled(block);
  } else {
    next_allocator.free(block);
  }
}

/* The old sample goes first: once realloc has freed the block, another thread may be given it. */
static NOINLINE void *resize_sampled(void *block, size_t size) {
  Sample old = samples_remove(&profile.samples, block);
  void *resized = next_allocator.realloc(block, size);
  if (resized == NULL && old.block != 0) {
    samples_restore(&profile.samples, old);
  }
  return sampler_skips(&sampler, size) ? resized : sample(resized, size);
}

void *hook_resize(void *block, size_t size) {
  bool plain = !samples_may_hold(&profile.samples, block) && sampler_skips(&sampler, size);
  return likely(plain) ? next_allocator.realloc(block, size) : resize_sampled(block, size);
}

size_t hook_usable_size(void *block) {
  return next_allocator.usable_size(block);
}

static void after_fork_in_child(void) {
  heap_profile_after_fork(&profile);
  sampler = (Sampler){0};
}

__attribute__((constructor)) static void start(void) {
  lifecycle_start(entry_serves_program(), NULL);
  heap_profile_wipe_on_fork(&profile);
  pthread_atfork(NULL, NULL, after_fork_in_child);
}
