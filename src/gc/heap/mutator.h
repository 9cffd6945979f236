/* The client's registered threads: those whose stacks are scanned, and which have caches. */
#pragma once

#include "gc/heap/cache.h"
#include "gc/heap/sampling.h"
#include "gc/heap/table.h"
#include "os/world.h"

typedef struct Mutator {
  WorldThread thread; /* first, so that the world's list is the list of mutators */
  pthread_t handle;
  char *stack_base;     /* the lock's holder: where the client says the stack ends, or NULL */
  bool is_first;        /* it started the collector, and GC_stackbottom is its `stack_base` */
  unsigned exit_rounds; /* the thread: rounds of key destructors that it has sat out */
  Span alternate_stack; /* the lock's holder: one that the client has named */
  char *active_frame;   /* the lock's holder: of the latest open mutator_call_active, or NULL */
  size_t open_calls;    /* the lock's holder: how many BlockingCalls are its */
  char *scan_from;      /* the leader of a pause: how much of its own stack is in use */
  CellSampler sampler;  /* the thread */
  CellCache cache;      /* last: it outlives the thread, to serve the next one */
} Mutator;

/* A call of mutator_call_blocking that has not returned. Its callers' frames are roots, on
   whichever stack they are, and whatever the thread has done since. */
typedef struct BlockingCall {
  Entry entry; /* its key is the stack pointer */
  Mutator *mutator;
  char *stack_base, *active_frame; /* the thread's, at the time */
} BlockingCall;

/* Under the lock. */
extern HIDDEN Table blocking_calls;

/* The calling thread's record, or NULL. The second is also NULL while the thread is blocking. */
extern HIDDEN __thread Mutator *mutator_self;
extern HIDDEN __thread Mutator *mutator_active;

/* Registers the calling thread as the first. Needs the lock. */
void mutator_start(Span stack);

/* These take the lock; the way to the first is collector_register_thread. A thread that exits while
   registered is unregistered after the client's key destructors have run. mutator_register returns
   one of libgc's result codes. */
int mutator_register(char *stack_base);
void mutator_unregister(void);

/* Calls `action` while the thread is blocking: it is never signalled, and only the stack above this
   call is scanned. The second undoes that for the length of a call. They nest. */
void *mutator_call_blocking(GC_fn_type action, void *argument);
void *mutator_call_active(GC_fn_type action, void *argument);

/* Tells of a stack that the calling thread, registered or not yet, may switch to. */
void mutator_name_alternate_stack(Span stack);

/* Keeps a thread, which may be the caller, stopped until it is resumed. */
void mutator_suspend(pthread_t handle);
void mutator_resume(pthread_t handle);

/* The rest need the lock. */

static inline Mutator *mutator_first(void) {
  return (Mutator *)world_threads();
}

static inline Mutator *mutator_next(const Mutator *mutator) {
  return (Mutator *)mutator->thread.next;
}

static inline char **mutator_stack_base(Mutator *mutator) {
  return mutator->is_first ? &GC_stackbottom : &mutator->stack_base;
}

Mutator *mutator_find(pthread_t handle);

/* The caller's cache, or else the one that unregistered and blocking threads share. */
CellCache *mutator_cache(void);

/* Whether a second thread has ever been registered in this process. */
bool mutator_is_threaded(void);

/* Tells the client of each other mutator that has been stopped or restarted. */
void mutator_announce(GC_EventType event);

/* While they are stopped. */
void mutator_empty_caches(void);

/* In the child of a fork. */
void mutator_after_fork(void);
