/* Preloaded beside Croft: each process adds lines to $SOFTWARE_WITNESS that say who serves it.

   A line is "PID FACT VALUE EXECUTABLE". The first facts are written at the start, since a process
   may enter a sandbox later, or end without running destructors. */
#include <croft/croft.h>
#include <gc/gc.h>

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak croft_get_stats
#pragma weak GC_is_init_called
#pragma weak GC_base
#pragma weak GC_get_gc_no

/* Copies, because servers overwrite their environment with a title. */
static char log_path[PATH_MAX];
static char executable[PATH_MAX];

static void testify(const char *fact, const char *value) {
  int file = open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file >= 0) {
    dprintf(file, "%d %s %s %s\n", (int)getpid(), fact, value, executable);
    close(file);
  }
}

static size_t bytes_in_use(void) {
  croft_stats stats = {0};
  if (croft_get_stats != NULL) {
    croft_get_stats(&stats, sizeof stats);
  }
  return stats.in_use;
}

static int has_collector(void) {
  return GC_is_init_called != NULL && GC_is_init_called();
}

/* Has the C library call malloc, and looks where the block came from. */
static const char *find_allocator(void) {
  size_t before = bytes_in_use();
  char *block = strdup(executable);
  const char *name = bytes_in_use() > before                     ? "croft"
                     : has_collector() && GC_base(block) != NULL ? "collector"
                                                                 : "other";
  free(block);
  return name;
}

static int testify_to_libgc(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  if (strstr(module->dlpi_name, "/libgc.so") != NULL) {
    testify("libgc", strstr(module->dlpi_name, "/lib/croft/") != NULL ? "croft" : "other");
  }
  return 0;
}

__attribute__((constructor)) static void at_start(void) {
  const char *path = getenv("SOFTWARE_WITNESS");
  if (path != NULL && readlink("/proc/self/exe", executable, sizeof executable - 1) > 0) {
    snprintf(log_path, sizeof log_path, "%s", path);
    testify("malloc", find_allocator());
    dl_iterate_phdr(testify_to_libgc, NULL);
  }
}

__attribute__((destructor)) static void at_end(void) {
  dl_iterate_phdr(testify_to_libgc, NULL); /* a plug-in may have brought it */
  if (has_collector()) {
    char count[24];
    snprintf(count, sizeof count, "%lu", (unsigned long)GC_get_gc_no());
    testify("collections", count);
  }
}
