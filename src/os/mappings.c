#include "os/mappings.h"

#include "os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bits of an entry in the kernel's page map. */
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61) /* in a private mapping: never written */

static struct {
  long pagemap; /* or negative, and then every page is read */
  bool shared;  /* the mapping being visited */
  char text[4 * KIB];
  uint64_t entries[512];
  _Alignas(16) char copy[LARGEST_PAGE];
} reader;

static long open_file(const char *path) {
  return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* `line` starts like "7f00-7f80 rw-p". */
static void visit_line(const char *line, SpanVisitor *visit, void *context) {
  char *rest = NULL;
  Span span = {.start = (char *)strtoul(line, &rest, 16)};
  span.end = (char *)strtoul(rest + 1, &rest, 16);
  const char *rights = rest + 1;
  bool writable = rights[1] == 'w';
  reader.shared = rights[3] == 's';
  if (rights[0] == 'r' && (writable || (rights[2] != 'x' && !reader.shared))) {
    visit(span, context);
  }
}

static bool visit_lines(long file, SpanVisitor *visit, void *context) {
  char line[48]; /* the part before the file's offset and name */
  size_t length = 0;
  size_t lines = 0;
  long got = 0;
  while ((got = syscall(SYS_read, file, reader.text, sizeof reader.text)) > 0) {
    for (long i = 0; i < got; i++) {
      if (reader.text[i] == '\n') {
        line[length] = '\0';
        visit_line(line, visit, context);
        length = 0;
        lines++;
      } else if (length < sizeof line - 1) {
        line[length++] = reader.text[i];
      }
    }
  }
  return got == 0 && lines != 0;
}

/* The thread's view, because the process's is empty once its first thread has ended. */
bool mappings_list(SpanVisitor *visit, void *context) {
  int saved = errno;
  long file = open_file("/proc/thread-self/maps");
  bool complete = false;
  if (file >= 0) {
    reader.pagemap = open_file("/proc/thread-self/pagemap");
    complete = visit_lines(file, visit, context);
    if (reader.pagemap >= 0) {
      syscall(SYS_close, reader.pagemap);
    }
    syscall(SYS_close, file);
  }
  errno = saved;
  return complete;
}

static void visit_copies(Span span, SpanVisitor *visit, void *context) {
  while (span.start < span.end) {
    size_t size = probe_copy(span, reader.copy, sizeof reader.copy);
    if (size != 0) {
      visit((Span){reader.copy, reader.copy + size}, context);
      span.start += size;
    } else {
      span.start = (char *)align_down((uintptr_t)span.start, os_page_size()) + os_page_size();
    }
  }
}

static bool may_be_written(uint64_t entry) {
  return (entry & (PAGE_PRESENT | PAGE_SWAPPED)) != 0 &&
         (reader.shared || (entry & PAGE_OF_FILE) == 0);
}

void mappings_read(Span span, SpanVisitor *visit, void *context) {
  size_t page = os_page_size();
  size_t end = align_up((uintptr_t)span.end, page) / page;
  char *run = span.start; /* the pages from here are wanted, and not yet visited */
  for (size_t first = (uintptr_t)span.start / page; first < end;
       first += COUNT_OF(reader.entries)) {
    size_t bytes = min_size(end - first, COUNT_OF(reader.entries)) * sizeof(uint64_t);
    if (syscall(SYS_pread64, reader.pagemap, reader.entries, bytes, first * sizeof(uint64_t)) !=
        (long)bytes) {
      break;
    }
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++) {
      if (!may_be_written(reader.entries[i])) {
        visit_copies((Span){run, (char *)((first + i) * page)}, visit, context);
        run = (char *)((first + i + 1) * page);
      }
    }
  }
  visit_copies((Span){run, span.end}, visit, context);
}
