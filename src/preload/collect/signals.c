/* Keeps the suspend signal for the collector. Programs block or await all signals at once,
   and a thread that had taken this one away could never be stopped. */
#undef _FORTIFY_SOURCE /* it defines ppoll inline */

#include "gc/base/settings.h"
#include "preload/collect/collect.h"
#include "preload/collect/waits.h"
#include "preload/interpose.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library's headers have these only in some versions and modes. */
int epoll_pwait2(int file, struct epoll_event *events, int count, const struct timespec *timeout,
                 const sigset_t *set);
int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                const sigset_t *set, size_t room);

/* clang-format off */
#define INTERPOSED(X) \
  X(pthread_sigmask) X(sigprocmask) X(sigsuspend) X(sigwait) X(sigwaitinfo) X(sigtimedwait) \
  X(signalfd) X(ppoll) X(pselect) X(epoll_pwait) X(epoll_pwait2) X(__ppoll_chk)
/* clang-format on */

DEFINE_NEXT(INTERPOSED)

uint64_t collect_mask_signals(int how, uint64_t signals) {
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

void collect_say(const char *state, const char *reason) {
  int saved = errno;
  uint64_t mask = collect_mask_signals(SIG_BLOCK, SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ));
  uint64_t pending = 0;
  syscall(SYS_rt_sigpending, &pending, sizeof pending);
  message("%s: %s %s", program_invocation_short_name, state, reason);
  uint64_t raised = (SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ)) & ~pending;
  syscall(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
  collect_mask_signals(SIG_SETMASK, mask);
  errno = saved;
}

static const sigset_t *spare_into(sigset_t *copy, const sigset_t *set) {
  if (set == NULL || !collect_start()) {
    return set;
  }
  *copy = *set;
  sigdelset(copy, settings.suspend_signal);
  return copy;
}

/* The set without the suspend signal, until the end of the block. */
#define SPARING(set) spare_into(&(sigset_t){{0}}, set)

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  bool blocks = how != SIG_UNBLOCK && !collect_inside;
  return NEXT(pthread_sigmask)(how, blocks ? SPARING(set) : set, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
  return NEXT(sigprocmask)(how, how != SIG_UNBLOCK ? SPARING(set) : set, old);
}

EXPORT int sigsuspend(const sigset_t *set) {
  return (int)WAIT_IN(NEXT(sigsuspend), (long)SPARING(set));
}

EXPORT int sigwait(const sigset_t *set, int *number) {
  return NEXT(sigwait)(SPARING(set), number);
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *details) {
  return (int)WAIT_IN(NEXT(sigwaitinfo), (long)SPARING(set), (long)details);
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *details, const struct timespec *timeout) {
  return (int)WAIT_IN(NEXT(sigtimedwait), (long)SPARING(set), (long)details, (long)timeout);
}

EXPORT int signalfd(int file, const sigset_t *set, int flags) {
  return NEXT(signalfd)(file, SPARING(set), flags);
}

EXPORT int ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                 const sigset_t *set) {
  return (int)WAIT_IN(NEXT(ppoll), (long)files, (long)count, (long)timeout, (long)SPARING(set));
}

EXPORT int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                       const sigset_t *set, size_t room) {
  return (int)WAIT_IN(NEXT(__ppoll_chk), (long)files, (long)count, (long)timeout,
                      (long)SPARING(set), (long)room);
}

EXPORT int pselect(int count, fd_set *readable, fd_set *writable, fd_set *failed,
                   const struct timespec *timeout, const sigset_t *set) {
  return (int)WAIT_IN(NEXT(pselect), count, (long)readable, (long)writable, (long)failed,
                      (long)timeout, (long)SPARING(set));
}

EXPORT int epoll_pwait(int file, struct epoll_event *events, int count, int timeout,
                       const sigset_t *set) {
  return (int)WAIT_IN(NEXT(epoll_pwait), file, (long)events, count, timeout, (long)SPARING(set));
}

EXPORT int epoll_pwait2(int file, struct epoll_event *events, int count,
                        const struct timespec *timeout, const sigset_t *set) {
  return (int)WAIT_IN(NEXT(epoll_pwait2), file, (long)events, count, (long)timeout,
                      (long)SPARING(set));
}
