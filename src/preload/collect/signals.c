/* Keeps the suspend signal for the collector. Programs block, await or reset all signals at once,
   and a thread that had taken this one away could never be stopped. */
#undef _FORTIFY_SOURCE /* it defines ppoll inline */

#include "gc/base/settings.h"
#include "preload/collect/collect.h"
#include "preload/interpose.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

/* clang-format off */
#define INTERPOSED(X) \
  X(pthread_sigmask) X(sigprocmask) X(sigsuspend) X(sigwait) X(sigwaitinfo) X(sigtimedwait) \
  X(signalfd) X(ppoll) X(pselect) X(epoll_pwait) X(sigaction) X(signal)
/* clang-format on */

DEFINE_NEXT(INTERPOSED)

static const sigset_t *spare_into(sigset_t *copy, const sigset_t *set) {
  if (set == NULL || !collect_start()) {
    return set;
  }
  *copy = *set;
  sigdelset(copy, settings.suspend_signal);
  return copy;
}

/* The set without the suspend signal, until the end of the block. */
#define SPARING(set) spare_into(&(sigset_t){0}, set)

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  bool blocks = how != SIG_UNBLOCK && !collect_inside;
  return NEXT(pthread_sigmask)(how, blocks ? SPARING(set) : set, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
  return NEXT(sigprocmask)(how, how != SIG_UNBLOCK ? SPARING(set) : set, old);
}

EXPORT int sigsuspend(const sigset_t *set) {
  return NEXT(sigsuspend)(SPARING(set));
}

EXPORT int sigwait(const sigset_t *set, int *number) {
  return NEXT(sigwait)(SPARING(set), number);
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *details) {
  return NEXT(sigwaitinfo)(SPARING(set), details);
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *details, const struct timespec *timeout) {
  return NEXT(sigtimedwait)(SPARING(set), details, timeout);
}

EXPORT int signalfd(int file, const sigset_t *set, int flags) {
  return NEXT(signalfd)(file, SPARING(set), flags);
}

EXPORT int ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                 const sigset_t *set) {
  return NEXT(ppoll)(files, count, timeout, SPARING(set));
}

EXPORT int pselect(int count, fd_set *readable, fd_set *writable, fd_set *failed,
                   const struct timespec *timeout, const sigset_t *set) {
  return NEXT(pselect)(count, readable, writable, failed, timeout, SPARING(set));
}

EXPORT int epoll_pwait(int file, struct epoll_event *events, int count, int timeout,
                       const sigset_t *set) {
  return NEXT(epoll_pwait)(file, events, count, timeout, SPARING(set));
}

static bool is_reserved(int number) {
  return collect_start() && number == settings.suspend_signal;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  return NEXT(sigaction)(number, is_reserved(number) ? NULL : action, old);
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  return is_reserved(number) ? SIG_DFL : NEXT(signal)(number, handler);
}
