#include "preload/collect/queued.h"

#include "preload/collect/collect.h"
#include "preload/interpose.h"

#include <aio.h>
#include <netdb.h>
#include <signal.h>

/* clang-format off */
#define INTERPOSED(X) \
  X(sigqueue) X(pthread_sigqueue) X(aio_read) X(aio_write) X(aio_fsync) X(lio_listio) \
  X(getaddrinfo_a)
/* clang-format on */

/* These are glibc's alone. */
struct gaicb;
int getaddrinfo_a(int mode, struct gaicb *list[], int count, struct sigevent *event);
int pthread_sigqueue(pthread_t thread, int number, union sigval value);

DEFINE_NEXT(INTERPOSED)

static uint64_t signals; /* anyone, atomically */

void queued_note(long signal) {
  if (signal > 0 && signal < NSIG) {
    __atomic_fetch_or(&signals, SIGNAL_BIT(signal), __ATOMIC_SEQ_CST);
  }
}

uint64_t queued_signals(void) {
  return load_acquire(&signals);
}

static void note_event(const struct sigevent *event) {
  if (event != NULL && event->sigev_notify == SIGEV_SIGNAL) {
    queued_note(event->sigev_signo);
  }
}

EXPORT int sigqueue(pid_t process, int number, union sigval value) {
  queued_note(number);
  return NEXT(sigqueue)(process, number, value);
}

EXPORT int pthread_sigqueue(pthread_t thread, int number, union sigval value) {
  queued_note(number);
  return NEXT(pthread_sigqueue)(thread, number, value);
}

EXPORT int aio_read(struct aiocb *request) {
  note_event(&request->aio_sigevent);
  return NEXT(aio_read)(request);
}

EXPORT int aio_write(struct aiocb *request) {
  note_event(&request->aio_sigevent);
  return NEXT(aio_write)(request);
}

EXPORT int aio_fsync(int operation, struct aiocb *request) {
  note_event(&request->aio_sigevent);
  return NEXT(aio_fsync)(operation, request);
}

EXPORT int lio_listio(int mode, struct aiocb *const list[restrict], int count,
                      struct sigevent *restrict event) {
  note_event(mode == LIO_NOWAIT ? event : NULL);
  for (int i = 0; i < count; i++) {
    note_event(list[i] != NULL ? &list[i]->aio_sigevent : NULL);
  }
  return NEXT(lio_listio)(mode, list, count, event);
}

EXPORT int getaddrinfo_a(int mode, struct gaicb *list[], int count, struct sigevent *event) {
  note_event(event);
  return NEXT(getaddrinfo_a)(mode, list, count, event);
}

/* On a 64-bit system, the forms for large files are the same functions. */
#define LARGE_FORM(name) __asm__(".globl " #name "64\n.set " #name "64, " #name);
LARGE_FORM(aio_read)
LARGE_FORM(aio_write)
LARGE_FORM(aio_fsync)
LARGE_FORM(lio_listio)
