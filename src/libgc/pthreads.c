/* libgc's wrappers for the pthread calls, and its calls that suspend one thread. */

#include "gc/cycle/collect.h"
#include "gc/heap/mutator.h"

#include <errno.h>
#include <gc/gc_pthread_redirects.h>
#include <gc/javaxfc.h>
#include <signal.h>

/* Keeps what a thread has returned alive until it is joined or detached. It is an uncollectable
   object, since clients can turn off every other sort of root. */
typedef struct Joinable {
  struct Joinable *next;
  pthread_t thread;
  size_t serial; /* a handle is reused as soon as it has been joined */
  void *result;
  bool suspended; /* as the client sees it, even if the thread has ended */
} Joinable;

/* Under the lock. */
static Joinable *joinables;
static size_t last_serial;

static Joinable **find_joinable(pthread_t thread) {
  Joinable **link = &joinables;
  while (*link != NULL && !pthread_equal((*link)->thread, thread)) {
    link = &(*link)->next;
  }
  return link;
}

/* Zero if the thread has no record. */
static size_t serial_of(pthread_t thread) {
  heap_lock();
  const Joinable *record = *find_joinable(thread);
  size_t serial = record != NULL ? record->serial : 0;
  heap_unlock();
  return serial;
}

static void forget(pthread_t thread, size_t serial) {
  heap_lock();
  Joinable **link = find_joinable(thread);
  Joinable *record = *link;
  if (record != NULL && record->serial == serial) {
    *link = record->next;
    GC_free(record);
  }
  heap_unlock();
}

static void keep_result(void *result) {
  heap_lock();
  Joinable *record = *find_joinable(pthread_self());
  if (record != NULL) {
    GC_ptr_store_and_dirty(&record->result, result);
  }
  heap_unlock();
}

/* On the creator's stack, which keeps the argument alive until the new thread can. */
typedef struct Launch {
  void *(*start)(void *);
  void *argument;
  Joinable *record; /* or NULL */
  uint32_t taken;
} Launch;

static void become_joinable(Joinable *record) {
  /* An earlier thread with this handle may have been joined by the plain call. */
  forget(pthread_self(), serial_of(pthread_self()));
  if (record != NULL) {
    heap_lock();
    *record = (Joinable){joinables, pthread_self(), ++last_serial, NULL, false};
    joinables = record;
    heap_unlock();
  }
}

static void *launch_thread(void *context) {
  Launch *launch = context;
  if (collector_register_thread(NULL) == GC_NO_MEMORY) {
    settings_abort("there is no memory to register a new thread");
  }
  void *(*start)(void *) = launch->start;
  void *argument = launch->argument;
  become_joinable(launch->record);
  store_release(&launch->taken, true);
  futex_wake(&launch->taken, 1);
  void *result = start(argument);
  keep_result(result);
  return result;
}

int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                      void *argument) {
  collector_start();
  int detached = PTHREAD_CREATE_JOINABLE;
  if (attributes != NULL) {
    pthread_attr_getdetachstate(attributes, &detached);
  }
  Launch launch = {.start = start, .argument = argument};
  if (detached == PTHREAD_CREATE_JOINABLE &&
      (launch.record = GC_malloc_uncollectable(sizeof(Joinable))) == NULL) {
    return EAGAIN;
  }
  int error = pthread_create(thread, attributes, launch_thread, &launch);
  if (error != 0) {
    GC_free(launch.record);
    return error;
  }
  while (!load_acquire(&launch.taken)) {
    futex_wait(&launch.taken, false, 0);
  }
  return 0;
}

int GC_pthread_join(pthread_t thread, void **result) {
  size_t serial = serial_of(thread);
  int error = pthread_join(thread, result);
  if (error == 0) {
    forget(thread, serial);
  }
  return error;
}

int GC_pthread_detach(pthread_t thread) {
  size_t serial = serial_of(thread);
  int error = pthread_detach(thread);
  if (error == 0) {
    forget(thread, serial);
  }
  return error;
}

int GC_pthread_cancel(pthread_t thread) {
  return pthread_cancel(thread);
}

void GC_pthread_exit(void *result) {
  keep_result(result);
  pthread_exit(result);
}

int GC_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  sigset_t allowed;
  if (set != NULL && how != SIG_UNBLOCK) {
    allowed = *set;
    sigdelset(&allowed, settings.suspend_signal);
    set = &allowed;
  }
  return pthread_sigmask(how, set, old);
}

static void note_suspended(pthread_t thread, bool suspended) {
  heap_lock();
  Joinable *record = *find_joinable(thread);
  if (record != NULL) {
    record->suspended = suspended;
  }
  heap_unlock();
}

void GC_suspend_thread(pthread_t thread) {
  mutator_suspend(thread);
  /* A thread that suspends itself gets here only once it has been resumed. */
  note_suspended(thread, !pthread_equal(thread, pthread_self()));
}

void GC_resume_thread(pthread_t thread) {
  note_suspended(thread, false);
  mutator_resume(thread);
}

int GC_is_thread_suspended(pthread_t thread) {
  heap_lock();
  const Mutator *mutator = mutator_find(thread);
  const Joinable *record = *find_joinable(thread);
  bool suspended = mutator != NULL ? mutator->thread.held : record != NULL && record->suspended;
  heap_unlock();
  return suspended;
}
