#include "gc/heap/mutator.h"

#include "gc/heap/metadata.h"
#include "os/segments.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Records that are kept between pauses for threads to come. Some register for every callback. */
enum { MOST_SPARES = 8 };

Table blocking_calls = {.entry_size = sizeof(BlockingCall)};

static __thread Span alternate_stack;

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
  Mutator *spares[MOST_SPARES];
  size_t spare_count;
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

static Mutator *new_record(void) {
  if (mutators.spare_count == 0) {
    return metadata_map(sizeof(Mutator));
  }
  return memset(mutators.spares[--mutators.spare_count], 0, offsetof(Mutator, cache));
}

static void drop_record(Mutator *mutator) {
  cache_empty(&mutator->cache);
  metadata_unmap(mutator, sizeof *mutator);
}

/* The thread is leaving, and takes its frames along. */
static void forget_calls(Mutator *mutator) {
  for (size_t i = blocking_calls.entries.count; mutator->open_calls != 0 && i-- != 0;) {
    BlockingCall *call = table_entry(&blocking_calls, i);
    if (call->mutator == mutator) {
      mutator->open_calls--;
      table_remove(&blocking_calls, call);
    }
  }
}

static bool add_self(Span stack, char *stack_base) {
  ASSERT(heap_is_locked() && mutator_self == NULL);
  forget_handle(pthread_self()); /* of a thread that ended without running its destructors */
  Registration *registration = table_add(&mutators.by_handle, (void *)pthread_self());
  Mutator *self = registration != NULL ? new_record() : NULL;
  if (self == NULL) {
    forget_handle(pthread_self());
    return false;
  }
  registration->mutator = self;
  self->thread.stack = stack;
  self->handle = pthread_self();
  self->stack_base = stack_base;
  self->alternate_stack = alternate_stack;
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
  mutators.shared_cache = metadata_map(sizeof(CellCache));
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
  world_remove(&self->thread);
  forget_calls(self);
  forget_handle(self->handle);
  mutator_self = NULL;
  mutator_active = NULL;
  if (mutators.spare_count < MOST_SPARES) {
    cache_report(&self->cache);
    mutators.spares[mutators.spare_count++] = self;
  } else {
    drop_record(self);
  }
  heap_unlock();
}

void mutator_name_alternate_stack(Span stack) {
  heap_lock();
  alternate_stack = stack;
  if (mutator_self != NULL) {
    mutator_self->alternate_stack = stack;
  }
  heap_unlock();
}

/* Needs the lock once, which keeps the thread from waking into a pause. */
static void set_blocking(Mutator *self, bool blocking) {
  while (!blocking && self->thread.held) {
    heap_unlock();
    world_wait_while_held(&self->thread);
    heap_lock();
  }
  self->thread.blocking = blocking;
  mutator_active = blocking ? NULL : self;
}

/* A coroutine may have been left on one thread and come back on another. */
static void close_call(StackMark mark) {
  BlockingCall *call = table_find(&blocking_calls, mark.pointer);
  if (call != NULL) {
    call->mutator->open_calls--;
    table_remove(&blocking_calls, call);
  }
}

/* Without memory for the record, the thread goes on being stopped like any other. */
static void open_call(Mutator *self, StackMark mark) {
  close_call(mark); /* of frames that a jump has left */
  BlockingCall *call = table_add(&blocking_calls, mark.pointer);
  if (call != NULL) {
    *call = (BlockingCall){call->entry, self, *mutator_stack_base(self), self->active_frame};
    self->open_calls++;
    set_blocking(self, true);
  }
}

typedef struct ClientCall {
  GC_fn_type call;
  void *argument;
} ClientCall;

/* Not inlined, so that it finds the variables of the thread that it is on by now. */
static NOINLINE void come_back(StackMark mark, char *active_frame) {
  heap_lock();
  if (mutator_self != NULL) {
    set_blocking(mutator_self, false);
    mutator_self->active_frame = active_frame;
  }
  close_call(mark);
  heap_unlock();
}

static void *call_blocking(StackMark mark, void *context) {
  const ClientCall *action = context;
  char *active_frame = mutator_self->active_frame;
  heap_lock();
  open_call(mutator_self, mark);
  heap_unlock();
  void *result = action->call(action->argument);
  come_back(mark, active_frame);
  return result;
}

static NOINLINE void *block_on_wiped_stack(GC_fn_type call, void *argument) {
  return stack_call_marked(call_blocking, &(ClientCall){call, argument});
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

/* Enters an active call at `frame`, or leaves one if that is NULL. */
static NOINLINE void set_active(char *frame) {
  heap_lock();
  if (mutator_self != NULL) {
    set_blocking(mutator_self, frame == NULL && mutator_self->open_calls != 0);
    mutator_self->active_frame = frame;
  }
  heap_unlock();
}

void *mutator_call_active(GC_fn_type action, void *argument) {
  if (mutator_self == NULL || !mutator_self->thread.blocking) {
    return action(argument);
  }
  set_active(__builtin_frame_address(0));
  void *result = action(argument);
  set_active(NULL);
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

/* The thread must be held with neither of the locks that a collection needs. */
static void *hold(void *handle) {
  for (bool held = false; !held; os_nap()) {
    heap_lock();
    held = segments_try_hold(NS_PER_MS, hold_locked, handle);
    heap_unlock();
  }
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

void mutator_announce(GC_EventType event) {
  for (Mutator *mutator = mutator_first(); settings.on_thread_event != NULL && mutator != NULL;
       mutator = mutator_next(mutator)) {
    const WorldThread *thread = &mutator->thread;
    if (mutator != mutator_self && !thread->blocking && !thread->gone && !thread->held) {
      settings.on_thread_event(event, (void *)mutator->handle);
    }
  }
}

void mutator_empty_caches(void) {
  cache_empty(mutators.shared_cache);
  while (mutators.spare_count != 0) {
    drop_record(mutators.spares[--mutators.spare_count]);
  }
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
      forget_calls(mutator);
      metadata_unmap(mutator, sizeof *mutator);
    }
  }
  world_after_fork((WorldThread *)survivor);
  mutators.threaded = false;
}
