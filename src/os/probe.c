#include "os/probe.h"

#include "os/file.h"
#include "os/memory.h"
#include "os/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The kernel copies the new mask in before it rejects the request. */
static bool page_is_readable(uintptr_t page) {
  enum { NO_SUCH_REQUEST = -1, KERNEL_MASK_BYTES = 8 };
  return page != 0 &&
         syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, page, NULL, KERNEL_MASK_BYTES) != 0 &&
         errno != EFAULT;
}

char *probe_readable_end(Span span) {
  int saved = errno;
  uintptr_t page = align_down((uintptr_t)span.start, os_page_size());
  while (page < (uintptr_t)span.end && page_is_readable(page)) {
    page += os_page_size();
  }
  errno = saved;
  return (char *)max_size((uintptr_t)span.start, min_size(page, (uintptr_t)span.end));
}

/* Zero if the kernel does not count them. */
static NOINLINE size_t faults_so_far(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  return (size_t)usage.ru_minflt;
}

/* A wait that ends at once, as the word is not what it expects or the time is up. No sandbox
   forbids it. */
static bool read_in_kernel(const void *word) {
  enum { WAIT_PRIVATE = 128, UNLIKELY_VALUE = 0x7e57ab1e };
  return syscall(SYS_futex, word, WAIT_PRIVATE, UNLIKELY_VALUE, &(struct timespec){0}) == 0 ||
         errno != EFAULT;
}

/* Reading an untouched page is a fault, which is counted. mincore and /proc/self/pagemap would say
   the same, but sandboxes forbid them. The kernel does the reading, so a guard page is harmless. */
size_t probe_touched_pages(const void *start, size_t count, size_t stride) {
  int saved = errno;
  size_t before = faults_so_far();
  size_t readable = 0;
  for (size_t i = 0; i < count; i++) {
    readable += read_in_kernel((const char *)start + i * stride);
  }
  size_t after = faults_so_far();
  errno = saved;
  return after != 0 ? excess_of(readable, after - before) : 0;
}

/* The kernel does it where it may, since a page can vanish, or lie beyond the end of its file. */
size_t probe_copy(Span span, void *copy, size_t capacity) {
  int saved = errno;
  size_t size = min_size((size_t)(span.end - span.start), capacity);
  struct iovec to = {copy, size};
  struct iovec from = {span.start, size};
  long copied = syscall(SYS_process_vm_readv, probe_thread_id(), &to, 1, &from, 1, 0);
  if (copied < 0 && errno != EFAULT) {
    copied = probe_readable_end((Span){span.start, span.start + size}) - span.start;
    memcpy(copy, span.start, (size_t)copied);
  }
  errno = saved;
  return copied < 0 ? 0 : (size_t)copied;
}

/* Zero, ENOMEM if there is a hole, or some refusal. MS_ASYNC does nothing else, and unlike mincore
   the call passes the usual seccomp filters. */
static int check_mapped(uintptr_t start, uintptr_t end) {
  int saved = errno;
  int error = syscall(SYS_msync, start, end - start, MS_ASYNC) == 0 ? 0 : errno;
  errno = saved;
  return error;
}

/* The step doubles until it meets a hole, and then halves. */
char *probe_mapped_start(Span span) {
  size_t page = os_page_size();
  uintptr_t floor = align_down((uintptr_t)span.start, page);
  uintptr_t start = align_up((uintptr_t)span.end, page);
  bool met_hole = false;
  for (size_t step = page; step >= page && start > floor; step = met_hole ? step / 2 : 2 * step) {
    int error = step <= start - floor ? check_mapped(start - step, start) : ENOMEM;
    if (error != 0 && error != ENOMEM) {
      return NULL;
    }
    start -= error == 0 ? step : 0;
    met_hole |= error != 0;
  }
  return (char *)min_size((uintptr_t)span.end, max_size(start, (uintptr_t)span.start));
}

bool probe_file(const char *path, char *text, size_t capacity) {
  size_t length = 0;
  int file = file_open(path);
  for (long got;
       file >= 0 &&
       (got = KEEPING_ERRNO(syscall(SYS_read, file, text + length, capacity - 1 - length))) > 0;) {
    length += (size_t)got;
  }
  file_close(file);
  text[length] = '\0';
  return length != 0;
}

bool probe_open_field(int file, const char *field, char *value, size_t capacity) {
  char text[2048];
  FileLines lines = {.file = file, .buffer = text, .capacity = sizeof text};
  size_t length = strlen(field);
  const char *line = NULL;
  do {
    line = file_next_line(&lines);
  } while (line != NULL && (strncmp(line, field, length) != 0 || line[length] != ':'));
  if (line != NULL) {
    text_format(value, capacity, "%s", line + length + 1 + strspn(line + length + 1, " \t"));
  }
  return line != NULL;
}

bool probe_field(const char *path, const char *field, char *value, size_t capacity) {
  int file = file_open(path);
  bool found = probe_open_field(file, field, value, capacity);
  file_close(file);
  return found;
}

bool probe_thread_status(pid_t thread, const char *field, char *value, size_t capacity) {
  char path[64];
  text_format(path, sizeof path, "/proc/self/task/%d/status", thread);
  return probe_field(path, field, value, capacity);
}

/* Not from statm, whose pages are the host's under an emulator. */
size_t probe_resident_bytes(void) {
  char kib[32];
  return probe_field("/proc/self/status", "VmRSS", kib, sizeof kib) ? strtoull(kib, NULL, 10) * KIB
                                                                    : 0;
}

pid_t probe_thread_id(void) {
  return (pid_t)syscall(SYS_gettid);
}
