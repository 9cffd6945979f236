#include "gc/heap/mutator.h"

#include "gc/heap/table.h"
#include "os/memory.h"

#include <limits.h>
#include <unistd.h>

__thread Mutator *mutator_self;
__thread Mutator *mutator_active;

typedef struct Registration {
  Entry entry; /* its key is the thread's handle */
  Mutator *mutator;
} Registration;

/* Written under the lock. */
static struct {
  Table by_handle;
  pthread_key_t exit_key;
  CellCache *shared_cache;
  bool threaded;
} mutators = {.by_handle.entry_size = sizeof(Registration)};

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

static void forget_handle(pthread_t handle) {
  Registration *registration = table_find(&mutators.by_handle, (void *)handle);
  if (registration != NULL) {
    table_remove(&mutators.by_handle, registration);
  }
}

static bool add_self(Span stack, char *stack_base) {
  ASSERT(heap_is_locked() && mutator_self == NULL);
  forget_handle(pthread_self()); /* of a thread that ended without running its destructors */
  Registration *registration = table_add(&mutators.by_handle, (void *)pthread_self());
  Mutator *self = registration != NULL ? os_map(sizeof *self) : NULL;
  if (self == NULL) {
    forget_handle(pthread_self());
    return false;
  }
  registration->mutator = self;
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
  if (!world_install(settings.suspend_signal)) {
    settings_abort("signal %d cannot be used to suspend threads", settings.suspend_signal);
  }
  mutators.shared_cache = os_map(sizeof(CellCache));
  if (mutators.shared_cache == NULL ||
      pthread_key_create(&mutators.exit_key, on_thread_exit) != 0 || !add_self(stack, NULL)) {
    settings_abort("the collector cannot start: there is no memory or no thread key for it");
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
    result =
        add_self(stack, stack_base != NULL ? stack_base : stack.end) ? GC_SUCCESS : GC_NO_MEMORY;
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
  forget_handle(self->handle);
  mutator_self = NULL;
  mutator_active = NULL;
  heap_unlock();
  os_unmap(self, sizeof *self);
}

static void begin_blocking(Mutator *self, StackMark mark) {
  heap_lock();
  self->thread.mark = mark;
  self->thread.blocking = true;
  mutator_active = NULL;
  heap_unlock();
}

/* The lock keeps it from waking into a pause. */
static void end_blocking(Mutator *self) {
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

typedef struct BlockingCall {
  GC_fn_type action;
  void *argument;
} BlockingCall;

static void *call_blocking(StackMark mark, void *context) {
  const BlockingCall *call = context;
  begin_blocking(mutator_self, mark);
  void *result = call->action(call->argument);
  if (mutator_self != NULL) {
    end_blocking(mutator_self);
  }
  return result;
}

static NOINLINE void *block_on_wiped_stack(GC_fn_type action, void *argument) {
  BlockingCall call = {action, argument};
  return stack_call_marked(call_blocking, &call);
}

/* The frames down to the mark are scanned, padding and all, for as long as the thread blocks. */
void *mutator_call_blocking(GC_fn_type action, void *argument) {
  if (mutator_active == NULL) {
    return action(argument);
  }
  stack_wipe();
  void *result = block_on_wiped_stack(action, argument);
  __asm__ volatile("" ::: "memory"); /* a tail call would reuse this frame, which is not wiped */
  return result;
}

void *mutator_call_active(GC_fn_type action, void *argument) {
  Mutator *self = mutator_self;
  if (self == NULL || !self->thread.blocking) {
    return action(argument);
  }
  StackMark mark = self->thread.mark;
  end_blocking(self);
  void *result = action(argument);
  if (mutator_self == self) {
    begin_blocking(self, mark);
  }
  return result;
}

Mutator *mutator_find(pthread_t handle) {
  ASSERT(heap_is_locked());
  const Registration *registration = table_find(&mutators.by_handle, (void *)handle);
  return registration != NULL && !registration->mutator->thread.gone ? registration->mutator : NULL;
}

static void hold_locked(void *handle) {
  Mutator *mutator = mutator_find(*(pthread_t *)handle);
  if (mutator != NULL) {
    world_hold(&mutator->thread);
  }
}

/* The thread must be held with none of the locks that a collection or a fork needs. */
static void *hold(void *handle) {
  locks_hold_all(true, hold_locked, handle);
  /* It may have just been woken for the heap lock, in which case the next in line relies on it. */
  futex_wake(&heap_mutex.state, 1);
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
  ASSERT(locks_are_all_held());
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
      forget_handle(mutator->handle);
      os_unmap(mutator, sizeof *mutator);
    }
  }
  world_after_fork((WorldThread *)survivor);
  mutators.threaded = false;
}
