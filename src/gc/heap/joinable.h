/* The client's threads that have yet to be joined or detached. What they return is a root until
   then. Everything here needs the heap lock. */
#pragma once

#include "gc/heap/table.h"

#include <pthread.h>

typedef struct Joinable {
  Entry entry;   /* its key is the thread's handle */
  size_t serial; /* never zero; a handle is reused as soon as it has been joined */
  void *result;
  bool suspended; /* as the client sees it, even if the thread has ended */
} Joinable;

/* The thread's record, or NULL. It moves when another is added or removed. */
Joinable *joinable_find(pthread_t thread);

/* For a thread that has no record. False if there is no memory. */
bool joinable_add(pthread_t thread);

void joinable_remove(Joinable *record);

void joinable_visit_results(void (*visit)(const void *result));
