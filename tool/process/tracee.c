/* The tracer is a thread of its own that never waits for its tracees. When it ends, the kernel lets
 * them all go in whatever state they are, with any signal that they had been about to take. */
#include "process/tracee.h"

#include "os/frame.h"
#include "process/pagemap.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

/* A thread in an uninterruptible wait gets ten seconds to come out. */
enum { STOP_POLL_MICROSECONDS = 200, STOP_POLLS = 50000 };

/* A busy thread runs on for ever longer moments, five seconds in all. It may be waiting for one
 * that is not busy, so now and then they all do. */
enum { NUDGE_STEP_MICROSECONDS = 40, MOST_NUDGES = 500, NUDGES_OF_ALL = 25 };

typedef struct Job {
  pid_t pid, tracer;
  const Thread *waiting;
  BusyFinder *find_busy;
  int (*inspect)(const Tracee *, void *);
  void *context;
  int error;
} Job;

static size_t read_register_set(pid_t id, uintptr_t set, uintptr_t *words, size_t count) {
  struct iovec place = {words, count * sizeof *words};
  return ptrace(PTRACE_GETREGSET, id, (void *)set, &place) == 0 ? place.iov_len / sizeof *words : 0;
}

/* This fails until the thread has stopped. */
static bool read_registers(Thread *thread) {
  uintptr_t special[THREAD_POINTER_WORD + 1] = {0};
  size_t general = read_register_set(thread->id, NT_PRSTATUS, thread->words, THREAD_WORDS);
  if (general == 0) {
    return false;
  }
  if (read_register_set(thread->id, NT_X86_XSTATE, thread->words + general,
                        THREAD_WORDS - general) == 0) {
    read_register_set(thread->id, NT_PRFPREG, thread->words + general, THREAD_WORDS - general);
  }
  read_register_set(thread->id, THREAD_POINTER_SET, special, G_N_ELEMENTS(special));
  thread->stack = thread->words[PRSTATUS_SP] - STACK_RED_ZONE;
  thread->thread_pointer = special[THREAD_POINTER_WORD];
  return true;
}

static int await_stop(GArray *threads, pid_t id) {
  Thread thread = {.id = id};
  for (int polls = 0; !read_registers(&thread); polls++) {
    if (thread_has_ended(id)) {
      return 0;
    }
    if (polls == STOP_POLLS) {
      return ETIMEDOUT;
    }
    usleep(STOP_POLL_MICROSECONDS);
  }
  g_array_append_val(threads, thread);
  return 0;
}

/* Asks each thread that is not in `seen` to stop, and adds its id to `stopping`. */
static int interrupt_threads(const Job *job, GHashTable *seen, GArray *threads, GArray *stopping) {
  g_autoptr(GArray) ids = proc_list(job->pid, "task");
  for (guint i = 0; i < ids->len; i++) {
    pid_t id = g_array_index(ids, int, i);
    if (!g_hash_table_add(seen, GINT_TO_POINTER(id))) {
      continue;
    }
    if (job->waiting != NULL && threads->len == 0 && thread_own_id(id) == job->waiting->id) {
      g_array_append_vals(threads, job->waiting, 1);
      g_array_index(threads, Thread, 0).id = id;
    } else if (ptrace(PTRACE_SEIZE, id, NULL, NULL) == 0 &&
               ptrace(PTRACE_INTERRUPT, id, NULL, NULL) == 0) {
      g_array_append_val(stopping, id);
    } else {
      int error = errno;
      if (!thread_has_ended(id)) {
        return error;
      }
    }
  }
  return 0;
}

/* A thread that stopped for a signal gets it. One that is suspended stays so. */
static bool let_go_on(pid_t id) {
  siginfo_t cause = {0};
  ptrace(PTRACE_GETSIGINFO, id, NULL, &cause);
  bool is_event = cause.si_code == (cause.si_signo | PTRACE_EVENT_STOP << 8);
  return (!is_event || cause.si_signo == SIGTRAP) &&
         ptrace(PTRACE_CONT, id, NULL, (void *)(uintptr_t)(is_event ? 0 : cause.si_signo)) == 0;
}

/* Lets the busy threads run for a moment, and moves them to `stopping`. Returns whether any is
 * busy. */
static bool nudge_busy(const Job *job, guint round, GArray *threads, GArray *stopping) {
  g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
  job->find_busy(job->context, busy);
  bool is_for_all = g_hash_table_contains(busy, NULL) ||
                    (g_hash_table_size(busy) != 0 && round % NUDGES_OF_ALL == 0);
  for (guint i = threads->len; i-- > 0;) {
    const Thread *thread = &g_array_index(threads, Thread, i);
    if ((is_for_all || g_hash_table_contains(busy, (void *)thread->thread_pointer)) &&
        let_go_on(thread->id)) {
      g_array_append_val(stopping, thread->id);
      g_array_remove_index_fast(threads, i);
    }
  }
  g_usleep(stopping->len == 0 ? 0 : round * NUDGE_STEP_MICROSECONDS);
  FOR_EACH_ITEM(const pid_t, id, stopping) {
    /* One that has stopped by itself would keep the request, and never get any further. */
    if (ptrace(PTRACE_GETSIGINFO, *id, NULL, &(siginfo_t){0}) != 0) {
      ptrace(PTRACE_INTERRUPT, *id, NULL, NULL);
    }
  }
  return g_hash_table_size(busy) != 0;
}

