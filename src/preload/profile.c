/* libcroft-profile.so: samples allocations on their way to the program's own allocator.
 *
 * The totals live in a log that the command maps too, so they outlast a crash or an exec. */
#include "os/memory.h"
#include "preload/capture.h"
#include "preload/channel.h"
#include "preload/entry/next.h"
#include "stack/sampler.h"
#include "stack/samples.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The child of a fork finds all this zeroed, and so begins a profile of its own. */
static _Alignas(LARGEST_PAGE) struct Profile {
  SampleTable samples;
  _Alignas(LARGEST_PAGE) Lock lock;
  enum { NOT_STARTED, RUNNING, FAILED } state; /* written under the lock */
} profile;

static __thread Sampler sampler;

static bool share_log(void) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  size_t capacity = align_down(min_size(stack_depot_capacity(), limit.rlim_cur), LARGEST_PAGE);
  int file = memfd_create("croft-profile", MFD_CLOEXEC);
  if (file < 0) {
    return false;
  }
  void *memory = ftruncate(file, (off_t)capacity) == 0
                     ? mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory != MAP_FAILED) {
    madvise(memory, capacity, MADV_DONTDUMP);
    stack_depot_start(&profile.samples.depot, memory, capacity, sizeof(Usage));
  }
  bool shared = memory != MAP_FAILED && channel_tell(TOPIC_PROFILE, NULL, 0, file);
  syscall(SYS_close, file); /* close is a cancellation point */
  return shared;
}

static bool is_running(void) {
  if (load_acquire(&profile.state) == NOT_STARTED) {
    int saved = errno;
    lock_acquire(&profile.lock);
    if (profile.state == NOT_STARTED) {
      store_release(&profile.state, share_log() ? RUNNING : FAILED);
    }
    lock_release(&profile.lock);
    errno = saved;
  }
  return load_relaxed(&profile.state) == RUNNING;
}

static NOINLINE void *sample(void *block, size_t size) {
  uint64_t interval = channel_settings()->parameter;
  if (block == NULL || size == 0 || interval == 0) {
    return block;
  }
  uint64_t weight = sampler_weigh(&sampler, size, interval);
  StackId stack = weight != 0 && is_running() ? capture_stack(&profile.samples.depot) : 0;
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

void *hook_allocate(size_t size, Family family) {
  (void)family;
  return sampler_skips(&sampler, size) ? next_allocator.malloc(size) : allocate_sampled(size);
}

void *hook_allocate_zeroed(size_t size) {
  return sampler_skips(&sampler, size) ? next_allocator.calloc(1, size)
                                       : sample(next_allocator.calloc(1, size), size);
}

void *hook_allocate_aligned(size_t size, size_t alignment, Family family) {
  (void)family;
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
  if (profile.state != NOT_STARTED || profile.lock.state != LOCK_FREE) {
    memset(&profile, 0, sizeof profile); /* the kernel has not */
  }
  sampler = (Sampler){0};
}

/* The kernel's wiping also covers children made without fork handlers, by _Fork or clone. */
__attribute__((constructor)) static void start(void) {
  int saved = errno;
  madvise(&profile, sizeof profile, MADV_WIPEONFORK);
  pthread_atfork(NULL, NULL, after_fork_in_child);
  errno = saved;
}
