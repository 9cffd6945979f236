#include "os/protection.h"

#include "os/faults.h"
#include "os/lock.h"
#include "os/memory.h"
#include "os/options.h"
#include "os/watch.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

enum {
  /* A step doubles after this many faults. Any heap is then writable again after some 20,000,
     however it is written, and well within the usual limit of 65,530 mappings. */
  FAULTS_PER_DOUBLING = 1024,
  MOST_DOUBLINGS = 20,
  /* A thread that faults within this many pages after its last step is filling the heap in order.
     Its step doubles each time, up to so many pages. It may be doing that in several places. */
  STREAM_REACH = 16,
  MOST_STREAM_PAGES = 128,
  STREAMS = 4,
  /* A write waits through this many refusals to make its page writable, a nap apart. */
  MOST_REFUSALS = 20000,
};

static struct {
  /* Set once. */
  RegionFinder *find;
  struct sigaction chained;
  int readable;
  /* Anyone, atomically. */
  size_t faults;
  size_t handling; /* threads in the handler */
  size_t applied;  /* goes up before and after each protection */
} protection;

static bool change(Span span, int access) {
  int saved = errno;
  bool changed = mprotect(span.start, (size_t)(span.end - span.start), access) == 0;
  errno = saved;
  return changed;
}

/* The kernel's lock on the mappings is unfair: calls in a row would keep a handler waiting. */
bool protection_apply(Span span) {
  protection_settle();
  __atomic_add_fetch(&protection.applied, 1, __ATOMIC_SEQ_CST);
  bool applied = change(span, protection.readable);
  __atomic_add_fetch(&protection.applied, 1, __ATOMIC_SEQ_CST);
  return applied;
}

bool protection_lift(Span span) {
  return change(span, protection.readable | PROT_WRITE);
}

/* Offsets in a region. */
typedef struct OffsetRange {
  size_t first, end;
} OffsetRange;

static OffsetRange choose_step(size_t offset) {
  static __thread OffsetRange streams[STREAMS];
  size_t page = os_page_size();
  size_t faults = __atomic_fetch_add(&protection.faults, 1, __ATOMIC_RELAXED);
  size_t size = page << min_size(faults / FAULTS_PER_DOUBLING, MOST_DOUBLINGS);
  for (OffsetRange *last = streams; last < streams + STREAMS; last++) {
    if (last->end != 0 && offset - last->end < STREAM_REACH * page) {
      size = max_size(size, min_size(2 * (last->end - last->first), MOST_STREAM_PAGES * page));
      return *last = (OffsetRange){last->end,
                                   max_size(last->end + size, align_down(offset, page) + page)};
    }
  }
  size_t first = align_down(offset, size);
  return streams[faults % STREAMS] = (OffsetRange){first, first + size};
}

/* The map is written last. So whichever way this races with a thread that calls a page clean and
   then protects it, the page ends up protected or called written. */
static bool lift_around(WatchedRegion region, const char *address) {
  OffsetRange step = choose_step((size_t)(address - region.span.start));
  size_t size = (size_t)(region.span.end - region.span.start);
  size_t first = step.first;
  size_t end = min_size(step.end, size);
  bool lifted = protection_lift((Span){region.span.start + first, region.span.start + end});
  if (!lifted) { /* the whole region needs no new mapping */
    first = 0;
    end = size;
    lifted = protection_lift(region.span);
  }
  memset(region.map + first / TRACKING_UNIT, WATCH_WRITTEN, (end - first) / TRACKING_UNIT);
  return lifted;
}

/* A fault that comes again with nothing protected in between has another cause, such as a jump
   into the heap. */
static bool is_repeated(const void *address) {
  static __thread uintptr_t last_address; /* inverted, since it must keep nothing alive */
  static __thread size_t last_applied;
  size_t applied = __atomic_load_n(&protection.applied, __ATOMIC_SEQ_CST);
  bool repeated =
      last_address == ~(uintptr_t)address && last_applied == applied && applied % 2 == 0;
  last_address = ~(uintptr_t)address;
  last_applied = applied;
  return repeated;
}

/* A kernel that is short of memory may refuse for a while. The write then faults again, and the
   thread can be paused in between. */
static void on_fault(int signal, siginfo_t *details, void *context) {
  static __thread unsigned refusals;
  WatchedRegion region = {0};
  if (details->si_code == SEGV_ACCERR) {
    region = protection.find(details->si_addr);
  }
  bool handled = false;
  if (region.map != NULL && (!is_repeated(details->si_addr) || refusals != 0)) {
    __atomic_add_fetch(&protection.handling, 1, __ATOMIC_SEQ_CST);
    handled = lift_around(region, details->si_addr);
    __atomic_sub_fetch(&protection.handling, 1, __ATOMIC_SEQ_CST);
    refusals = handled ? 0 : (refusals + 1) % MOST_REFUSALS;
    if (refusals != 0) {
      os_nap();
      return;
    }
  }
  if (!handled) {
    faults_pass_on(&protection.chained, signal, details, context);
  }
}

void protection_start(RegionFinder *find, bool executable) {
  if (protection.find != NULL) {
    return;
  }
  protection.find = find;
  protection.readable = PROT_READ | (executable ? PROT_EXEC : 0);
  /* With every signal blocked, a pause never stops a thread inside the handler. */
  struct sigaction action = {.sa_sigaction = on_fault,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  sigaction(SIGSEGV, NULL, &protection.chained);
  sigaction(SIGSEGV, &action, NULL);
}

bool protection_is_intact(void) {
  struct sigaction action;
  return protection.find == NULL ||
         (sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_sigaction == on_fault);
}

void protection_narrow_steps(void) {
  store_relaxed(&protection.faults, 0);
}

void protection_settle(void) {
  while (load_acquire(&protection.handling) != 0) {
    sched_yield();
  }
}

void protection_amend_mask(sigset_t *mask) {
  if (options.gc_tracking == CHOICE_PROTECT) {
    sigdelset(mask, SIGSEGV);
  }
}

void protection_unblock(void) {
  if (options.gc_tracking == CHOICE_PROTECT) {
    sigset_t fault;
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &fault, NULL);
  }
}

void protection_after_fork(void) {
  protection.handling = 0;
  protection.applied += protection.applied % 2;
}
