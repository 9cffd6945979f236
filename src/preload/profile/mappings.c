/* For --mmap: the program's own anonymous mappings, counted whole as blocks of its heap.
 *
 * Address space that is only reserved does not count until mprotect makes it accessible. The C
 * library's own mappings, such as threads' stacks, do not come through these functions. */
#include "os/array.h"
#include "os/code.h"
#include "preload/channel.h"
#include "preload/profile/heap_profile.h"
#include "preload/profile/request.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct OwnMapping {
  uintptr_t start, end;
  bool is_counted; /* it is accessible, and has a sample at key_of(start) */
} OwnMapping;

/* Held across the system call, so that the list changes in the kernel's order. */
static Lock lock;
static Array mappings; /* the lock; highest first, since the kernel goes downward */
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

static OwnMapping *mapping_at(size_t index) {
  return (OwnMapping *)mappings.items + index;
}

/* The index of the highest mapping that starts below `address`. */
static size_t first_below(uintptr_t address) {
  size_t low = 0;
  for (size_t high = mappings.count; low < high;) {
    size_t middle = (low + high) / 2;
    if (mapping_at(middle)->start < address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

static bool list_insert(size_t index, OwnMapping mapping) {
  if (array_push(&mappings, sizeof mapping) == NULL) {
    return false;
  }
  memmove(mapping_at(index + 1), mapping_at(index), (mappings.count - 1 - index) * sizeof mapping);
  *mapping_at(index) = mapping;
  return true;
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
  size_t index = first_below(address);
  if (index == mappings.count || mapping_at(index)->end <= address ||
      !list_insert(index, *mapping_at(index))) {
    return;
  }
  OwnMapping *upper = mapping_at(index), *lower = upper + 1;
  upper->start = lower->end = address;
  Sample whole = samples_remove(&malloc_profile.samples, (void *)key_of(lower->start));
  if (whole.block != 0) {
    samples_restore(&malloc_profile.samples, sample_of(lower, whole.stack));
    samples_restore(&malloc_profile.samples, sample_of(upper, whole.stack));
  }
}

/* The listed mappings within a range, by index. */
typedef struct MappingSpan {
  size_t first, end;
} MappingSpan;

static MappingSpan isolate(const void *address, size_t size) {
  uintptr_t start = (uintptr_t)address, end = start + align_up(size, os_page_size());
  split_at(start);
  split_at(end);
  return (MappingSpan){first_below(end), first_below(start)};
}

static void protect(MappingSpan span, bool is_accessible) {
  for (size_t i = span.first; i < span.end; i++) {
    set_counted(mapping_at(i), is_accessible);
  }
}

static void forget(MappingSpan span) {
  if (span.first != span.end) {
    protect(span, false);
    memmove(mapping_at(span.first), mapping_at(span.end),
            (mappings.count - span.end) * sizeof(OwnMapping));
    mappings.count -= span.end - span.first;
  }
}

static void add(const void *address, size_t size, bool is_accessible) {
  uintptr_t start = (uintptr_t)address;
  size_t index = first_below(start);
  if (list_insert(index, (OwnMapping){start, start + align_up(size, os_page_size()), false})) {
    set_counted(mapping_at(index), is_accessible);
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
    forget(isolate(start, size));
    if (flags & MAP_ANONYMOUS) {
      add(start, size, protection != PROT_NONE);
    }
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
    forget(isolate(start, size));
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
    protect(isolate(start, size), protection != PROT_NONE);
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
    MappingSpan before = isolate(old, old_size);
    bool is_listed = before.first != before.end;
    bool is_accessible = is_listed && mapping_at(before.first)->is_counted;
    forget(before);
    forget(isolate(start, size));
    if (is_listed) {
      add(start, size, is_accessible);
    }
  }
  if (is_programs) {
    leave();
  }
  return start;
}

/* The child's profile starts empty. */
static void after_fork_in_child(void) {
  lock = (Lock){0};
  mappings = (Array){0};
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
