/* The option `background`: a thread applies the rule of retention while the program makes no calls.
   os/background_thread.h has that thread's life. Call these outside the gate. */
#pragma once

#include "os/background_thread.h"
#include "os/options.h"

/* From a constructor. The thread calls `attend` before each piece of work. */
void background_prepare(void (*attend)(void));

static inline bool background_is_missing(void) {
  return load_relaxed(&options.background) && background_thread_is_absent();
}

void background_start_slowly(void);

/* Starts the thread if it is missing, once the heap is large enough to need one. Call it after an
   allocation that may have grown the heap, and never from `free`. */
static inline void background_start(void) {
  if (unlikely(background_is_missing())) {
    background_start_slowly();
  }
}

/* After the options have changed. */
void background_reconsider(void);
