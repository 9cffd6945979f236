/* For --mmap: the program's own anonymous mappings, counted whole as blocks of its heap.
 *
 * Address space that is only reserved does not count until mprotect makes it accessible. The C
 * library's own mappings, such as threads' stacks, do not come through these functions. */
#include "os/code.h"
#include "preload/channel.h"
#include "preload/profile/heap_profile.h"
#include "preload/profile/request.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A node of a treap, in order of address. Its priority is a hash of where the node itself lies. */
typedef struct OwnMapping {
  struct OwnMapping *below, *above;
  uintptr_t start, end;
  bool is_counted; /* it is accessible, and has a sample at key_of(start) */
} OwnMapping;

enum { NODE_BATCH = 1024 };

/* Held across the system call, so that the tree changes in the kernel's order. */
static Lock lock;
static OwnMapping *mappings, *spare; /* the lock; the second is a list through `above` */
static __thread bool is_inside;

/* Set once, in the constructor. */
static bool is_wanted;
static void *(*next_mmap)(void *, size_t, int, int, int, off_t);
static int (*next_munmap)(void *, size_t);
static int (*next_mprotect)(void *, size_t, int);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);
static CodeObject
    allocators[3]; /* what they map is counted as their blocks, or is this library's */

/* Odd, so that it is no block's address. */
static uintptr_t key_of(uintptr_t start) {
  return start + 1;
}

