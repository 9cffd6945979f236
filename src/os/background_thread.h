/* The life of a library's one background thread: it starts when asked, sleeps while it has no work,
   steps aside for calls that need a process without it, and never outlives the program's threads.
   What it does is the caller's business. None of these calls changes errno. */
#pragma once

#include "os/base.h"

typedef enum BackgroundState {
  BACKGROUND_STOPPED, /* none may start: before the first reset, after a refusal, or for good */
  BACKGROUND_ABSENT,
  BACKGROUND_WORKING,
  BACKGROUND_ASLEEP, /* until background_thread_notify */
} BackgroundState;

extern HIDDEN uint32_t background_state; /* anyone, atomically */

/* Runs on the thread, with all signals blocked, and returns whether more is left for later. It is
   called once a period while there is, and otherwise once in forty. If `is_last` it should leave
   nothing for later: the thread is ending along with the last of those that could stop it. */
typedef bool BackgroundWork(bool is_last);

/* Says that there is no thread, and that one may start: call it from a constructor, and in the
   child of a fork. */
void background_thread_reset(void);

/* Before any start: names a signal that the starter must go on taking, such as one that stops it
   while pthread_create waits for a lock that a stopped thread holds. */
void background_thread_spare_signal(int signal);

/* Starts the thread if it is absent. pthread_create allocates, and takes a lock that the C library
   may hold around `free`: so call this with no lock held, and never from `free`. */
void background_thread_start(BackgroundWork *work, uint64_t period_ns);

/* Both return once the kernel knows the thread no more, so hold no lock that its work takes. After
   the second, which is for a library that is about to be unloaded, none starts again. */
void background_thread_end(void);
void background_thread_stop(void);

/* Between these two the process is without the thread. Call the second only if the first returned
   true. */
bool background_thread_step_aside(void);
void background_thread_come_back(void);

/* A sandbox that the program has put itself in may kill it for starting a thread. */
typedef enum Sandbox {
  SANDBOX_NONE,
  SANDBOX_UNSEEN, /* it has taken the step that comes before a seccomp filter */
  SANDBOX_WITH_THREADS,
  SANDBOX_WITHOUT_THREADS,
} Sandbox;

/* The last of those that has been noted holds, in forked children too. */
void background_thread_note_sandbox(Sandbox found);

void background_thread_wake(void);

/* For whoever may have made work for it. */
static inline void background_thread_notify(void) {
  if (unlikely(load_relaxed(&background_state) == BACKGROUND_ASLEEP)) {
    background_thread_wake();
  }
}

static inline bool background_thread_is_absent(void) {
  return load_relaxed(&background_state) == BACKGROUND_ABSENT;
}

static inline bool background_thread_is_running(void) {
  return load_relaxed(&background_state) >= BACKGROUND_WORKING;
}
