/* Holding another process still, and reading its memory. No signal is sent to it. */
#pragma once

#include "process/maps.h"

/* Room for the general registers and the vector registers of either processor. */
enum { THREAD_WORDS = 128 };

typedef struct Thread {
  pid_t id;
  uintptr_t stack; /* the lowest address in use */
  uintptr_t words[THREAD_WORDS];
} Thread;

typedef struct Tracee {
  pid_t id; /* of a thread that is alive, which the first one need not be */
  Thread *threads;
  size_t thread_count;
  Maps maps;
  int pagemap; /* or -1 */
} Tracee;

/* Stops every thread but `waiting`, which is waiting for the command already or is NULL, calls
 * `inspect`, and lets the process go on. Returns zero or an errno, which may be `inspect`'s. */
int tracee_hold(pid_t pid, const Thread *waiting, int (*inspect)(const Tracee *, void *),
                void *context);

/* Why that failed, in words. */
const char *tracee_explain(int error);

/* Printable, and empty if unknown. The caller frees it. */
char *thread_name(pid_t thread);

/* A thread through which the process's memory can be read: `pid`, unless that one has ended. */
pid_t tracee_live_thread(pid_t pid);

/* Says whether all of it could be read; if not, sets errno, and the missing pages are zeros. */
bool remote_read(pid_t pid, uintptr_t address, void *buffer, size_t size);

typedef void WordVisitor(void *context, uintptr_t address, const uintptr_t *words, size_t count);

/* Shows the whole words of a range, in pieces, leaving out pages that were never touched. */
void tracee_visit(const Tracee *tracee, uintptr_t start, uintptr_t end, WordVisitor *visit,
                  void *context);
