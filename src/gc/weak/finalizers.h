/* Finalizers: which objects have one, which are ready, and running them. */
#pragma once

#include "gc/heap/heap.h"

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

/* Runs those that are ready, `most` at the most unless that is zero, and says how many. */
int finalizers_run(unsigned most);

/* Runs them, or tells the client that it should, as it has chosen; and gives any warning. */
void finalizers_notify(void);

/* Makes every finalizer ready, reachable or not. False if there were none. */
bool finalizers_ready_all(void);

/* These are for the collector, under the lock. */

/* How many are registered, and how many of those since the last collection. */
size_t finalizers_count(void);
size_t finalizers_young_count(void);

/* Whether one has run since the last call. It may have released what a mark procedure would read,
   for an object that is still marked. */
bool finalizers_take_have_run(void);

/* What finalization needs of the marker. */
typedef struct Tracer {
  void (*keep)(const void *address);     /* the object there, as if a stack pointed to it */
  void (*keep_target)(const void *word); /* what this word of an object points to */
  void (*keep_contents)(Cell object);    /* what it points to, but not the object itself */
  void (*finish)(void);                  /* marks all that those lead to */
} Tracer;

/* In each pause: keeps every finalizer's data. */
void finalizers_keep_data(const Tracer *tracer, bool minor);

/* In the pause that ends marking, and no earlier one: a finalizer may run in between, and its
   object is then dead. Keeps those that are ready. */
void finalizers_keep_ready(const Tracer *tracer);

/* Later in that pause: queues the finalizers that can run, and marks what they need. */
void finalizers_find_ready(const Tracer *tracer, bool minor);

/* After that pause. */
void finalizers_announce(void);
