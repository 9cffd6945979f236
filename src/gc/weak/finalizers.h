/* Finalizers: which objects have one, which are ready, and running them. */
#pragma once

#include "gc/base/settings.h"

/* When an unreachable object's finalizer may run. */
typedef enum Ordering {
  ORDER_NORMAL,      /* once no other finalizable object leads to it; never, in a cycle */
  ORDER_IGNORE_SELF, /* the same, but its pointers to itself make no cycle */
  ORDER_NONE,        /* at once, and it holds back no other */
  ORDER_UNREACHABLE, /* like the first, and not even an ORDER_NONE object may lead to it */
} Ordering;

typedef struct Closure {
  GC_finalization_proc call; /* NULL for none */
  void *data;
} Closure;

/* These need no lock held. */

/* Replaces an object's finalizer, and sets `previous`. False if there is no memory. */
bool finalizers_register(void *object, Ordering ordering, Closure closure, Closure *previous);

bool finalizers_are_ready(void);

/* Runs those that are ready, and says how many. */
int finalizers_run(void);

/* Runs them, or tells the client that it should, as it has chosen; and gives any warning. */
void finalizers_notify(void);

/* Makes every finalizer ready, reachable or not. False if there were none. */
bool finalizers_ready_all(void);

/* These are for the collector, under the lock. */

size_t finalizers_count(void);

/* Whether an object with a mark procedure has been finalized since the last call. It is still
   marked, so a minor collection would show it to the procedure again. */
bool finalizers_take_unfit(void);

/* In each pause: keeps the ready objects, and every finalizer's data. */
void finalizers_push_roots(bool minor);

/* In the pause that ends marking: queues the finalizers that can run, and marks what they need. */
void finalizers_find_ready(bool minor);

/* After that pause. */
void finalizers_announce(void);
