/* The C library's calls that a signal cuts short, even with SA_RESTART: see signal(7). Each becomes
   a wait. Those that take a set of signals are in signals.c. */
#include "preload/collect/waits.h"

#include <dlfcn.h>

/* clang-format off */
#define WAITING_CALLS(X) \
  X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) X(thrd_sleep) X(pause) \
  X(poll) X(__poll_chk) X(select) X(epoll_wait) \
  X(sem_timedwait) X(sem_clockwait) X(semop) X(semtimedop) X(msgrcv) X(msgsnd) \
  X(aio_suspend) X(aio_suspend64) X(gai_suspend) \
  /* These end early on a socket with a timeout, or after a part of the data. */ \
  X(accept) X(accept4) X(connect) X(read) X(__read_chk) X(readv) X(write) X(writev) \
  X(recv) X(__recv_chk) X(recvfrom) X(__recvfrom_chk) X(recvmsg) X(recvmmsg) \
  X(send) X(sendto) X(sendmsg) X(sendmmsg) X(sendfile) X(sendfile64) X(splice) \
  X(getrandom) X(tcdrain)
/* clang-format on */

#define MEMBER(name) void *(name);
static struct { WAITING_CALLS(MEMBER) } next;

/* As in interpose.h. */
#define LOOK_UP(name) next.name = dlsym(RTLD_NEXT, #name);
__attribute__((constructor)) static void look_up_next(void){WAITING_CALLS(LOOK_UP)}

/* All take at most six integers or pointers, and pass them on unread, so one signature serves. */
#define WRAP(name)                                                                                 \
  EXPORT long wait_in_##name(long, long, long, long, long, long) __asm__(#name);                   \
  long wait_in_##name(long a, long b, long c, long d, long e, long f) {                            \
    return WAIT_IN(next.name != NULL ? next.name : (look_up_next(), next.name), a, b, c, d, e, f); \
  }

WAITING_CALLS(WRAP)
