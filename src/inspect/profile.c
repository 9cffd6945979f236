/* libcroft-profile.so: samples allocations on their way to the program's own allocator.
 *
 * Each thread counts down the bytes that it allocates. Whenever the count runs out, after a random
 * distance whose mean is the interval, the block at hand stands for one interval's worth of bytes.
 * A block too big to be missed stands for itself instead, and does not move the count.
 *
 * The totals live in a depot that the command maps too, so they outlast a crash or an exec. */
#include "inspect/channel.h"
#include "inspect/entry/next.h"
#include "inspect/stack/depot.h"
#include "os/memory.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sampled block that is still live. */
typedef struct Sample {
  struct Sample *next;
  uintptr_t block;
  Amount amount;
  StackId stack;
} Sample;

/* `free` reads one byte of the filter to learn that its block was not sampled. Neighbouring blocks
 * share a byte, so that the filter is as kind to the cache as the program is. */
enum { FILTER_SHIFT = 6, FILTER_SIZE = 1 << 20, BUCKET_COUNT = 1 << 16 };

/* Samples are mapped this many at a time. */
enum { SAMPLE_BATCH = 4096 };

/* The child of a fork finds all this zeroed, and so begins a profile of its own. */
static _Alignas(LARGEST_PAGE) struct Profile {
  uint8_t filter[FILTER_SIZE]; /* live samples for each index, sticking at 255; read unlocked */
  _Alignas(LARGEST_PAGE) Lock lock;
  enum { NOT_STARTED, RUNNING, FAILED } state; /* under the lock, like the rest */
  uint64_t live_bytes, peak_bytes;
  Sample *spare, *fresh;
  size_t fresh_count;
  Sample *buckets[BUCKET_COUNT];
  Stacks stacks;
} profile;

static __thread int64_t countdown;
static __thread uint64_t random_state; /* zero until the thread first allocates */

static uint64_t random_below(uint64_t limit) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (uint64_t)((unsigned __int128)random_state * limit >> 64);
}

/* From half the interval to one and a half: irregular enough not to fall into step with a loop,
 * and with a twelfth of the variance that a Poisson process has. */
static uint64_t next_distance(uint64_t interval) {
  return interval - interval / 2 + random_below(interval / 2 * 2 + 1);
}

/* A thread starts as if at a random byte of an endless run, or short ones would be undercounted. */
static uint64_t first_distance(uint64_t interval) {
  for (;;) {
    uint64_t position = 1 + random_below(interval + interval / 2);
    if (position <= next_distance(interval)) {
      return position;
    }
  }
}

/* How many bytes a block stands for, once its size has been taken from the countdown. */
static uint64_t weigh(size_t size, uint64_t interval) {
  if (random_state == 0) {
    random_state = os_random() | 1;
    countdown += (int64_t)first_distance(interval);
  }
  if (size >= interval + interval / 2) {
    countdown += (int64_t)size;
    return size;
  }
  uint64_t weight = 0;
  for (; countdown <= 0; countdown += (int64_t)next_distance(interval)) {
    weight += interval;
  }
  return weight;
}

static bool share_depot(void) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  size_t capacity = align_down(min_size(stacks_capacity(), limit.rlim_cur), LARGEST_PAGE);
  int file = memfd_create("croft-profile", MFD_CLOEXEC);
  if (file < 0) {
    return false;
  }
  void *memory = ftruncate(file, (off_t)capacity) == 0
                     ? mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory != MAP_FAILED) {
    madvise(memory, capacity, MADV_DONTDUMP);
    stacks_start(&profile.stacks, memory, capacity, sizeof(Usage));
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
      store_release(&profile.state, share_depot() ? RUNNING : FAILED);
    }
    lock_release(&profile.lock);
    errno = saved;
  }
  return load_relaxed(&profile.state) == RUNNING;
}

ALWAYS_INLINE uint8_t *filter_of(uintptr_t block) {
  return &profile.filter[(block >> FILTER_SHIFT) % FILTER_SIZE];
}

static Sample **bucket_of(uintptr_t block) {
  return &profile.buckets[(block * 0x9e3779b97f4a7c15 >> 32) % BUCKET_COUNT];
}

/* Under the lock: a stack's usage, ready to be changed. */
static Usage *open_usage(StackId stack) {
  Usage *usage = stacks_extra(&profile.stacks, stack);
  usage->saved = usage_at_peak(usage, profile.stacks.depot);
  usage->saved_at = profile.stacks.depot->peak_count;
  return usage;
}

static Sample *new_sample(void) {
  Sample *sample = profile.spare;
  if (sample != NULL) {
    profile.spare = sample->next;
    return sample;
  }
  if (profile.fresh_count == 0) {
    profile.fresh = os_map(SAMPLE_BATCH * sizeof(Sample));
    profile.fresh_count = profile.fresh == NULL ? 0 : SAMPLE_BATCH;
  }
  return profile.fresh_count == 0 ? NULL : &profile.fresh[--profile.fresh_count];
}

