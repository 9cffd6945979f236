#include "workloads/child/child.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_size_t scratch_bytes;

void *scratch(size_t count, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t bytes = (count * size / page + 1) * page;
  void *memory =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) {
    errx(EXIT_FAILURE, "cannot map %zu bytes: %s", bytes, strerror(errno));
  }
  scratch_bytes += bytes;
  return memory;
}

void out_of_memory(void) {
  errx(EXIT_FAILURE, "out of memory");
}

typedef struct SmapsTotals {
  Resident resident;
  bool in_heap; /* whether the mapping being read could be an allocator's */
} SmapsTotals;

static void add_line(SmapsTotals *totals, const char *line) {
  static const char anonymous[] = "Anonymous:";
  if (line[0] < 'A' || line[0] > 'Z') {
    totals->in_heap = strchr(line, '/') == NULL && strstr(line, "[stack]") == NULL;
  } else if (strncmp(line, anonymous, strlen(anonymous)) == 0) {
    size_t bytes = strtoul(line + strlen(anonymous), NULL, 10) * 1024;
    totals->resident.all += bytes;
    totals->resident.heap += totals->in_heap ? bytes : 0;
  }
}

static size_t without_scratch(size_t bytes) {
  return bytes > scratch_bytes ? bytes - scratch_bytes : 0;
}

/* smaps walks the page tables. The counters in /proc/self/status can be off by many pages. */
Resident resident(void) {
  int file = open("/proc/self/smaps", O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    errx(EXIT_FAILURE, "cannot open /proc/self/smaps: %s", strerror(errno));
  }
  SmapsTotals totals = {0};
  char chunk[4096];
  char line[128];
  size_t length = 0;
  for (ssize_t got; (got = read(file, chunk, sizeof chunk)) > 0;) {
    for (ssize_t i = 0; i < got; i++) {
      if (chunk[i] == '\n') {
        line[length] = '\0';
        add_line(&totals, line);
        length = 0;
      } else if (length < sizeof line - 1) {
        line[length++] = chunk[i];
      }
    }
  }
  close(file);
  return (Resident){without_scratch(totals.resident.all), without_scratch(totals.resident.heap)};
}
