#include "gc/heap/mutator.h"

#include "gc/base/locks.h"
#include "os/memory.h"
#include "os/segments.h"

#include <limits.h>
#include <unistd.h>

__thread Mutator *mutator_self;
__thread Mutator *mutator_active;

/* Written under the lock. */
static struct {
  pthread_key_t exit_key;
  CellCache *shared_cache;
  bool threaded;
} mutators;

static void on_thread_exit(void *record) {
  Mutator *self = mutator_self;
  if (self == NULL) {
    return;
  }
  if (++self->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(mutators.exit_key, record);
  } else {
    mutator_unregister();
  }
}

static bool enlist(Span stack, char *stack_base) {
  Mutator *self = os_map(sizeof *self);
  if (self == NULL) {
    return false;
  }
  self->thread.stack = stack;
  self->handle = pthread_self();
  self->stack_base = stack_base;
  world_add_self(&self->thread);
  mutator_self = self;
  mutator_active = self;
  pthread_setspecific(mutators.exit_key, self);
  return true;
}

void mutator_start(Span stack) {
  mutators.shared_cache = os_map(sizeof(CellCache));
  if (mutators.shared_cache == NULL ||
      pthread_key_create(&mutators.exit_key, on_thread_exit) != 0 || !enlist(stack, NULL)) {
    settings_abort("the collector cannot start: there is no memory or no thread key for it");
  }
  if (!world_install(settings.suspend_signal)) {
    settings_abort("signal %d cannot be used to suspend threads", settings.suspend_signal);
  }
  mutator_self->is_first = true;
  if (GC_stackbottom == NULL) {
    GC_stackbottom = stack.end;
  }
}

int mutator_register(char *stack_base) {
  if (mutator_self != NULL) {
    return GC_DUPLICATE;
  }
  Span stack = stack_of_this_thread();
  heap_lock();
  int result = GC_DUPLICATE; /* finding the stack called malloc, which may have come here */
  if (mutator_self == NULL) {
    result = enlist(stack, stack_base != NULL ? stack_base : stack.end) ? GC_SUCCESS : GC_NO_MEMORY;
  }
  store_relaxed(&mutators.threaded, true);
  heap_unlock();
  return result;
}

void mutator_unregister(void) {
  Mutator *self = mutator_self;
  if (self == NULL) {
    return;
  }
  heap_lock();
  cache_empty(&self->cache);
  world_remove(&self->thread);
  mutator_self = NULL;
  mutator_active = NULL;
  heap_unlock();
  os_unmap(self, sizeof *self);
}

static void park(Mutator *self, StackMark mark) {
  heap_lock();
  self->thread.mark = mark;
  self->thread.blocking = true;
  mutator_active = NULL;
  heap_unlock();
}

/* The lock keeps it from waking into a pause. */
static void unpark(Mutator *self) {
  heap_lock();
  while (self->thread.held) {
    heap_unlock();
    world_wait_while_held(&self->thread);
    heap_lock();
  }
  self->thread.blocking = false;
  mutator_active = self;
  heap_unlock();
}

typedef struct Call {
  GC_fn_type action;
  void *argument;
} Call;

static void *call_parked(StackMark mark, void *context) {
  const Call *call = context;
  park(mutator_self, mark);
  void *result = call->action(call->argument);
  if (mutator_self != NULL) {
    unpark(mutator_self);
  }
  return result;
}

void *mutator_call_blocking(GC_fn_type action, void *argument) {
  Call call = {action, argument};
  return mutator_active != NULL ? stack_call_marked(call_parked, &call) : action(argument);
}

void *mutator_call_active(GC_fn_type action, void *argument) {
  Mutator *self = mutator_self;
  if (self == NULL || !self->thread.blocking) {
    return action(argument);
  }
  StackMark mark = self->thread.mark;
  unpark(self);
  void *result = action(argument);
  if (mutator_self == self) {
    park(self, mark);
  }
  return result;
}

Mutator *mutator_find(pthread_t handle) {
  Mutator *mutator = mutator_first();
  while (mutator != NULL && (mutator->thread.gone || !pthread_equal(mutator->handle, handle))) {
    mutator = mutator_next(mutator);
  }
  return mutator;
}

static void hold_locked(void *handle) {
  heap_lock();
  Mutator *mutator = mutator_find(*(pthread_t *)handle);
  if (mutator != NULL) {
    world_hold(&mutator->thread);
  }
  heap_unlock();
  /* The thread may have just been woken for the lock, in which case the next in line relies on it.
   */
  futex_wake(&heap_mutex.state, 1);
}

/* The thread must not be held with the loader's lock, which every collection needs, nor inside the
   gate, which a fork waits to see empty. */
static void *hold(void *handle) {
  gate_shut();
  segments_hold(hold_locked, handle);
  gate_open(false);
  return NULL;
}

void mutator_suspend(pthread_t handle) {
  if (pthread_equal(handle, pthread_self())) {
    mutator_call_blocking(hold, &handle);
  } else {
    hold(&handle);
  }
}

void mutator_resume(pthread_t handle) {
  heap_lock();
  Mutator *mutator = mutator_find(handle);
  if (mutator != NULL) {
    world_release(&mutator->thread);
  }
  heap_unlock();
}

CellCache *mutator_cache(void) {
  return mutator_active != NULL ? &mutator_active->cache : mutators.shared_cache;
}

bool mutator_is_threaded(void) {
  return load_relaxed(&mutators.threaded);
}

static void announce(GC_EventType event) {
  for (Mutator *mutator = mutator_first(); settings.on_thread_event != NULL && mutator != NULL;
       mutator = mutator_next(mutator)) {
    const WorldThread *thread = &mutator->thread;
    if (mutator != mutator_self && !thread->blocking && !thread->gone && !thread->held) {
      settings.on_thread_event(event, (void *)mutator->handle);
    }
  }
}

void mutator_stop_all(void) {
  settings_event(GC_EVENT_PRE_STOP_WORLD);
  world_stop();
  announce(GC_EVENT_THREAD_SUSPENDED);
  settings_event(GC_EVENT_POST_STOP_WORLD);
}

void mutator_start_all(void) {
  settings_event(GC_EVENT_PRE_START_WORLD);
  world_start();
  announce(GC_EVENT_THREAD_UNSUSPENDED);
  settings_event(GC_EVENT_POST_START_WORLD);
}

void mutator_empty_caches(void) {
  cache_empty(mutators.shared_cache);
  for (Mutator *mutator = mutator_first(); mutator != NULL; mutator = mutator_next(mutator)) {
    cache_empty(&mutator->cache);
  }
}

/* The other threads' caches may have been caught half changed, so they are not emptied. The next
   sweep recovers their cells; their blank pages are lost. */
void mutator_after_fork(void) {
  /* A child that has run no handlers may start threads only if its parent had just one. */
  Mutator *survivor = probe_thread_id() == getpid() ? mutator_self : mutator_first();
  for (Mutator *mutator = mutator_first(), *next; mutator != NULL; mutator = next) {
    next = mutator_next(mutator);
    if (mutator != survivor) {
      os_unmap(mutator, sizeof *mutator);
    }
  }
  world_after_fork((WorldThread *)survivor);
  mutators.threaded = false;
}
