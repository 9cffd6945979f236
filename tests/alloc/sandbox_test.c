/* The allocator under seccomp filters. A call that is not listed here fails these tests: before
   adding one, see that Docker's default profile allows it. systemd's set is checked below. */
#include "common.h"
#include "support/shell.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef struct Call {
  const char *name;
  unsigned number;
} Call;

// clang-format off
#define CALL(name) {#name, SYS_##name}
static const Call calls[] = {
    /* The allocator's own. */
    CALL(mmap), CALL(munmap), CALL(mremap), CALL(mprotect), CALL(madvise), CALL(msync), CALL(futex),
    CALL(membarrier), CALL(getrandom), CALL(sched_getaffinity), CALL(getcpu), CALL(clock_gettime),
    CALL(prlimit64), CALL(openat), CALL(read), CALL(pread64), CALL(close), CALL(write),
    CALL(getpid), CALL(prctl), CALL(getrusage), CALL(fcntl),
    /* The C library's, for threads, fork and loading a program. */
    CALL(clone), CALL(rt_sigprocmask), CALL(rt_sigaction), CALL(rt_sigreturn), CALL(exit),
    CALL(exit_group), CALL(set_robust_list), CALL(set_tid_address), CALL(wait4), CALL(execve),
    CALL(brk), CALL(fstat), CALL(newfstatat), CALL(faccessat), CALL(restart_syscall),
    {"rseq", SYS_rseq}, {"clone3", 435},
#ifdef __x86_64__
    CALL(access), CALL(arch_prctl),
#endif
};
// clang-format on

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))

static void install_filter(const Call *listed, size_t count, unsigned action, unsigned otherwise) {
  struct sock_filter code[2 * COUNT_OF(calls) + 2] = {LOAD_NUMBER};
  unsigned short length = 1;
  for (size_t i = 0; i < count; i++) {
    code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, listed[i].number, 0, 1);
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, action);
  }
  code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, otherwise);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code}) != 0) {
    _exit(SKIPPED);
  }
}

static void allow_only_the_listed_calls(void) {
  install_filter(calls, COUNT_OF(calls), SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
}

static void name_the_call(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  dprintf(2, "system call %d is not on the list\n", info->si_syscall);
  _exit(1);
}

static void let_time_pass(uint64_t nanoseconds) {
  uint32_t word = 0;
  syscall(SYS_futex, &word, 0, 0, &(struct timespec){0, (long)nanoseconds});
}

static pthread_barrier_t barrier;

static void *work_and_wait(void *seed) {
  churn_sizes((uintptr_t)seed, 3000, 18);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

static void use_everything(void) {
  sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = name_the_call, .sa_flags = SA_SIGINFO}, 0);
  pthread_t threads[4];
  pthread_barrier_init(&barrier, NULL, COUNT_OF(threads) + 1);
  for (uintptr_t i = 0; i < COUNT_OF(threads); i++) {
    threads[i] = start_thread(work_and_wait, (void *)i);
  }
  free_chain(build_chain(40 * MIB, 300));
  free_chain(build_chain(40 * MIB, 30000));
  free(realloc(memset(aligned_alloc(4 * MIB, 36 * MIB), 1, 4 * MIB), 80 * MIB));
  free(calloc(1, GIB));
  REQUIRE(malloc((size_t)1 << 60) == NULL);
  croft_heap *heap = croft_heap_create();
  croft_heap_malloc(heap, 100);
  croft_heap_destroy(heap);
  pthread_barrier_wait(&barrier);
  let_time_pass(300 * 1000 * 1000);
  churn_sizes(1, 3000, 18);
  malloc_trim(0);
  int status = 0;
  if (fork() == 0) {
    free_chain(build_chain(4 * MIB, 300));
    _exit(0);
  }
  REQUIRE(wait(&status) > 0 && status == 0);
  pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    pthread_join(threads[i], NULL);
  }
  croft_verify();
}

static void start_again(const char *options) {
  setenv("CROFT_OPTIONS", options, 1);
  execl("/proc/self/exe", "alloc_sandbox", "again", NULL);
  _exit(1);
}

ISOLATED_TEST(a_filter_may_be_installed_before_the_start) {
  allow_only_the_listed_calls();
  start_again("");
}

ISOLATED_TEST(the_background_thread_passes_it_too) {
  allow_only_the_listed_calls();
  start_again("background");
}

ISOLATED_TEST(a_filter_may_be_installed_after_the_start) {
  free_chain(build_chain(8 * MIB, 300));
  allow_only_the_listed_calls();
  use_everything();
}

static void make_an_unlisted_call(void) {
  allow_only_the_listed_calls();
  signal(SIGSYS, SIG_DFL);
  syscall(SYS_mincore, 0, 0, 0);
}

TEST(the_filter_stops_an_unlisted_call) {
  int status = run_in_child(make_an_unlisted_call).status;
  if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED) {
    skip();
  }
  assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

TEST(systemd_allows_every_listed_call_to_a_service) {
  if (shell("command -v systemd-analyze").status != 0) {
    skip();
  }
  Outcome allowed = shell("members() { for name in $(systemd-analyze syscall-filter $1 | "
                          "grep '^  *[a-z_@]'); do case $name in @*) members $name;; "
                          "*) echo \"<$name>\";; esac; done; }; members @system-service");
  assert_lacks(allowed.out, "<mincore>");
  for (size_t i = 0; i < COUNT_OF(calls); i++) {
    char name[32];
    snprintf(name, sizeof name, "<%s>", calls[i].name);
    assert_contains(allowed.out, name);
  }
}

ISOLATED_TEST(the_calls_that_only_help_may_be_refused) {
  static const Call refused[] = {CALL(membarrier),       CALL(openat), CALL(getrandom),
                                 CALL(madvise),          CALL(msync),  CALL(mremap),
                                 CALL(sched_getaffinity)};
  install_filter(refused, COUNT_OF(refused), SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
  use_everything();
}

/* Purging has worked before the filter comes, so an answer that was remembered would be wrong. */
ISOLATED_TEST(calloc_gives_zeros_where_madvise_silently_does_nothing) {
  free_chain(build_chain(8 * MIB, 300));
  malloc_trim(0);
  install_filter(&(Call)CALL(madvise), 1, SECCOMP_RET_ERRNO | 0, SECCOMP_RET_ALLOW);
  for (size_t size = 200; size < 4 * MIB; size *= 7) {
    void *chain = build_chain(12 * MIB, size);
    for (void **block = chain; block != NULL && *block != NULL; block = *block) {
      if ((uintptr_t)*block % MIB < size && *(void **)*block != NULL) {
        *block = *(void **)*block; /* It stays, so that the pages around it cannot be unmapped. */
      }
    }
    free_chain(chain);
    malloc_trim(0);
    for (size_t i = 0; i < 12 * MIB / size; i++) {
      REQUIRE(all_bytes_are(calloc(1, size), size, 0));
    }
  }
  croft_verify();
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "again") == 0) {
    use_everything();
    return 0;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_filter_may_be_installed_before_the_start),
      cmocka_unit_test(the_background_thread_passes_it_too),
      cmocka_unit_test(a_filter_may_be_installed_after_the_start),
      cmocka_unit_test(the_filter_stops_an_unlisted_call),
      cmocka_unit_test(systemd_allows_every_listed_call_to_a_service),
      cmocka_unit_test(the_calls_that_only_help_may_be_refused),
      cmocka_unit_test(calloc_gives_zeros_where_madvise_silently_does_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
