#include "gc/mark/helpers.h"

#include "gc/base/locks.h"
#include "gc/base/settings.h"
#include "os/bare_thread.h"
#include "os/segments.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HELPER_STACK (256 * KIB)

/* Looks at whether the kernel has let go of a thread, before giving up on that. */
enum { MOST_LOOKS = 1000 };

typedef struct Helper {
  pthread_t handle; /* the lock's holder */
  BareThread bare;  /* likewise */
  pid_t id;         /* the helper */
} Helper;

static struct {
  Lock lock; /* held while helpers are started or joined; never waited for */
  Helper all[MAX_MARKERS];
  bool bare, stay;      /* the lock's holder */
  const HelperJob *job; /* the lock's holder; anyone may read these three */
  unsigned count;
  bool leaving;
} helpers;

uint32_t helpers_news;

unsigned helpers_count(void) {
  return load_acquire(&helpers.count);
}

void helpers_wake(void) {
  __atomic_add_fetch(&helpers_news, 1, __ATOMIC_SEQ_CST);
  futex_wake(&helpers_news, INT_MAX);
}

static int serve_until_dismissed(void *helper) {
  Helper *self = helper;
  self->id = probe_thread_id();
  for (;;) {
    uint32_t news = load_acquire(&helpers_news);
    if (load_relaxed(&helpers.leaving)) {
      return 0;
    }
    load_relaxed(&helpers.job)->serve((unsigned)(self - helpers.all), news);
    futex_wait(&helpers_news, news, 0);
  }
}

static void *run_pthread(void *helper) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  serve_until_dismissed(helper);
  return NULL;
}

/* The program's thread-local storage comes out of the stack. If its size is unknown, the helper
   gets a stack as large as the program's own threads do. */
static bool create_thread(Helper *helper) {
  if (helpers.bare) {
    return bare_thread_start(&helper->bare, HELPER_STACK, serve_until_dismissed, helper);
  }
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (segments_static_tls_size() != 0) {
    pthread_attr_setstacksize(&attributes, HELPER_STACK + segments_static_tls_size());
  }
  /* This thread must stay stoppable: it may wait for a lock that a stopped thread holds. */
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  sigdelset(&blocked, settings.suspend_signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  int error = pthread_create(&helper->handle, &attributes, run_pthread, helper);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return error == 0;
}

/* Under the loader's lock, pthread_create would wait for a dlopen that is waiting for the caller.
 */
void helpers_start(unsigned wanted, bool stay, const HelperJob *job) {
  ASSERT(wanted < MAX_MARKERS);
  if (wanted == 0 || heap_is_locked() || segments_are_held() || !lock_try(&helpers.lock)) {
    return;
  }
  if (helpers.count == 0) {
    helpers.bare = !stay && bare_thread_is_possible();
  }
  store_relaxed(&helpers.stay, (stay || helpers.stay) && !helpers.bare);
  store_relaxed(&helpers.job, job);
  while (helpers.count < wanted && job->prepare(helpers.count + 1) &&
         create_thread(&helpers.all[helpers.count + 1])) {
    store_release(&helpers.count, helpers.count + 1);
  }
  lock_release(&helpers.lock);
}

/* Joining returns a moment before the kernel has let go of the thread. */
static void join(Helper *helper) {
  if (helpers.bare) {
    bare_thread_join(&helper->bare);
  } else {
    pthread_join(helper->handle, NULL);
  }
  for (int i = 0; i < MOST_LOOKS && syscall(SYS_tgkill, getpid(), helper->id, 0) == 0; i++) {
    sched_yield();
  }
}

void helpers_dismiss(void) {
  ASSERT(!heap_is_locked());
  if (helpers_count() == 0 || load_relaxed(&helpers.stay) || !lock_try(&helpers.lock)) {
    return;
  }
  unsigned count = helpers.count;
  store_relaxed(&helpers.count, 0);
  store_relaxed(&helpers.leaving, true);
  helpers_wake();
  for (unsigned number = 1; number <= count; number++) {
    join(&helpers.all[number]);
  }
  store_relaxed(&helpers.leaving, false);
  lock_release(&helpers.lock);
}

void helpers_after_fork(void) {
  memset(&helpers, 0, sizeof helpers);
}
