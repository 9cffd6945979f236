/* Holding another process still, and going through its memory. No signal is sent to it. */
#pragma once

#include "process/maps.h"
#include "process/target.h"

/* Room for the general registers and the vector registers of either processor. */
enum { THREAD_WORDS = 384 };

typedef struct Thread {
  pid_t id;
  uintptr_t stack;          /* the lowest address in use */
  uintptr_t thread_pointer; /* or zero */
  uintptr_t words[THREAD_WORDS];
} Thread;

typedef struct Tracee {
  Target target;
  GArray *threads; /* at least one */
  pid_t first;     /* the id of the first of them */
  GArray *maps;    /* in detail */
} Tracee;

/* Adds to a set the thread pointers of the threads that must not be held where they are now. Zero
 * stands for all threads. */
typedef void BusyFinder(void *context, GHashTable *busy);

/* Stops every thread but `waiting`, calls `inspect`, and lets the process go on. `waiting` is NULL,
 * or waits for the command already and has the id by which it knows itself. Returns zero or an
 * errno, which may be `inspect`'s. `find_busy` may be NULL. */
int tracee_hold(pid_t pid, const Thread *waiting, BusyFinder *find_busy,
                int (*inspect)(const Tracee *, void *), void *context);

/* Why that failed, in words. */
const char *tracee_explain(int error);

/* A piece of memory stays in the processor's cache. */
#define TRACEE_PIECE_SIZE (256 * KIB)

typedef void WordVisitor(void *context, uintptr_t address, const uintptr_t *words, size_t count);

/* Shows the whole words of a range, in pieces, leaving out pages that were never touched or cannot
 * be read. The visitor must not call this function itself. */
void tracee_visit(const Tracee *tracee, uintptr_t start, uintptr_t end, WordVisitor *visit,
                  void *context);
