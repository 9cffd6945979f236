/* Facts about the machine and the process. None of these calls allocates or changes errno. */
#pragma once

#include "os/base.h"

/* glibc clears this before a second thread starts. Other C libraries lack it. */
extern char __libc_single_threaded __attribute__((weak, visibility("default")));

/* True only if no other thread can exist. */
static inline bool os_single_threaded(void) {
  return &__libc_single_threaded != NULL && __libc_single_threaded;
}

/* Tells the processor that this thread is waiting in a loop. */
static inline void os_spin_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* Nanoseconds on a clock that never steps back. */
uint64_t os_now(void);

/* Unpredictable bits. */
uint64_t os_random(void);

/* How many processors this thread may run on; at least one. */
unsigned os_allowed_cpus(void);

/* An address near the top of this process's address space. */
uintptr_t os_address_ceiling(void);
