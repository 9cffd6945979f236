#include "os/faults.h"

#include "os/frame.h"
#include "os/lock.h"

#include <errno.h>
#include <pthread.h>

void faults_pass_on(struct sigaction *replaced, int signal, siginfo_t *details, void *context) {
  struct sigaction action = *replaced;
  bool sent = details->si_code <= 0;
  if (action.sa_handler == SIG_IGN && sent) {
    return;
  }
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (sent) {
      raise(signal);
    }
    return;
  }
  if ((action.sa_flags & (int)SA_RESETHAND) != 0) {
    replaced->sa_handler = SIG_DFL;
  }
  if ((action.sa_flags & SA_NODEFER) == 0) {
    sigaddset(&action.sa_mask, signal);
  }
  sigorset(&action.sa_mask, &action.sa_mask, &((ucontext_t *)context)->uc_sigmask);
  pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, details, context);
  } else {
    action.sa_handler(signal);
  }
}

/* A program's handler may call the one that it replaced, and may put that back. So each handler of
   the program's gets another of these in front of it, and no chain leads back to its start. */
typedef void FaultHandler(int signal, siginfo_t *details, void *context);
enum { LAYERS = 4 };

static FaultListener *listener; /* anyone, atomically */
static Lock lock;               /* only tried; it guards the rest */
static struct sigaction replaced[LAYERS];
static size_t layer_count;

static void handle(size_t layer, int signal, siginfo_t *details, void *context) {
  if (details->si_code == SEGV_ACCERR) {
    FaultListener *hear = load_relaxed(&listener);
    hear((uintptr_t)details->si_addr, frame_interrupted_at(context));
  }
  faults_pass_on(&replaced[layer], signal, details, context);
}

#define DEFINE_LAYER(layer)                                                                        \
  static void handle_##layer(int signal, siginfo_t *details, void *context) {                      \
    handle(layer, signal, details, context);                                                       \
  }

DEFINE_LAYER(0)
DEFINE_LAYER(1)
DEFINE_LAYER(2)
DEFINE_LAYER(3)

static FaultHandler *const handlers[LAYERS] = {handle_0, handle_1, handle_2, handle_3};

/* The layer that is this action or has stood in front of it, or else a new one; or LAYERS. */
static size_t layer_for(const struct sigaction *action) {
  for (size_t layer = 0; layer < layer_count; layer++) {
    if (action->sa_sigaction == handlers[layer]) {
      return layer;
    }
  }
  size_t layer = 0;
  while (layer < layer_count && replaced[layer].sa_handler != action->sa_handler) {
    layer++;
  }
  if (layer < LAYERS) {
    replaced[layer] = *action;
    layer_count = max_size(layer_count, layer + 1);
  }
  return layer;
}

static bool install(void) {
  struct sigaction seen, displaced;
  if (sigaction(SIGSEGV, NULL, &seen) != 0) {
    return false;
  }
  size_t layer = layer_for(&seen);
  /* `signal` puts a handler back without its flags. */
  if (layer == LAYERS || (seen.sa_sigaction == handlers[layer] && seen.sa_flags & SA_SIGINFO)) {
    return layer != LAYERS;
  }
  const struct sigaction *own = &replaced[layer];
  bool is_caught = own->sa_handler != SIG_DFL && own->sa_handler != SIG_IGN;
  struct sigaction action = {
      .sa_sigaction = handlers[layer],
      .sa_mask = own->sa_mask,
      .sa_flags = SA_SIGINFO | ((is_caught ? own->sa_flags : -1) & (SA_ONSTACK | SA_RESTART))};
  sigaction(SIGSEGV, &action, &displaced);
  if (displaced.sa_handler != seen.sa_handler) { /* the program has set one meanwhile */
    sigaction(SIGSEGV, &displaced, NULL);
  }
  return true;
}

bool faults_watch(FaultListener *function) {
  if (!lock_try(&lock)) {
    return load_relaxed(&listener) != NULL;
  }
  int saved = errno;
  store_relaxed(&listener, function);
  bool is_installed = install();
  lock_release(&lock);
  errno = saved;
  return is_installed;
}
