#include "os/system.h"

#include <errno.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* membarrier's commands. */
enum { PRIVATE_EXPEDITED = 8, REGISTER_PRIVATE_EXPEDITED = 16 };

uint64_t os_read_clock(clockid_t clock) {
  struct timespec now = {0};
  int saved = errno;
  clock_gettime(clock, &now);
  errno = saved;
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t os_now(void) {
  return os_read_clock(CLOCK_MONOTONIC);
}

uint64_t os_coarse_now(void) {
  return os_read_clock(CLOCK_MONOTONIC_COARSE);
}

uint64_t os_cpu_now(void) {
  return os_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static bool membarrier(int command) {
  int saved = errno;
  bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
  errno = saved;
  return done;
}

bool os_prepare_barrier(void) {
  return membarrier(REGISTER_PRIVATE_EXPEDITED);
}

bool os_barrier(void) {
  return os_single_threaded() || membarrier(PRIVATE_EXPEDITED) ||
         (os_prepare_barrier() && membarrier(PRIVATE_EXPEDITED));
}

unsigned os_current_cpu(void) {
  int saved = errno;
  int cpu = sched_getcpu();
  errno = saved;
  return cpu > 0 ? (unsigned)cpu : 0;
}

static uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  return bits ^ bits >> 29;
}

uint64_t os_random(void) {
  uint64_t bits = 0;
  int saved = errno;
  /* The C library's wrapper is a cancellation point. */
  if (syscall(SYS_getrandom, &bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
    bits = scramble(scramble(os_now() ^ (uintptr_t)&bits) ^ (uintptr_t)&os_random);
  }
  errno = saved;
  return bits;
}

unsigned os_allowed_cpus(void) {
  cpu_set_t allowed;
  int saved = errno;
  int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  errno = saved;
  return count > 0 ? (unsigned)count : 1;
}

size_t os_known_cpus(void) {
  static size_t cpus; /* anyone, atomically */
  if (load_relaxed(&cpus) == 0) {
    store_relaxed(&cpus, os_allowed_cpus());
  }
  return load_relaxed(&cpus);
}

uintptr_t os_address_ceiling(void) {
  int saved = errno;
  uintptr_t on_first_stack = getauxval(AT_RANDOM);
  errno = saved;
  return on_first_stack != 0 ? on_first_stack : (uintptr_t)__builtin_frame_address(0);
}
