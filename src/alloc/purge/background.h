/* The thread of CROFT_OPTIONS=background, which applies the rule of retention while the program
   makes no calls. Call these outside the gate. */
#pragma once

#include "os/options.h"

typedef enum BackgroundState {
  BACKGROUND_STOPPED, /* or the library's constructor has yet to run */
  BACKGROUND_ABSENT,
  BACKGROUND_WORKING,
  BACKGROUND_ASLEEP, /* until the program calls again */
} BackgroundState;

extern HIDDEN uint32_t background_state; /* anyone, atomically */

/* Starts the thread if it is wanted and absent. */
void background_start(void);

void background_wake(void);

/* For every slow path, since each may leave memory to give back. */
static inline void background_notify(void) {
  if (unlikely(load_relaxed(&background_state) == BACKGROUND_ASLEEP)) {
    background_wake();
  }
}

static inline bool background_is_missing(void) {
  return load_relaxed(&options.background) && load_relaxed(&background_state) == BACKGROUND_ABSENT;
}

/* Says that there is no thread, and that one may start: at first, and in the child of a fork. */
void background_reset(void);

/* For a library that is about to be unloaded. */
void background_stop(void);
