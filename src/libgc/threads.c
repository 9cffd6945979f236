/* libgc's calls for threads, stacks, the lock, fork and dlopen. */

#include "gc/api/collect.h"
#include "gc/heap/mutator.h"
#include "gc/mark/parallel.h"

#include <gc/gc_pthread_redirects.h>

int GC_register_my_thread(const struct GC_stack_base *base) {
  collector_start();
  return collector_register_thread(base->mem_base);
}

int GC_unregister_my_thread(void) {
  mutator_unregister();
  return GC_SUCCESS;
}

int GC_thread_is_registered(void) {
  return mutator_self != NULL;
}

void GC_allow_register_threads(void) {
  collector_start();
}

/* The thread's own stack is known already. */
void GC_register_altstack(void *stack, GC_word size, void *alternate, GC_word alternate_size) {
  (void)stack, (void)size;
  mutator_name_alternate_stack((Span){alternate, (char *)((uintptr_t)alternate + alternate_size)});
}

int GC_get_stack_base(struct GC_stack_base *base) {
  base->mem_base = stack_of_this_thread().end;
  return base->mem_base != NULL ? GC_SUCCESS : GC_UNIMPLEMENTED;
}

void *GC_get_my_stackbottom(struct GC_stack_base *base) {
  collector_start();
  heap_lock();
  base->mem_base = mutator_self != NULL ? *mutator_stack_base(mutator_self) : NULL;
  heap_unlock();
  return mutator_self;
}

/* The caller holds the lock, or the collector has yet to start. */
void GC_set_stackbottom(void *thread, const struct GC_stack_base *base) {
  Mutator *mutator = thread != NULL ? thread : mutator_self;
  if (mutator != NULL) {
    *mutator_stack_base(mutator) = base->mem_base;
  } else if (!collector_started) {
    GC_stackbottom = base->mem_base;
  }
}

void *GC_call_with_stack_base(GC_stack_base_func action, void *argument) {
  struct GC_stack_base base = {.mem_base = __builtin_frame_address(0)};
  void *result = action(&base, argument);
  GC_reachable_here(&base);
  return result;
}

void *GC_do_blocking(GC_fn_type action, void *argument) {
  return mutator_call_blocking(action, argument);
}

void *GC_call_with_gc_active(GC_fn_type action, void *argument) {
  return mutator_call_active(action, argument);
}

void GC_alloc_lock(void) {
  heap_lock();
}

void GC_alloc_unlock(void) {
  heap_unlock();
}

/* Guile moves its stack in such a call, and stores the new stack pointer only after it. The thread
   that is woken for the lock often preempts this one, and would then collect in between. */
void *GC_call_with_alloc_lock(GC_fn_type action, void *argument) {
  heap_lock();
  void *result = action(argument);
  Mutator *self = mutator_self;
  if (self == NULL) {
    heap_unlock();
    return result;
  }
  store_relaxed(&self->thread.leaving, true);
  heap_unlock();
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  store_relaxed(&self->thread.leaving, false);
  return result;
}

void GC_stop_world_external(void) {
  collector_start();
  heap_lock();
  world_stop();
}

void GC_start_world_external(void) {
  world_start();
  heap_unlock();
}

int GC_get_parallel(void) {
  collector_start();
  GC_parallel = (int)parallel_marker_count() - 1;
  return GC_parallel;
}

void GC_start_mark_threads(void) {
  GC_get_parallel();
  collector_keep_helpers();
}

/* With 0 a child will not collect, and with -1 the client calls the handlers itself. */
void GC_set_handle_fork(int how) {
  if (!collector_started) {
    settings.no_fork_handlers = how <= 0;
  }
}

void GC_atfork_prepare(void) {
  collector_before_fork();
}

void GC_atfork_parent(void) {
  collector_after_fork(false);
}

void GC_atfork_child(void) {
  collector_after_fork(true);
}
