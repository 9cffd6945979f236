/* The tracer is a thread of its own that never waits for its tracees. When it ends, the kernel lets
 * them all go in whatever state they are, with any signal that they had been about to take. */
#include "process/tracee.h"

#include "os/frame.h"
#include "support/memory.h"
#include "support/text.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

/* A thread in an uninterruptible wait gets ten seconds to come out. */
enum { STOP_POLL_MICROSECONDS = 200, STOP_POLLS = 50000 };

enum { PAGES_AT_ONCE = 256 };

typedef struct Job {
  pid_t pid, tracer;
  const Thread *waiting;
  int (*inspect)(const Tracee *, void *);
  void *context;
  int error;
} Job;

static bool has_ended(pid_t thread) {
  char line[256] = "";
  FILE *file = fopen(proc_path(thread, "stat").text, "re");
  if (file != NULL) {
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
  }
  const char *name_end = strrchr(line, ')');
  return name_end == NULL || name_end[2] == 'Z' || name_end[2] == 'X';
}

char *thread_name(pid_t thread) {
  char name[32] = "";
  FILE *file = fopen(proc_path(thread, "comm").text, "re");
  if (file != NULL) {
    name[max_size(fread(name, 1, sizeof name - 1, file), 1) - 1] = '\0'; /* over the newline */
    fclose(file);
  }
  return text_line(name);
}

static pid_t next_thread(DIR *tasks) {
  pid_t id = 0;
  for (struct dirent *task; id == 0 && (task = readdir(tasks)) != NULL;) {
    id = (pid_t)strtol(task->d_name, NULL, 10);
  }
  return id;
}

pid_t tracee_live_thread(pid_t pid) {
  DIR *tasks = opendir(proc_path(pid, "task").text);
  if (tasks == NULL) {
    return pid;
  }
  pid_t id = next_thread(tasks);
  while (id != 0 && has_ended(id)) {
    id = next_thread(tasks);
  }
  closedir(tasks);
  return id != 0 ? id : pid;
}

/* This fails until the thread has stopped. */
static bool read_registers(Thread *thread) {
  struct iovec general = {thread->words, sizeof thread->words};
  if (ptrace(PTRACE_GETREGSET, thread->id, (void *)NT_PRSTATUS, &general) != 0) {
    return false;
  }
  struct iovec vector = {(char *)thread->words + general.iov_len,
                         sizeof thread->words - general.iov_len};
  ptrace(PTRACE_GETREGSET, thread->id, (void *)NT_PRFPREG, &vector);
  thread->stack = thread->words[PRSTATUS_SP] - STACK_RED_ZONE;
  return true;
}

static int stop_thread(Tracee *tracee, pid_t id) {
  if (ptrace(PTRACE_SEIZE, id, NULL, NULL) != 0 || ptrace(PTRACE_INTERRUPT, id, NULL, NULL) != 0) {
    int error = errno;
    return has_ended(id) ? 0 : error;
  }
  Thread thread = {.id = id};
  for (int polls = 0; !read_registers(&thread); polls++) {
    if (has_ended(id)) {
      return 0;
    }
    if (polls == STOP_POLLS) {
      return ETIMEDOUT;
    }
    usleep(STOP_POLL_MICROSECONDS);
  }
  *APPEND(tracee->threads, tracee->thread_count) = thread;
  return 0;
}

static bool is_held(const Tracee *tracee, pid_t id) {
  for (size_t i = 0; i < tracee->thread_count; i++) {
    if (tracee->threads[i].id == id) {
      return true;
    }
  }
  return false;
}

/* Threads may start others until they are stopped, so this goes on until a pass finds none new. */
static int stop_threads(Tracee *tracee, pid_t pid) {
  DIR *tasks = opendir(proc_path(pid, "task").text);
  if (tasks == NULL) {
    return ESRCH;
  }
  int error = 0;
  for (bool found = true; found && error == 0; rewinddir(tasks)) {
    size_t before = tracee->thread_count;
    for (pid_t id; error == 0 && (id = next_thread(tasks)) != 0;) {
      error = is_held(tracee, id) ? 0 : stop_thread(tracee, id);
    }
    found = tracee->thread_count != before;
  }
  closedir(tasks);
  return error == 0 && tracee->thread_count == 0 ? ESRCH : error;
}

static void *trace(void *argument) {
  Job *job = argument;
  job->tracer = gettid();
  Tracee tracee = {.pagemap = -1};
  if (job->waiting != NULL) {
    *APPEND(tracee.threads, tracee.thread_count) = *job->waiting;
  }
  job->error = stop_threads(&tracee, job->pid);
  if (job->error == 0) {
    tracee.id = tracee.threads[0].id;
    job->error = maps_read(tracee.id, &tracee.maps);
  }
  if (job->error == 0) {
    tracee.pagemap = open(proc_path(tracee.id, "pagemap").text, O_RDONLY | O_CLOEXEC);
    job->error = job->inspect(&tracee, job->context);
  }
  if (tracee.pagemap >= 0) {
    close(tracee.pagemap);
  }
  free(tracee.threads);
  maps_free(&tracee.maps);
  return NULL;
}

int tracee_hold(pid_t pid, const Thread *waiting, int (*inspect)(const Tracee *, void *),
                void *context) {
  Job job = {.pid = pid, .waiting = waiting, .inspect = inspect, .context = context};
  pthread_t tracer;
  int error = pthread_create(&tracer, NULL, trace, &job);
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
  default:
    return strerror(error);
  }
}

bool remote_read(pid_t pid, uintptr_t address, void *buffer, size_t size) {
  size_t page = (size_t)getpagesize();
  bool whole = true;
  for (size_t done = 0; done < size;) {
    struct iovec here = {(char *)buffer + done, size - done};
    struct iovec there = {(void *)(address + done), size - done};
    ssize_t count = process_vm_readv(pid, &here, 1, &there, 1, 0);
    if (count <= 0) {
      size_t rest_of_page = page - (address + done) % page;
      count = (ssize_t)(errno == EFAULT ? min_size(rest_of_page, size - done) : size - done);
      memset(here.iov_base, 0, (size_t)count);
      whole = false;
    }
    done += (size_t)count;
  }
  return whole;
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
  if (start >= end) {
    return;
  }
  uintptr_t *words = must_resize(NULL, min_size(end - start, PAGES_AT_ONCE * page), 1);
  for (uintptr_t base = align_down(start, page); base < end; base += PAGES_AT_ONCE * page) {
    uint64_t entries[PAGES_AT_ONCE];
    size_t count = min_size(PAGES_AT_ONCE, (align_up(end, page) - base) / page);
    size_t size = count * sizeof *entries;
    if (pread(tracee->pagemap, entries, size, (off_t)(base / page * sizeof *entries)) !=
        (ssize_t)size) {
      memset(entries, 0xff, size);
    }
    for (size_t first = 0, last; first < count; first = last + 1) {
      for (last = first; last < count && is_touched(entries[last]);) {
        last++;
      }
      uintptr_t from = max_size(base + first * page, start), to = min_size(base + last * page, end);
      if (from < to) {
        remote_read(tracee->id, from, words, to - from);
        visit(context, from, words, (to - from) / sizeof *words);
      }
    }
  }
  free(words);
}
