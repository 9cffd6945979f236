#include "harness.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { MOST_CASES = 2000, SECONDS_ALLOWED = 120 };

typedef struct Setting {
  Mode mode;
  const char *name;
  const char *environment[5];
} Setting;

static const Setting settings[] = {
    {PLAIN, "plain", {NULL}},
    {FULL, "full", {"CROFT_OPTIONS=gc_tracking=off", "GC_MARKERS=1"}},
    {PARALLEL, "parallel", {"CROFT_OPTIONS=gc_tracking=off", "GC_MARKERS=4"}},
    {GENERATIONAL, "generational", {"CROFT_OPTIONS=gc_tracking=on,gc_check=1", "GC_PRINT_STATS=1"}},
    {CONCURRENT,
     "concurrent",
     {"CROFT_OPTIONS=gc_tracking=on,gc_check=1", "GC_PRINT_STATS=1", "GC_ENABLE_INCREMENTAL=1",
      "GC_MARKERS=2"}},
    {SLICED,
     "sliced",
     {"CROFT_OPTIONS=gc_tracking=on,gc_check=1", "GC_PRINT_STATS=1", "GC_ENABLE_INCREMENTAL=1",
      "GC_MARKERS=1"}},
    {MANUAL, "manual", {"CROFT_OPTIONS=gc_tracking=on,gc_check=1", "GC_PRINT_STATS=1"}},
    {BARE_GENERATIONAL, "bare-generational", {"CROFT_OPTIONS=gc_tracking=on"}},
    {BARE_CONCURRENT,
     "bare-concurrent",
     {"CROFT_OPTIONS=gc_tracking=on", "GC_ENABLE_INCREMENTAL=1", "GC_MARKERS=2"}},
    {BARE_SLICED,
     "bare-sliced",
     {"CROFT_OPTIONS=gc_tracking=on", "GC_ENABLE_INCREMENTAL=1", "GC_MARKERS=1"}},
    {PROTECTED,
     "protected",
     {"CROFT_OPTIONS=gc_tracking=protect,gc_check=1", "GC_PRINT_STATS=1", "GC_ENABLE_INCREMENTAL=1",
      "GC_MARKERS=1"}},
    {BARE_PROTECTED,
     "bare-protected",
     {"CROFT_OPTIONS=gc_tracking=protect", "GC_ENABLE_INCREMENTAL=1", "GC_MARKERS=2"}},
    {STRESS, "stress", {"CROFT_OPTIONS=gc_stress=40,gc_check=1"}},
};

typedef struct Case {
  char *name;
  void (*body)(void);
  const Setting *setting;
} Case;

static Case cases[MOST_CASES];
static size_t case_count, skipped_count;
Mode mode;

void add_test(const char *file, const char *name, void (*body)(void), int modes) {
  file = basename(file);
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
    if (modes & settings[i].mode) {
      Case *added = &cases[case_count++];
      *added = (Case){.body = body, .setting = &settings[i]};
      if (case_count == MOST_CASES || asprintf(&added->name, "%.*s/%s/%s", (int)strcspn(file, "."),
                                               file, name, settings[i].name) < 0) {
        abort();
      }
    }
  }
}

static char *read_all(int file) {
  size_t size = (size_t)lseek(file, 0, SEEK_END);
  char *text = calloc(size + 1, 1);
  assert_true(pread(file, text, size, 0) >= 0);
  return text;
}

static void be_the_test(const Case *test, int log) {
  const int handled_by_cmocka[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
  for (size_t i = 0; i < sizeof handled_by_cmocka / sizeof(int); i++) {
    signal(handled_by_cmocka[i], SIG_DFL);
  }
  dup2(log, STDERR_FILENO);
  close(log);
  const char *added = getenv("CLIENT_OPTIONS"); /* from scripts/soak */
  clearenv();
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  for (const char *const *entry = test->setting->environment; *entry; entry++) {
    putenv(strdup(*entry));
  }
  char *all = NULL;
  const char *own = getenv("CROFT_OPTIONS");
  if (added != NULL && asprintf(&all, "CROFT_OPTIONS=%s,%s", added, own != NULL ? own : "") > 0) {
    putenv(all);
  }
  mode = test->setting->mode;
  if (mode & NEEDS_TRACKING) {
    require_tracking();
  }
  if (mode == MANUAL) {
    GC_set_manual_vdb_allowed(1);
    GC_enable_incremental();
  }
  alarm(SECONDS_ALLOWED);
  test->body();
  _exit(0);
}

static void run_case(void **state) {
  int log = memfd_create("errors", 0);
  fcntl(log, F_SETFL, O_APPEND);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    be_the_test(*state, log);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  char *text = read_all(log);
  close(log);
  size_t length = strlen(text), shown = 1500;
  if (status != 0) {
    fprintf(stderr, "%s\n", text + (length > shown ? length - shown : 0));
  }
  free(text);
  if (WIFSIGNALED(status)) {
    fail_msg("%s", strsignal(WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) == SKIPPED) {
    skipped_count++;
    skip();
  }
  assert_int_equal(status, 0);
}

int main(int count, char **arguments) {
  struct CMUnitTest *chosen = calloc(case_count, sizeof *chosen);
  size_t total = 0;
  for (Case *test = cases; test < cases + case_count; test++) {
    const char *sort = test->setting->mode & NEEDS_TRACKING ? "tracked" : "untracked";
    if ((count < 2 || fnmatch(arguments[1], test->name, 0) == 0) &&
        (count < 3 || strcmp(arguments[2], sort) == 0)) {
      chosen[total++] =
          (struct CMUnitTest){.name = test->name, .test_func = run_case, .initial_state = test};
    }
  }
  if (total == 0 || _cmocka_run_group_tests("collector", chosen, total, NULL, NULL) != 0) {
    return EXIT_FAILURE;
  }
  return skipped_count != 0 ? SKIPPED : EXIT_SUCCESS;
}

void skip_because(const char *reason) {
  fprintf(stderr, "Skipped: %s.\n", reason);
  _exit(SKIPPED);
}

/* Asks the kernel and not the collector, whose mistakes must not turn into skips. */
void require_tracking(void) {
  enum { USER_MODE_ONLY = 1, VERSION = 0xaa, WP_UNPOPULATED = 1 << 13, WP_ASYNC = 1 << 15 };
  uint64_t handshake[3] = {VERSION, WP_UNPOPULATED | WP_ASYNC};
  int faults = (int)syscall(SYS_userfaultfd, USER_MODE_ONLY);
  if (faults < 0 || ioctl(faults, _IOWR(VERSION, 0x3f, uint64_t[3]), handshake) != 0 ||
      access("/proc/self/pagemap", R_OK) != 0) {
    skip_because("this kernel will not track writes");
  }
  close(faults);
}

void filter_call(int call, unsigned verdict) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {4, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0) {
    skip_because("seccomp filters are not available");
  }
}

const char *errors(void) {
  static char *text;
  free(text);
  return text = read_all(STDERR_FILENO);
}

size_t count_in_errors(const char *text) {
  size_t count = 0;
  for (const char *at = errors(); (at = strstr(at, text)) != NULL; at++) {
    count++;
  }
  return count;
}

pthread_t start_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  assert_int_equal(GC_pthread_create(&thread, NULL, body, argument), 0);
  return thread;
}

void *join_thread(pthread_t thread) {
  void *result;
  assert_int_equal(GC_pthread_join(thread, &result), 0);
  return result;
}

void raise_flag(int *flag) {
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

bool is_raised(const int *flag) {
  return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

void await_flag(const int *flag) {
  while (!is_raised(flag)) {
    usleep(200);
  }
}
