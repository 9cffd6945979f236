/* The C library's ways to make any system call, to enter a sandbox, and to share memory with a
   process that is no thread. */
#include "preload/collect/collect.h"
#include "preload/collect/lent.h"
#include "preload/collect/queued.h"
#include "preload/collect/waits.h"
#include "preload/interpose.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INTERPOSED(X) X(syscall) X(prctl) X(clone)
DEFINE_NEXT(INTERPOSED)

enum { CALL_ARGUMENTS = 6 };

/* As in the C library, what the caller has not passed is read all the same, and ignored later. */
#define TAKE_ARGUMENTS(array, last)                                                                \
  va_list list;                                                                                    \
  va_start(list, last);                                                                            \
  for (size_t i = 0; i < COUNT_OF(array); i++) {                                                   \
    (array)[i] = va_arg(list, long);                                                               \
  }                                                                                                \
  va_end(list)

/* The linker sends this library's own calls here. */
long __wrap_syscall(long number, ...);
long __wrap_syscall(long number, ...) {
  long a[CALL_ARGUMENTS];
  TAKE_ARGUMENTS(a, number);
  return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static bool is_wait(long number) {
  static const short waits[] = {
      SYS_futex,      SYS_nanosleep, SYS_clock_nanosleep, SYS_io_getevents, SYS_io_pgetevents,
      SYS_ppoll,      SYS_pselect6,  SYS_epoll_pwait,     SYS_epoll_pwait2, SYS_rt_sigtimedwait,
      SYS_read,       SYS_readv,     SYS_write,           SYS_writev,       SYS_accept4,
      SYS_recvfrom,   SYS_recvmsg,   SYS_recvmmsg,        SYS_sendto,       SYS_sendmsg,
      SYS_semtimedop, SYS_getrandom, SYS_io_uring_enter};
  for (size_t i = 0; i < COUNT_OF(waits); i++) {
    if (waits[i] == number) {
      return true;
    }
  }
  return false;
}

/* Libraries ask for a filter with impossible arguments to see whether the kernel has them. */
static bool enters_sandbox(long number, const long *a) {
  if (number == SYS_seccomp) {
    return (int)a[0] == SECCOMP_SET_MODE_STRICT ? (int)a[1] == 0
                                                : (int)a[0] == SECCOMP_SET_MODE_FILTER && a[2] != 0;
  }
  return number == SYS_prctl && (int)a[0] == PR_SET_SECCOMP &&
         ((int)a[1] == SECCOMP_MODE_STRICT || a[2] != 0);
}

static void look_out(long number, const long *arguments) {
  if (enters_sandbox(number, arguments)) {
    collect_stop("it enters a seccomp sandbox, which may forbid a collection's system calls");
  } else if (number == SYS_clone && (arguments[0] & (CLONE_VM | CLONE_VFORK)) == CLONE_VM) {
    collect_stop("it shares its memory through clone, with a thread that cannot be stopped");
  } else if (number == SYS_rt_sigqueueinfo || number == SYS_rt_tgsigqueueinfo) {
    queued_note((int)arguments[number == SYS_rt_sigqueueinfo ? 1 : 2]);
  }
}

EXPORT long syscall(long number, ...) {
  long a[CALL_ARGUMENTS];
  TAKE_ARGUMENTS(a, number);
  look_out(number, a);
  lent_before_call(number, a);
  long result = is_wait(number) ? WAIT_IN(NEXT(syscall), number, a[0], a[1], a[2], a[3], a[4], a[5])
                                : NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  lent_after_call(number, a, result);
  return result;
}

EXPORT int prctl(int option, ...) {
  long a[4];
  TAKE_ARGUMENTS(a, option);
  look_out(SYS_prctl, (long[]){option, a[0], a[1]});
  return NEXT(prctl)(option, a[0], a[1], a[2], a[3]);
}

EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
  long a[3];
  TAKE_ARGUMENTS(a, argument);
  look_out(SYS_clone, (long[]){flags});
  return NEXT(clone)(function, stack, flags, argument, a[0], a[1], a[2]);
}