static uint64_t priority_of(const OwnMapping *node) {
  uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15;
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

/* Joins two trees, of which the first lies wholly below the second. */
static OwnMapping *join(OwnMapping *low, OwnMapping *high) {
  if (low == NULL || high == NULL) {
    return low != NULL ? low : high;
  }
  if (priority_of(low) > priority_of(high)) {
    low->above = join(low->above, high);
    return low;
  }
  high->below = join(low, high->below);
  return high;
}

/* Leaves in the tree what starts below `address`, and returns the rest. */
static OwnMapping *take_from(OwnMapping **tree, uintptr_t address) {
  OwnMapping *root = *tree;
  if (root == NULL || root->start < address) {
    return root == NULL ? NULL : take_from(&root->above, address);
  }
  *tree = root->below;
  root->below = take_from(tree, address);
  return root;
}

static void recycle(OwnMapping *node) {
  node->above = spare;
  spare = node;
}

/* Puts a mapping that is not yet counted into the tree. NULL if there is no memory. */
static OwnMapping *insert(uintptr_t start, uintptr_t end) {
  OwnMapping *batch = spare == NULL ? os_map(NODE_BATCH * sizeof *batch) : NULL;
  for (size_t i = 0; batch != NULL && i < NODE_BATCH; i++) {
    recycle(&batch[i]);
  }
  OwnMapping *node = spare;
  if (node != NULL) {
    spare = node->above;
    *node = (OwnMapping){.start = start, .end = end};
    OwnMapping *high = take_from(&mappings, start);
    mappings = join(join(mappings, node), high);
  }
  return node;
}

static Sample sample_of(const OwnMapping *mapping, StackId stack) {
  size_t size = mapping->end - mapping->start;
  return (Sample){
      .block = key_of(mapping->start), .amount = {1, size}, .gauge = size, .stack = stack};
}

static void set_counted(OwnMapping *mapping, bool is_counted) {
  Sample sample = sample_of(mapping, 0);
  if (mapping->is_counted && !is_counted) {
    samples_remove(&malloc_profile.samples, (void *)sample.block);
    mapping->is_counted = false;
  } else if (!mapping->is_counted && is_counted &&
             heap_profile_prepare(&malloc_profile, HEAP_MALLOC, sizeof(Usage), &sample)) {
    samples_insert(&malloc_profile.samples, sample);
    mapping->is_counted = true;
  }
}

/* Parts the mapping that spans `address`, if one does. Both parts keep its stack. */
static void split_at(uintptr_t address) {
  OwnMapping *lower = mappings;
  while (lower != NULL && (address <= lower->start || address >= lower->end)) {
    lower = address <= lower->start ? lower->below : lower->above;
  }
  OwnMapping *upper = lower != NULL ? insert(address, lower->end) : NULL;
  if (upper == NULL) {
    return;
  }
  lower->end = address;
  upper->is_counted = lower->is_counted;
  Sample whole = samples_remove(&malloc_profile.samples, (void *)key_of(lower->start));
  if (whole.block != 0) {
    samples_restore(&malloc_profile.samples, sample_of(lower, whole.stack));
    samples_restore(&malloc_profile.samples, sample_of(upper, whole.stack));
  }
}

typedef enum MappingState { MAPPING_GONE, MAPPING_RESERVED, MAPPING_ACCESSIBLE } MappingState;

static MappingState state_by(int protection) {
  return protection != PROT_NONE ? MAPPING_ACCESSIBLE : MAPPING_RESERVED;
}

static void set_all(OwnMapping *tree, MappingState state) {
  if (tree != NULL) {
    set_all(tree->below, state);
    set_all(tree->above, state);
    set_counted(tree, state == MAPPING_ACCESSIBLE);
    if (state == MAPPING_GONE) {
      recycle(tree);
    }
  }
}

/* Changes the known mappings within a range, and returns the state that one of them had. */
static MappingState change(const void *address, size_t size, MappingState state) {
  uintptr_t start = (uintptr_t)address, end = start + align_up(size, os_page_size());
  split_at(start);
  split_at(end);
  OwnMapping *high = take_from(&mappings, end), *within = take_from(&mappings, start);
  MappingState before = within == NULL       ? MAPPING_GONE
                        : within->is_counted ? MAPPING_ACCESSIBLE
                                             : MAPPING_RESERVED;
  set_all(within, state);
  mappings = join(join(mappings, state == MAPPING_GONE ? NULL : within), high);
  return before;
}

/* For a new mapping, which takes the place of any others. */
static void replace(const void *address, size_t size, MappingState state) {
  uintptr_t start = (uintptr_t)address;
  change(address, size, MAPPING_GONE);
  OwnMapping *added =
      state != MAPPING_GONE ? insert(start, start + align_up(size, os_page_size())) : NULL;
  if (added != NULL) {
    set_counted(added, state == MAPPING_ACCESSIBLE);
  }
}

/* Whether the call is the program's. If so, `leave` must follow. */
static bool enter(const void *caller) {
  bool is_programs = is_wanted && !is_inside;
  for (size_t i = 0; is_programs && i < COUNT_OF(allocators); i++) {
    is_programs = (uintptr_t)caller < allocators[i].start || (uintptr_t)caller >= allocators[i].end;
  }
  if (is_programs) {
    is_inside = true;
    lock_acquire(&lock);
  }
  return is_programs;
}

static void leave(void) {
  lock_release(&lock);
  is_inside = false;
}

/* An allocator maps memory before the constructor runs, when dlsym could call it again. */
#define CALL_NEXT(name, type, ...)                                                                 \
  (next_##name != NULL ? next_##name(__VA_ARGS__) : (type)syscall(SYS_##name, __VA_ARGS__))

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
  bool is_programs = enter(__builtin_return_address(0));
  void *start = CALL_NEXT(mmap, void *, hint, size, protection, flags, file, offset);
  if (is_programs && start != MAP_FAILED) {
    replace(start, size, flags & MAP_ANONYMOUS ? state_by(protection) : MAPPING_GONE);
  }
  if (is_programs) {
    leave();
  }
  return start;
}

EXPORT __attribute__((alias("mmap"), nothrow, leaf)) void *
also_mmap64(void *hint, size_t size, int protection, int flags, int file,
            off_t offset) __asm__("mmap64");

EXPORT int munmap(void *start, size_t size) {
  bool is_programs = enter(__builtin_return_address(0));
  int result = CALL_NEXT(munmap, int, start, size);
  if (is_programs && result == 0) {
    change(start, size, MAPPING_GONE);
  }
  if (is_programs) {
    leave();
  }
  return result;
}

EXPORT int mprotect(void *start, size_t size, int protection) {
  bool is_programs = enter(__builtin_return_address(0));
  int result = CALL_NEXT(mprotect, int, start, size, protection);
  if (is_programs && result == 0) {
    change(start, size, state_by(protection));
  }
  if (is_programs) {
    leave();
  }
  return result;
}

/* As for realloc, the new mapping belongs to this call. */
EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  void *hint = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
  va_end(arguments);
  bool is_programs = enter(__builtin_return_address(0));
  void *start = CALL_NEXT(mremap, void *, old, old_size, size, flags, hint);
  if (is_programs && start != MAP_FAILED) {
    replace(start, size, change(old, old_size, MAPPING_GONE));
  }
  if (is_programs) {
    leave();
  }
  return start;
}

/* The child's profile starts empty. */
static void after_fork_in_child(void) {
  lock = (Lock){0};
  mappings = spare = NULL;
}

__attribute__((constructor)) static void start(void) {
  int saved = errno;
  next_mmap = dlsym(RTLD_NEXT, "mmap");
  next_munmap = dlsym(RTLD_NEXT, "munmap");
  next_mprotect = dlsym(RTLD_NEXT, "mprotect");
  next_mremap = dlsym(RTLD_NEXT, "mremap");
  if (channel_settings()->parameter & PROFILE_MMAP) {
    code_find((uintptr_t)start, &allocators[0]);
    code_find((uintptr_t)dlsym(RTLD_NEXT, "malloc"), &allocators[1]);
    code_find((uintptr_t)dlsym(RTLD_NEXT, "GC_base"), &allocators[2]);
    pthread_atfork(NULL, NULL, after_fork_in_child);
    is_wanted = true;
  }
  errno = saved;
}
