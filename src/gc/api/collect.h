/* The way into the collector for a thread that holds no lock: starting it, and collecting. */
#pragma once

#include "gc/cycle/cycle.h"
#include "gc/cycle/fork.h"

/* Written once, under the lock. */
extern HIDDEN bool collector_started;

void collector_start_slowly(void);

static inline void collector_start(void) {
  if (unlikely(!load_acquire(&collector_started))) {
    collector_start_slowly();
  }
}

/* Makes one pause, and then runs finalizers or notifies the client. `bytes` and `stop` are as in
   PauseRequest. False if collection is disabled or was given up. */
bool collect(Reason reason, size_t bytes, GC_stop_func stop);

/* Does a little of a collection that is due or under way. Returns whether there is more. */
bool collect_a_little(void);

/* Registers the calling thread, and returns one of libgc's result codes. */
int collector_register_thread(char *stack_base);

/* From now on, helper threads stay between collections. Starts them. */
void collector_keep_helpers(void);

/* Whether this thread is starting a helper. If the program's malloc is the collector's, then what
   the C library allocates for that thread will be held only where no collection looks. */
extern HIDDEN __thread bool collector_is_starting_helper;
