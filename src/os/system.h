/* Facts about the machine and the process. None of these calls allocates or changes errno. */
#pragma once

#include "os/base.h"

#include <features.h>
#include <sys/types.h>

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

/* Subtracts, and says whether anything is left. Compilers take four instructions for it on x86-64.
 */
ALWAYS_INLINE bool os_count_down(ptrdiff_t *left, size_t amount) {
#if defined(__x86_64__)
  bool is_positive = false;
  __asm__("subq %2, %0" : "+m"(*left), "=@ccg"(is_positive) : "r"(amount));
  return is_positive;
#else
  return (*left -= (ptrdiff_t)amount) > 0;
#endif
}

/* Starts fetching a cache line that is about to be written. Any address will do. */
static inline void os_prefetch_for_write(const void *address) {
#if defined(__x86_64__)
  __asm__("prefetchw (%0)" : : "r"(address)); /* Processors that lack it ignore it. */
#else
  __builtin_prefetch(address, 1);
#endif
}

/* Nanoseconds, or zero if there is no such clock. */
uint64_t os_read_clock(clockid_t clock);

/* Nanoseconds on a clock that never steps back. */
uint64_t os_now(void);

/* The same to within a few milliseconds, and several times cheaper. */
uint64_t os_coarse_now(void);

/* Nanoseconds of processor time that all the threads of this process have had. */
uint64_t os_cpu_now(void);

/* Makes every other running thread of this process execute a memory barrier, so that they need
   none of their own. False if the kernel will not. The first call in a threaded process takes
   milliseconds, unless os_prepare_barrier was called before it had threads. */
bool os_barrier(void);
bool os_prepare_barrier(void);

/* The processor that this thread is on, or zero. */
unsigned os_current_cpu(void);

/* Unpredictable bits. */
uint64_t os_random(void);

/* How many processors this thread may run on; at least one. */
unsigned os_allowed_cpus(void);

/* The same, as of the first call. */
size_t os_known_cpus(void);

/* An address near the top of this process's address space. */
uintptr_t os_address_ceiling(void);

/* Defines a constructor whose body sees `char **environment`. glibc passes that as an argument,
   and may not have set `environ` yet; other C libraries pass nothing. */
#if defined(__GLIBC__)
#define OS_CONSTRUCTOR(name)                                                                       \
  __attribute__((constructor(101))) static void name(                                              \
      int count __attribute__((unused)), char **words __attribute__((unused)), char **environment)
#else
#define OS_CONSTRUCTOR(name)                                                                       \
  static void name##_with(char **environment);                                                     \
  __attribute__((constructor(101))) static void name(void) {                                       \
    extern char **environ;                                                                         \
    name##_with(environ);                                                                          \
  }                                                                                                \
  static void name##_with(char **environment)
#endif

/* Whether the C library's realloc frees a block that is resized to nothing. */
#if defined(__GLIBC__)
enum { OS_REALLOC_ZERO_FREES = true };
#else
enum { OS_REALLOC_ZERO_FREES = false };
#endif
