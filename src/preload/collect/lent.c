#include "preload/collect/lent.h"

#include "gc/base/locks.h"
#include "preload/collect/collect.h"
#include "preload/collect/queued.h"
#include "preload/entry/next.h"
#include "preload/interpose.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <mqueue.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#define INTERPOSED(X) X(timer_create) X(timer_delete) X(mq_notify) X(sigaltstack)
DEFINE_NEXT(INTERPOSED)

typedef enum Purpose { FOR_TIMER, FOR_QUEUE, FOR_RING, FOR_REQUEST } Purpose;

/* What the kernel will name when it is done with a loan. */
typedef struct LoanKey {
  Purpose purpose;
  uintptr_t name, detail;
} LoanKey;

/* In the C library's heap, which every collection searches. */
typedef struct Loan {
  struct Loan *next; /* a later one */
  LoanKey key;
  int signal; /* that may still be pending with the pointer when the loan ends, or zero */
  size_t count;
  uintptr_t pointers[];
} Loan;

/* Enough for short chains with the most requests that a ring commonly holds. */
enum { CHAIN_BITS = 10 };

static Loan *chains[1 << CHAIN_BITS]; /* under the heap lock */

/* Thread-local storage is searched too. */
static __thread void *volatile signal_stack;

/* The link to the oldest loan with this key, or else the end of its chain. */
static Loan **find(LoanKey key) {
  Loan **link = &chains[(key.name + key.detail) * 0x9e3779b97f4a7c15 >> (64 - CHAIN_BITS)];
  while (*link != NULL && ((*link)->key.purpose != key.purpose || (*link)->key.name != key.name ||
                           (*link)->key.detail != key.detail)) {
    link = &(*link)->next;
  }
  return link;
}

/* Keeps the key's own words, `pointer`, and the buffers of `vectors`. */
static void lend(LoanKey key, uintptr_t pointer, const struct iovec *vectors, size_t count,
                 int signal) {
  int saved = errno;
  Loan *loan = next_allocator.malloc(sizeof *loan + (count + 1) * sizeof(uintptr_t));
  errno = saved;
  if (loan == NULL) {
    collect_stop("there is no memory to record what the kernel holds");
    return;
  }
  *loan = (Loan){.key = key, .signal = signal, .count = count + 1};
  loan->pointers[count] = pointer;
  for (size_t i = 0; i < count; i++) {
    loan->pointers[i] = (uintptr_t)vectors[i].iov_base;
  }
  heap_lock();
  Loan **link = find(key);
  while (*link != NULL) {
    link = &(*link)->next;
  }
  *link = loan;
  heap_unlock();
}

static void take_back(LoanKey key) {
  heap_lock();
  Loan **link = find(key);
  Loan *loan = *link;
  *link = loan != NULL ? loan->next : NULL;
  heap_unlock();
  if (loan != NULL) {
    queued_note(loan->signal);
    explicit_bzero(loan, sizeof *loan + loan->count * sizeof(uintptr_t));
    next_allocator.free(loan);
  }
}

static bool is_lent(LoanKey key) {
  heap_lock();
  bool found = *find(key) != NULL;
  heap_unlock();
  return found;
}

bool lent_knows_aio_ring(const void *ring) {
  return is_lent((LoanKey){FOR_RING, (uintptr_t)ring, 0});
}

static void lend_to_timer(uintptr_t timer, const struct sigevent *event) {
  if (event != NULL) {
    lend((LoanKey){FOR_TIMER, timer, 0}, (uintptr_t)event->sigev_value.sival_ptr, NULL, 0,
         event->sigev_notify != SIGEV_THREAD ? event->sigev_signo : 0);
  }
}

EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
  int result = NEXT(timer_create)(clock, event, timer);
  if (result == 0) {
    lend_to_timer((uintptr_t)*timer, event);
  }
  return result;
}

EXPORT int timer_delete(timer_t timer) {
  int result = NEXT(timer_delete)(timer);
  if (result == 0) {
    take_back((LoanKey){FOR_TIMER, (uintptr_t)timer, 0});
  }
  return result;
}

/* Nothing says when a notification has arrived, so each value is kept for good. The C library
   lends the kernel a block of its own too, which must not be the collector's. */
EXPORT int mq_notify(mqd_t queue, const struct sigevent *event) {
  LoanKey key = {FOR_QUEUE, event != NULL ? (uintptr_t)event->sigev_value.sival_ptr : 0, 0};
  if (!is_lent(key)) {
    lend(key, 0, NULL, 0, 0);
  }
  bool was_inside = collect_inside;
  collect_inside = true;
  int result = NEXT(mq_notify)(queue, event);
  collect_inside = was_inside;
  return result;
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
  void *start = stack != NULL && (stack->ss_flags & SS_DISABLE) == 0 ? stack->ss_sp : NULL;
  int result = NEXT(sigaltstack)(stack, old);
  if (result == 0 && stack != NULL) {
    signal_stack = start;
  }
  return result;
}

static LoanKey key_of_request(const struct iocb *request) {
  return (LoanKey){FOR_REQUEST, (uintptr_t)request, request->aio_data};
}

static void lend_request(const struct iocb *request) {
  bool is_vector =
      request->aio_lio_opcode == IOCB_CMD_PREADV || request->aio_lio_opcode == IOCB_CMD_PWRITEV;
  lend(key_of_request(request), request->aio_buf, (const struct iovec *)request->aio_buf,
       is_vector && request->aio_nbytes <= UIO_MAXIOV ? request->aio_nbytes : 0, 0);
}

/* Another thread may reap a request before io_submit has returned. */
void lent_before_call(long number, const long *arguments) {
  for (long i = 0; number == SYS_io_submit && i < arguments[1]; i++) {
    lend_request(((const struct iocb **)arguments[2])[i]);
  }
}

void lent_after_call(long number, const long *arguments, long result) {
  if (number == SYS_io_submit) {
    for (long i = result > 0 ? result : 0; i < arguments[1]; i++) {
      take_back(key_of_request(((const struct iocb **)arguments[2])[i]));
    }
  } else if (result < 0) {
    return;
  } else if (number == SYS_io_getevents || number == SYS_io_pgetevents) {
    const struct io_event *events = (const struct io_event *)arguments[3];
    for (long i = 0; i < result; i++) {
      take_back((LoanKey){FOR_REQUEST, events[i].obj, events[i].data});
    }
  } else if (number == SYS_io_setup) {
    lend((LoanKey){FOR_RING, *(const aio_context_t *)arguments[1], 0}, 0, NULL, 0, 0);
  } else if (number == SYS_io_destroy) {
    take_back((LoanKey){FOR_RING, (uintptr_t)arguments[0], 0});
  } else if (number == SYS_timer_create) {
    lend_to_timer(*(const unsigned *)arguments[2], (const struct sigevent *)arguments[1]);
  } else if (number == SYS_timer_delete) {
    take_back((LoanKey){FOR_TIMER, (unsigned)arguments[0], 0});
  } else if (number == SYS_sigaltstack && arguments[0] != 0) {
    signal_stack = ((const stack_t *)arguments[0])->ss_sp;
  }
}
