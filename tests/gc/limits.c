/* The collector under a control group's limit, and the options that bound its memory. */
#include "harness.h"

#include <sys/stat.h>

static void *volatile kept;

static size_t resident(void) {
  return process_status("VmRSS:") * KIB;
}

static bool write_text(const char *folder, const char *name, const char *text) {
  char path[4200];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  int file = open(path, O_WRONLY);
  bool written = write(file, text, strlen(text)) > 0;
  close(file);
  return written;
}

/* Makes a group of 96 MiB below this process's own. */
static void make_control_group(char *folder, size_t capacity) {
  char line[2048], own[2048] = "";
  FILE *membership = fopen("/proc/self/cgroup", "r");
  bool is_v1 = false;
  while (!is_v1 && membership != NULL && fgets(line, sizeof line, membership) != NULL) {
    is_v1 = sscanf(line, "%*[0-9]:memory:%2047s", own) == 1;
    sscanf(line, "0::%2047s", own);
  }
  snprintf(folder, capacity, "/sys/fs/cgroup%s%s/croft-%d", is_v1 ? "/memory" : "", own, getpid());
  if (mkdir(folder, 0755) != 0 ||
      !write_text(folder, is_v1 ? "memory.limit_in_bytes" : "memory.max", "96M")) {
    rmdir(folder);
    skip_because("no control group can be made");
  }
}

static void run_in_a_control_group(void (*body)(void)) {
  char folder[4096];
  make_control_group(folder, sizeof folder);
  pid_t child = fork();
  if (child == 0) {
    if (!write_text(folder, "cgroup.procs", "0")) {
      skip_because("the control group cannot be joined");
    }
    body();
    _exit(0);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  rmdir(folder);
  if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED) {
    _exit(SKIPPED);
  }
  assert_int_equal(status, 0);
}

/* With 70% of the limit live, the usual room would take the heap well past it. */
static void churn_small_objects(void) {
  setenv("GC_INITIAL_HEAP_SIZE", "200M", 1);
  kept = make_ballast(67 * MIB);
  for (size_t i = 0; i < 150; i++) {
    make_ballast(MIB);
  }
}

static void churn_buffers(void) {
  static void *volatile buffers[16];
  uint64_t seed = 1;
  kept = make_ballast(44 * MIB);
  for (size_t i = 0; i < 200; i++) {
    size_t size = 64 * KIB + random_below(&seed, 2 * MIB);
    buffers[random_below(&seed, 16)] = memset(GC_malloc(size), 1, size);
  }
}

GC_TEST(a_heap_that_is_mostly_live_stays_within_its_control_group,
        PLAIN | BARE_CONCURRENT | BARE_PROTECTED) {
  run_in_a_control_group(churn_small_objects);
  run_in_a_control_group(churn_buffers);
}

GC_TEST(the_option_limit_bounds_the_heap_and_free_pages_do_not_count_against_it, PLAIN) {
  enum { PIECES = 100 };
  static void *pieces[PIECES];
  setenv("CROFT_OPTIONS", "limit=32M", 1);
  GC_set_warn_proc(GC_ignore_warn_proc);
  for (size_t i = 0; i < PIECES; i++) {
    pieces[i] = GC_malloc_atomic(280 * KIB);
    assert_non_null(pieces[i]);
  }
  assert_null(GC_malloc_atomic(8 * MIB));
  for (size_t i = 0; i < PIECES; i += 2) {
    GC_free(pieces[i]);
  }
  assert_non_null(GC_malloc_atomic(8 * MIB));
  assert_in_range(GC_get_heap_size(), 0, 32 * MIB);
}

/* Leaves about 24 MiB of free pages, which the heap expects to fill. */
static NOINLINE void leave_free_pages(void) {
  kept = make_ballast(32 * MIB);
  for (size_t i = 0; i < 100; i++) {
    make_ballast(MIB);
  }
  collect();
}

GC_TEST(a_busy_heap_keeps_the_pages_that_it_will_fill, PLAIN) {
  leave_free_pages();
  assert_true(GC_get_free_bytes() >= 8 * MIB);
}

GC_TEST(unless_the_option_retain_says_otherwise, PLAIN) {
  setenv("CROFT_OPTIONS", "retain=0", 1);
  kept = make_ballast(32 * MIB);
  GC_disable();
  for (size_t i = 0; i < 16; i++) {
    make_ballast(MIB);
  }
  GC_enable();
  collect();
  assert_in_range(GC_get_free_bytes(), 0, 2 * MIB);
}

GC_TEST(with_background_a_client_that_has_gone_quiet_gives_them_back, PLAIN) {
  setenv("CROFT_OPTIONS", "background", 1);
  leave_free_pages();
  size_t goal = resident() - GC_get_free_bytes() / 4 * 3;
  while (resident() > goal) {
    usleep(50 * 1000);
  }
  assert_non_null(make_ballast(8 * MIB));
}