static void add_amount(Amount *total, Amount amount) {
  *total = (Amount){total->blocks + amount.blocks, total->bytes + amount.bytes};
}

static void remember(Sample taken, bool is_new) {
  lock_acquire(&profile.lock);
  Sample *sample = new_sample();
  if (sample != NULL) {
    *sample = taken;
    sample->next = *bucket_of(taken.block);
    *bucket_of(taken.block) = sample;
    uint8_t *filter = filter_of(taken.block);
    store_relaxed(filter, (uint8_t)(*filter + (*filter < UINT8_MAX)));
    Usage *usage = open_usage(taken.stack);
    add_amount(&usage->allocated, is_new ? taken.amount : (Amount){0, 0});
    add_amount(&usage->live, taken.amount);
    profile.live_bytes += taken.amount.bytes;
    if (profile.live_bytes > profile.peak_bytes) {
      profile.peak_bytes = profile.live_bytes;
      profile.stacks.depot->peak_count++;
    }
  }
  lock_release(&profile.lock);
}

/* Returns the block's sample, whose `block` is zero if it had none. */
static NOINLINE Sample forget(uintptr_t block) {
  Sample found = {0};
  lock_acquire(&profile.lock);
  Sample **link = bucket_of(block);
  while (*link != NULL && (*link)->block != block) {
    link = &(*link)->next;
  }
  if (*link != NULL) {
    found = **link;
    (*link)->next = profile.spare;
    profile.spare = *link;
    *link = found.next;
    uint8_t *filter = filter_of(block);
    store_relaxed(filter, (uint8_t)(*filter - (*filter < UINT8_MAX)));
    add_amount(&open_usage(found.stack)->live, (Amount){-found.amount.blocks, -found.amount.bytes});
    profile.live_bytes -= found.amount.bytes;
  }
  lock_release(&profile.lock);
  return found;
}

/* Takes `size` from the countdown, unless that would use it up. */
ALWAYS_INLINE bool passes_unsampled(size_t size) {
  if (unlikely(size >= (size_t)countdown)) {
    return false;
  }
  countdown -= (int64_t)size;
  return true;
}

static NOINLINE void *sample(void *block, size_t size) {
  uint64_t interval = channel_settings()->parameter;
  if (block == NULL || size == 0 || interval == 0) {
    return block;
  }
  countdown -= (int64_t)size;
  uint64_t weight = weigh(size, interval);
  StackId stack = weight != 0 && is_running() ? stacks_capture(&profile.stacks) : 0;
  if (stack != 0) {
    Amount amount = {(double)weight / (double)size, weight};
    remember((Sample){.block = (uintptr_t)block, .amount = amount, .stack = stack}, true);
  }
  return block;
}

/* These two keep the common paths free of a stack frame. */
static NOINLINE void *allocate_sampled(size_t size) {
  return sample(next_allocator.malloc(size), size);
}

static NOINLINE void release_sampled(void *block) {
  forget((uintptr_t)block);
  next_allocator.free(block);
}

void *hook_allocate(size_t size, Family family) {
  (void)family;
  return passes_unsampled(size) ? next_allocator.malloc(size) : allocate_sampled(size);
}

void *hook_allocate_zeroed(size_t size) {
  return passes_unsampled(size) ? next_allocator.calloc(1, size)
                                : sample(next_allocator.calloc(1, size), size);
}

void *hook_allocate_aligned(size_t size, size_t alignment, Family family) {
  (void)family;
  return passes_unsampled(size) ? next_allocator.memalign(alignment, size)
                                : sample(next_allocator.memalign(alignment, size), size);
}

void hook_release(void *block, Family family) {
  (void)family;
  if (unlikely(load_relaxed(filter_of((uintptr_t)block)) != 0)) {
    release_sampled(block);
  } else {
    next_allocator.free(block);
  }
}

/* The old sample goes first: once realloc has freed the block, another thread may be given it. */
static NOINLINE void *resize_sampled(void *block, size_t size) {
  Sample old = forget((uintptr_t)block);
  void *resized = next_allocator.realloc(block, size);
  if (resized == NULL && old.block != 0) {
    remember(old, false);
  }
  return passes_unsampled(size) ? resized : sample(resized, size);
}

void *hook_resize(void *block, size_t size) {
  bool plain = load_relaxed(filter_of((uintptr_t)block)) == 0 && passes_unsampled(size);
  return likely(plain) ? next_allocator.realloc(block, size) : resize_sampled(block, size);
}

size_t hook_usable_size(void *block) {
  return next_allocator.usable_size(block);
}

static void after_fork_in_child(void) {
  if (profile.state != NOT_STARTED || profile.lock.state != LOCK_FREE) {
    memset(&profile, 0, sizeof profile); /* the kernel has not */
  }
  countdown = 0;
  random_state = 0;
}

/* The kernel's wiping also covers children made without fork handlers, by _Fork or clone. */
__attribute__((constructor)) static void start(void) {
  int saved = errno;
  madvise(&profile, sizeof profile, MADV_WIPEONFORK);
  pthread_atfork(NULL, NULL, after_fork_in_child);
  errno = saved;
}
