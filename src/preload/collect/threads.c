/* Registers the program's threads with the collector, which the program does not know to do. */
#include "gc/api/collect.h"
#include "gc/heap/mutator.h"
#include "preload/collect/collect.h"
#include "preload/entry/next.h"
#include "preload/interpose.h"

#include <errno.h>
#include <signal.h>
#include <threads.h>

#define INTERPOSED(X) X(pthread_create) X(thrd_create)
DEFINE_NEXT(INTERPOSED)

typedef struct Start {
  void *(*function)(void *);
  thrd_start_t c11_function; /* instead */
  void *argument;
} Start;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument);

/* The collector's own threads, and those that it registers for itself. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
  bool was_inside = collect_inside;
  collect_inside = true;
  int error = NEXT(pthread_create)(thread, attributes, function, argument);
  collect_inside = was_inside;
  return error;
}

static void *run_registered(void *record) {
  sigset_t suspend;
  sigemptyset(&suspend);
  sigaddset(&suspend, settings.suspend_signal);
  pthread_sigmask(SIG_UNBLOCK, &suspend, NULL);
  if (collector_register_thread(NULL) == GC_NO_MEMORY) {
    settings_abort("there is no memory to register a new thread");
  }
  Start start = *(Start *)record;
  next_allocator.free(record);
  return start.function != NULL ? start.function(start.argument)
                                : (void *)(intptr_t)start.c11_function(start.argument);
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, Start start) {
  Start *record = next_allocator.malloc(sizeof *record);
  if (record == NULL) {
    return EAGAIN;
  }
  *record = start;
  int error = __wrap_pthread_create(thread, attributes, run_registered, record);
  if (error != 0) {
    next_allocator.free(record);
  }
  return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
  if (!collect_start()) {
    return NEXT(pthread_create)(thread, attributes, function, argument);
  }
  return create(thread, attributes, (Start){.function = function, .argument = argument});
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
  if (!collect_start()) {
    return NEXT(thrd_create)(thread, function, argument);
  }
  Start start = {.c11_function = function, .argument = argument};
  return create((pthread_t *)thread, NULL, start) == 0 ? thrd_success : thrd_error;
}
