/* libgc's wrappers for the pthread calls, and its calls that suspend one thread. */

#include "gc/api/collect.h"
#include "gc/heap/joinable.h"
#include "gc/heap/mutator.h"
#include "os/protection.h"

#include <gc/gc_pthread_redirects.h>
#include <gc/javaxfc.h>
#include <signal.h>

/* Zero if the thread has no record. */
static size_t serial_of(pthread_t thread) {
  heap_lock();
  const Joinable *record = joinable_find(thread);
  size_t serial = record != NULL ? record->serial : 0;
  heap_unlock();
  return serial;
}

static void forget(pthread_t thread, size_t serial) {
  heap_lock();
  Joinable *record = joinable_find(thread);
  if (record != NULL && record->serial == serial) {
    joinable_remove(record);
  }
  heap_unlock();
}

static void keep_result(void *result) {
  heap_lock();
  Joinable *record = joinable_find(pthread_self());
  if (record != NULL) {
    record->result = result;
  }
  heap_unlock();
}

/* On the creator's stack, which keeps the argument alive until the new thread can. */
typedef struct Launch {
  void *(*start)(void *);
  void *argument;
  bool joinable;
  uint32_t taken;
} Launch;

static bool record_self(bool joinable) {
  heap_lock();
  /* An earlier thread with this handle may have been joined by the plain call. */
  forget(pthread_self(), serial_of(pthread_self()));
  bool recorded = !joinable || joinable_add(pthread_self());
  heap_unlock();
  return recorded;
}

static void *launch_thread(void *context) {
  Launch *launch = context;
  if (collector_register_thread(NULL) == GC_NO_MEMORY || !record_self(launch->joinable)) {
    settings_abort("there is no memory to register a new thread");
  }
  void *(*start)(void *) = launch->start;
  void *argument = launch->argument;
  store_release(&launch->taken, true);
  futex_wake(&launch->taken, 1);
  void *result = start(argument);
  keep_result(result);
  return result;
}

/* It allocates nothing, so that no finalizer runs while the caller holds a mutex of its own. */
int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                      void *argument) {
  collector_start();
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != NULL) {
    pthread_attr_getdetachstate(attributes, &state);
  }
  Launch launch = {start, argument, state == PTHREAD_CREATE_JOINABLE, false};
  int error = pthread_create(thread, attributes, launch_thread, &launch);
  while (error == 0 && !load_acquire(&launch.taken)) {
    futex_wait(&launch.taken, false, 0);
  }
  return error;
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
    protection_amend_mask(&allowed);
    set = &allowed;
  }
  return pthread_sigmask(how, set, old);
}

static void note_suspended(pthread_t thread, bool suspended) {
  heap_lock();
  Joinable *record = joinable_find(thread);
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
  const Joinable *record = joinable_find(thread);
  bool suspended = mutator != NULL ? mutator->thread.held : record != NULL && record->suspended;
  heap_unlock();
  return suspended;
}
