#include "preload/collect/handlers.h"

#include "gc/base/settings.h"
#include "preload/collect/collect.h"
#include "preload/collect/waits.h"
#include "preload/interpose.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INTERPOSED(X) X(sigaction) X(signal) X(sysv_signal)
DEFINE_NEXT(INTERPOSED)

typedef void DetailedHandler(int number, siginfo_t *details, void *context);

/* The program's latest of each type. Anyone, atomically. They stay when a signal is reset, so the
   child of a vfork changes nothing here. */
typedef struct Handlers {
  sighandler_t plain;
  DetailedHandler *detailed;
} Handlers;

static Handlers handlers[NSIG];

static void on_plain(int number) {
  Wait *wait = waits_interrupt();
  sighandler_t handler = load_acquire(&handlers[number].plain);
  handler(number);
  waits_resume(wait);
}

static void on_detailed(int number, siginfo_t *details, void *context) {
  Wait *wait = waits_interrupt();
  DetailedHandler *handler = load_acquire(&handlers[number].detailed);
  handler(number, details, context);
  waits_resume(wait);
}

static bool is_programs(const void *handler) {
  return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR && handler != on_plain &&
         handler != on_detailed;
}

static sighandler_t stand_in(int number, sighandler_t handler, bool detailed) {
  if (!is_programs(handler)) {
    return handler;
  }
  if (detailed) {
    store_release(&handlers[number].detailed, (DetailedHandler *)(void *)handler);
    return (void *)on_detailed;
  }
  store_release(&handlers[number].plain, handler);
  return on_plain;
}

static Handlers handlers_of(int number) {
  return (Handlers){load_acquire(&handlers[number].plain),
                    load_acquire(&handlers[number].detailed)};
}

static sighandler_t as_installed(void *handler, Handlers then) {
  return handler == on_plain      ? then.plain
         : handler == on_detailed ? (sighandler_t)(void *)then.detailed
                                  : (sighandler_t)handler;
}

static bool is_watched(int number) {
  return collect_start() && number > 0 && number < NSIG;
}

/* The suspend signal is the collector's, and a thread that blocked it could not be stopped. */
EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (!is_watched(number)) {
    return NEXT(sigaction)(number, action, old);
  }
  Handlers before = handlers_of(number);
  struct sigaction changed;
  bool changes = action != NULL && number != settings.suspend_signal;
  if (changes) {
    changed = *action;
    changed.sa_handler = stand_in(number, action->sa_handler, action->sa_flags & SA_SIGINFO);
    sigdelset(&changed.sa_mask, settings.suspend_signal);
  }
  int result = NEXT(sigaction)(number, changes ? &changed : NULL, old);
  if (result == 0 && old != NULL) {
    old->sa_handler = as_installed(old->sa_handler, before);
  }
  return result;
}

static sighandler_t install(__typeof__(signal) *call, int number, sighandler_t handler) {
  if (!is_watched(number)) {
    return call(number, handler);
  }
  if (number == settings.suspend_signal) {
    return SIG_DFL;
  }
  Handlers before = handlers_of(number);
  return as_installed(call(number, stand_in(number, handler, false)), before);
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  return install(NEXT(signal), number, handler);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) {
  return install(NEXT(sysv_signal), number, handler);
}

/* What `signal` means in a program that is compiled as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return sysv_signal(number, handler);
}

KernelAction handlers_kernel_action(int number) {
  KernelAction action = {0};
  syscall(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask);
  return action;
}

/* The C library's own signals, below SIGRTMIN, move no pointers. */
bool handlers_are_all_known(void) {
  for (int number = 1; number < NSIG; number = number == SIGSYS ? SIGRTMIN : number + 1) {
    if (number != settings.suspend_signal && is_programs(handlers_kernel_action(number).handler)) {
      return false;
    }
  }
  return true;
}
