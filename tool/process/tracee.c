/* The tracer is a thread of its own that never waits for its tracees. When it ends, the kernel lets
 * them all go in whatever state they are, with any signal that they had been about to take. */
#include "process/tracee.h"

#include "os/frame.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

/* A thread in an uninterruptible wait gets ten seconds to come out. */
enum { STOP_POLL_MICROSECONDS = 200, STOP_POLLS = 50000 };

/* A piece of memory stays in the processor's cache. The page map is read in longer steps, to get
 * through vast untouched ranges. */
#define PIECE_SIZE (256 * KIB)
enum { PAGEMAP_STEP = 8192 };

typedef struct Job {
  pid_t pid, tracer;
  const Thread *waiting;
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
  read_register_set(thread->id, NT_PRFPREG, thread->words + general, THREAD_WORDS - general);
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

/* Threads may start others until they are stopped, so this goes on until a pass finds none new. */
static int stop_threads(const Job *job, GArray *threads) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  int error = 0;
  for (guint before = G_MAXUINT; error == 0 && before != g_hash_table_size(seen);) {
    before = g_hash_table_size(seen);
    g_autoptr(GArray) stopping = g_array_new(false, false, sizeof(pid_t));
    error = interrupt_threads(job, seen, threads, stopping);
    for (guint i = 0; error == 0 && i < stopping->len; i++) {
      error = await_stop(threads, g_array_index(stopping, pid_t, i));
    }
  }
  return error == 0 && threads->len == 0 ? ESRCH : error;
}

static int inspect_stopped(const Job *job, GArray *threads) {
  Tracee tracee = {.threads = (Thread *)threads->data, .thread_count = threads->len};
  pid_t id = tracee.threads[0].id;
  int error = target_try_open(job->pid, &tracee.target);
  error = error != 0 ? error : maps_read_in_detail(id, &tracee.maps);
  if (error == 0) {
    tracee.pagemap = open(proc_path(id, "pagemap").text, O_RDONLY | O_CLOEXEC);
    tracee.piece = g_malloc(PIECE_SIZE);
    error = job->inspect(&tracee, job->context);
    g_free(tracee.piece);
    if (tracee.pagemap >= 0) {
      close(tracee.pagemap);
    }
  }
  maps_free(&tracee.maps);
  target_close(&tracee.target);
  return error;
}

static void *trace(void *argument) {
  Job *job = argument;
  job->tracer = gettid();
  g_autoptr(GArray) threads = g_array_new(false, false, sizeof(Thread));
  job->error = stop_threads(job, threads);
  job->error = job->error != 0 ? job->error : inspect_stopped(job, threads);
  return NULL;
}

int tracee_hold(pid_t pid, const Thread *waiting, int (*inspect)(const Tracee *, void *),
                void *context) {
  Job job = {.pid = pid, .waiting = waiting, .inspect = inspect, .context = context};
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
  case EXDEV:
    return "/proc is missing, or belongs to another process namespace; mount it for this one, as "
           "unshare --mount-proc does";
  default:
    return strerror(error);
  }
}

/* A piece that holds a guard region or the end of a file is read again, page by page. */
static void visit_touched(const Tracee *tracee, AddressRange range, size_t step, WordVisitor *visit,
                          void *context) {
  for (uintptr_t from = range.start, to; from < range.end; from = to) {
    to = MIN(align_down(from, step) + step, range.end);
    if (target_read(&tracee->target, from, tracee->piece, to - from)) {
      visit(context, from, tracee->piece, (to - from) / sizeof(uintptr_t));
    } else if (step == PIECE_SIZE) {
      visit_touched(tracee, (AddressRange){from, to}, (size_t)getpagesize(), visit, context);
    }
  }
}

/* Present, or swapped out. */
static bool is_touched(uint64_t pagemap_entry) {
  return pagemap_entry >> 62 != 0;
}

void tracee_visit(const Tracee *tracee, uintptr_t start, uintptr_t end, WordVisitor *visit,
                  void *context) {
  size_t page = (size_t)getpagesize();
  start = align_up(start, sizeof(uintptr_t));
  end = align_down(end, sizeof(uintptr_t));
  for (uintptr_t base = align_down(start, page); base < end && start < end;
       base += PAGEMAP_STEP * page) {
    uint64_t entries[PAGEMAP_STEP];
    size_t count = MIN(PAGEMAP_STEP, (align_up(end, page) - base) / page);
    size_t size = count * sizeof *entries;
    if (pread(tracee->pagemap, entries, size, (off_t)(base / page * sizeof *entries)) !=
        (ssize_t)size) {
      memset(entries, 0xff, size);
    }
    for (size_t first = 0, last; first < count; first = last + 1) {
      for (last = first; last < count && is_touched(entries[last]);) {
        last++;
      }
      AddressRange touched = {MAX(base + first * page, start), MIN(base + last * page, end)};
      visit_touched(tracee, touched, PIECE_SIZE, visit, context);
    }
  }
}
