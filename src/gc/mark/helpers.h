/* The collector's own threads: starting them, waking them and ending them. They are numbered from
   one, and block every signal. */
#pragma once

#include "os/base.h"

/* Beyond this, markers mostly wait for memory. */
enum { MAX_MARKERS = 16 };

/* Goes up at each helpers_wake. Anyone may read it, or wait on it as a futex. */
extern HIDDEN uint32_t helpers_news;

typedef struct HelperJob {
  bool (*prepare)(unsigned number);              /* before its thread starts; false to refuse */
  void (*serve)(unsigned number, uint32_t news); /* on its thread, at the start and when woken */
} HelperJob;

/* How many are running. Needs no lock. */
unsigned helpers_count(void);

/* Both need every lock to be free, and do nothing if another thread is in either. The first starts
   as many as it can, up to `wanted` in all. The second ends them, if they were not meant to `stay`
   and have not been since. Those that stay are pthreads; the others may be os/bare_thread.h's. */
void helpers_start(unsigned wanted, bool stay, const HelperJob *job);
void helpers_dismiss(void);

void helpers_wake(void);

/* In the child of a fork. */
void helpers_after_fork(void);