/* Threads may start others until they are stopped, so this goes on until a pass finds none new. */
static int stop_threads(const Job *job, GArray *threads) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  g_autoptr(GArray) stopping = g_array_new(false, false, sizeof(pid_t));
  for (guint nudges = 0;;) {
    int error = interrupt_threads(job, seen, threads, stopping);
    bool is_still = stopping->len == 0;
    for (guint i = 0; error == 0 && i < stopping->len; i++) {
      error = await_stop(threads, g_array_index(stopping, pid_t, i));
    }
    g_array_set_size(stopping, 0);
    if (error != 0 ||
        (is_still && (job->find_busy == NULL || !nudge_busy(job, ++nudges, threads, stopping)))) {
      return error == 0 && threads->len == 0 ? ESRCH : error;
    }
    if (is_still && (stopping->len == 0 || nudges == MOST_NUDGES)) {
      return threads->len + stopping->len == 0 ? ESRCH : EBUSY;
    }
  }
}

static void *trace(void *argument) {
  Job *job = argument;
  job->tracer = gettid();
  g_autoptr(GArray) threads = g_array_new(false, false, sizeof(Thread));
  Tracee tracee = {.threads = threads};
  if ((job->error = stop_threads(job, threads)) == 0) {
    tracee.first = g_array_index(threads, Thread, 0).id;
    job->error = target_try_open(job->pid, &tracee.target);
    g_autoptr(GArray) maps = tracee.maps = maps_read_in_detail(tracee.first);
    job->error = job->error != 0  ? job->error
                 : maps->len == 0 ? ESRCH
                                  : job->inspect(&tracee, job->context);
    target_close(&tracee.target);
  }
  return NULL;
}

int tracee_hold(pid_t pid, const Thread *waiting, BusyFinder *find_busy,
                int (*inspect)(const Tracee *, void *), void *context) {
  Job job = {.pid = pid,
             .waiting = waiting,
             .find_busy = find_busy,
             .inspect = inspect,
             .context = context};
  pthread_t tracer;
  int error = proc_is_of_own_namespace() ? pthread_create(&tracer, NULL, trace, &job) : EXDEV;
  if (error != 0) {
    return error;
  }
  pthread_join(tracer, NULL);
  /* Joining returns a moment before the kernel has let the tracees go. */
  while (tgkill(getpid(), job.tracer, 0) == 0) {
    sched_yield();
  }
  return job.error;
}

const char *tracee_explain(int error) {
  switch (error) {
  case EPERM:
  case EACCES:
    return "ptrace is not permitted (is it being debugged, or not dumpable, or is "
           "kernel.yama.ptrace_scope above 1?)";
  case EBADMSG:
    return "its heap is damaged; try croft run --check";
  case ETIMEDOUT:
    return "one of its threads would not stop";
  case EBUSY:
    return "one of its threads stays inside the allocator; if the process is suspended, let it go "
           "on";
  case EXDEV:
    return "/proc is missing, or belongs to another process namespace; mount it for this one, as "
           "unshare --mount-proc does";
  default:
    return strerror(error);
  }
}

typedef struct WordWalk {
  const Tracee *tracee;
  WordVisitor *visit;
  void *context;
} WordWalk;

/* process_vm_readv copies once where /proc copies twice, but it reads no protected page. A piece
 * that has one, or a guard region or the end of a file, is read page by page. */
static void visit_touched(void *context, uintptr_t start, uintptr_t end) {
  static uintptr_t piece[TRACEE_PIECE_SIZE / sizeof(uintptr_t)];
  const WordWalk *walk = context;
  for (uintptr_t from = start, to, page = (uintptr_t)getpagesize(); from < end;) {
    to = MIN(from + TRACEE_PIECE_SIZE, end);
    struct iovec here = {piece, to - from}, there = {(void *)from, to - from};
    bool is_whole =
        process_vm_readv(walk->tracee->first, &here, 1, &there, 1, 0) == (ssize_t)(to - from);
    for (uintptr_t next; from < to; from = next) {
      next = is_whole ? to : MIN(align_down(from, page) + page, to);
      if (is_whole || target_read(&walk->tracee->target, from, piece, next - from)) {
        walk->visit(walk->context, from, piece, (next - from) / sizeof *piece);
      }
    }
  }
}

void tracee_visit(const Tracee *tracee, uintptr_t start, uintptr_t end, WordVisitor *visit,
                  void *context) {
  AddressRange words = {align_up(start, sizeof start), align_down(end, sizeof end)};
  pagemap_visit_touched(&tracee->target, words, visit_touched, &(WordWalk){tracee, visit, context});
}
