/* Stops the other threads of this process with a signal, and starts them again.

   The owner serialises every call with its own lock, except world_defer and world_allow. A stopped
   thread may hold any lock, malloc's and stdio's too. */
#pragma once

#include "os/stack.h"

#include <pthread.h>

typedef struct WorldThread {
  struct WorldThread *next, *previous; /* the lock's holder */
  pid_t id;                            /* fixed while listed */
  Span stack;                          /* fixed while listed: its own stack, or empty */
  char *thread_pointer;                /* the thread: for segments_visit_tls */
  StackMark mark;                      /* the thread: valid while it is stopped */
  bool blocking;     /* the thread, under the lock: it touches no pointers, so let it run */
  bool gone;         /* the lock's holder: it ended while listed; look at nothing of it */
  bool deferring;    /* the thread: it must not stop just now */
  bool overdue;      /* the thread: it was asked to stop while deferring */
  bool leaving;      /* the thread: it had the lock just now, and would rather not stop yet */
  uint32_t held;     /* the lock's holder: it stays stopped when the others start */
  uint32_t asked;    /* the lock's holder: the latest stop that concerns it */
  uint32_t answered; /* the thread: the latest stop that it has obeyed */
} WorldThread;

/* Takes over `signal`. Call it before the first world_stop. */
bool world_install(int signal);

/* Lists the calling thread, fills in all but `stack`, and unblocks the signal for it. */
void world_add_self(WorldThread *thread);
void world_remove(WorldThread *thread);
WorldThread *world_threads(void);

/* Returns once every listed thread but the caller is stopped, blocking or gone. It waits as long as
   that takes: it sends the signal again to a thread that may have swallowed it, and names one that
   is blocking it. */
void world_stop(void);
void world_start(void);

/* Stops one other thread until world_release. If that is blocking, it only sets `held`, and the
   thread must call world_wait_while_held, without the lock, before it goes on. */
void world_hold(WorldThread *thread);
void world_release(WorldThread *thread);
void world_wait_while_held(WorldThread *thread);

/* In the child of a fork: forgets every thread but the one that forked, if that was listed. */
void world_after_fork(WorldThread *survivor);

void world_stop_overdue(WorldThread *self);

/* The calling thread does not stop between these two. It must not wait for anything there. */
static inline void world_defer(WorldThread *self) {
  store_relaxed(&self->deferring, true);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void world_allow(WorldThread *self) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  store_relaxed(&self->deferring, false);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (unlikely(load_relaxed(&self->overdue))) {
    world_stop_overdue(self);
  }
}
