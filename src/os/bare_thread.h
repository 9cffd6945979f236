/* A thread that the C library does not know of. Once glibc has started a thread of its own, it
   locks every stream on every call for good, and a program with one thread should not pay that.

   Such a thread blocks every signal. It has its own errno and zeroed thread-local storage, and may
   make system calls and copy memory, but must use nothing that takes a lock, os/lock.h's included.
   It would miss a change of credentials, so it must end before the program goes on. */
#pragma once

#include "os/base.h"

/* All zero bytes make one that has never run. */
typedef struct BareThread {
  char *memory; /* its stack and storage, which the next start uses again */
  uint32_t id;  /* the kernel, which clears it when the thread ends */
} BareThread;

/* Whether the process has one thread, and the C library's storage can be imitated. */
bool bare_thread_is_possible(void);

/* `stack_size` is the same each time. */
bool bare_thread_start(BareThread *thread, size_t stack_size, int (*run)(void *), void *argument);
void bare_thread_join(BareThread *thread);
