/* The way into the collector for a thread that holds no lock: starting it, collecting, forking.

   Locks are taken in one order: the loader's, the collector's, and then the world stops. */
#pragma once

#include "gc/cycle/cycle.h"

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

/* The fork handlers. They nest, so a client may call them as well. */
void collector_before_fork(void);
void collector_after_fork(bool in_child);
