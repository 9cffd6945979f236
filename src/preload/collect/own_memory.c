/* Which memory is the collector's. The kernel merges neighbouring mappings, so its list cannot say;
   instead the linker sends the collector's own mapping calls through here.

   Forgetting a span is safe: it is then searched, which can only keep more alive. */
#include "os/lock.h"
#include "os/memory.h"
#include "preload/collect/collect.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

/* The bounds of this library, from the linker. */
extern HIDDEN char __ehdr_start[], _end[];

void *__real_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset);
void *__wrap_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset);
void *__real_mremap(void *start, size_t size, size_t new_size, int flags);
void *__wrap_mremap(void *start, size_t size, size_t new_size, int flags);
int __real_munmap(void *start, size_t size);
int __wrap_munmap(void *start, size_t size);

/* A few dozen, and one for each thread. */
enum { MOST_SPANS = 16384 };

static Lock lock;
static Span spans[MOST_SPANS]; /* the lock's holder: disjoint, and in no order */
static size_t count;

/* Signals wait meanwhile, so that no collection stops a thread that holds the lock. */
static uint64_t begin_change(void) {
  uint64_t before = collect_mask_signals(SIG_SETMASK, UINT64_MAX);
  lock_acquire(&lock);
  return before;
}

static void end_change(uint64_t signals) {
  lock_release(&lock);
  collect_mask_signals(SIG_SETMASK, signals);
}

static Span pages_of(void *start, size_t size) {
  return (Span){start, (char *)start + align_up(size, os_page_size())};
}

static void note(Span span) {
  for (size_t i = 0; i < count; i++) {
    if (spans[i].end == span.start) { /* as when the heap grows */
      spans[i].end = span.end;
      return;
    }
  }
  if (count < MOST_SPANS) {
    spans[count++] = span;
  }
}

static void forget(Span gone) {
  for (size_t i = count; i-- > 0;) {
    Span old = spans[i];
    if (old.start < gone.end && gone.start < old.end) {
      spans[i] = spans[--count];
      if (old.start < gone.start) {
        spans[count++] = (Span){old.start, gone.start};
      }
      if (gone.end < old.end) {
        note((Span){gone.end, old.end});
      }
    }
  }
}

void *__wrap_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
  uint64_t signals = begin_change();
  void *start = __real_mmap(hint, size, protection, flags, file, offset);
  if (start != MAP_FAILED) {
    note(pages_of(start, size));
  }
  end_change(signals);
  return start;
}

void *__wrap_mremap(void *start, size_t size, size_t new_size, int flags) {
  uint64_t signals = begin_change();
  void *new_start = __real_mremap(start, size, new_size, flags);
  if (new_start != MAP_FAILED) {
    forget(pages_of(start, size));
    note(pages_of(new_start, new_size));
  }
  end_change(signals);
  return new_start;
}

int __wrap_munmap(void *start, size_t size) {
  uint64_t signals = begin_change();
  int result = __real_munmap(start, size);
  if (result == 0) {
    forget(pages_of(start, size));
  }
  end_change(signals);
  return result;
}

static Span lower_overlap(Span best, Span own, Span within) {
  bool overlaps = own.start < within.end && within.start < own.end;
  return overlaps && own.start < best.start ? own : best;
}

/* Called in a pause, so no other collection can stop this thread. */
Span collect_own_memory_in(Span span) {
  Span best = lower_overlap((Span){span.end, span.end}, (Span){__ehdr_start, _end}, span);
  lock_acquire(&lock);
  for (size_t i = 0; i < count; i++) {
    best = lower_overlap(best, spans[i], span);
  }
  lock_release(&lock);
  return (Span){best.start > span.start ? best.start : span.start,
                best.end < span.end ? best.end : span.end};
}

static void before_fork(void) {
  lock_before_fork(&lock);
}

static void after_fork(void) {
  lock_after_fork(&lock);
}

/* Before the collector's own handlers, so that a fork takes this lock after the collector's. */
void collect_guard_own_memory(void) {
  pthread_atfork(before_fork, after_fork, after_fork);
}
