/* The collector under seccomp filters like those of systemd and Docker. */
#include "graph.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* All that the collector, the C library under it and these tests may call. Each is in systemd's
   set @system-service and in Docker's default profile. */
static const unsigned allowed[] = {
    SYS_brk,
    SYS_clock_gettime,
    SYS_clock_nanosleep,
    SYS_clone,
    SYS_close,
    SYS_exit,
    SYS_exit_group,
    SYS_fcntl,
    SYS_fstat,
    SYS_futex,
    SYS_getpid,
    SYS_getrandom,
    SYS_getrusage,
    SYS_gettid,
    SYS_ioctl,
    SYS_lseek,
    SYS_madvise,
    SYS_membarrier, /* by musl, with the first thread */
    SYS_mmap,
    SYS_mprotect,
    SYS_mremap,
    SYS_msync,
    SYS_munmap,
    SYS_nanosleep,
    SYS_newfstatat,
    SYS_openat,
    SYS_pread64,
    SYS_prlimit64,
    SYS_process_vm_readv,
    SYS_read,
    SYS_readlinkat,
    SYS_rseq,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_sched_getaffinity,
    SYS_sched_yield,
    SYS_set_robust_list,
    SYS_sigaltstack,
    SYS_tgkill,
    SYS_write,
    SYS_writev,
};
enum { ALLOWED = sizeof allowed / sizeof *allowed, STEPS = 2 * ALLOWED + 4 };

static void confine(void) {
  struct sock_filter steps[STEPS] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), /* as Docker answers */
      [STEPS - 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  for (size_t i = 0; i < ALLOWED; i++) {
    steps[3 + 2 * i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], 0, 1);
    steps[4 + 2 * i] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  }
  struct sock_fprog program = {STEPS, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0) {
    skip_because("seccomp filters are not available");
  }
}

static void keep_a_group(void) {
  void *held[GROUP];
  assert_true(is_kept(make_group(held, 48, 0)));
  GC_reachable_here(held);
}

static void *keep_groups_on_two_stacks(void *unused) {
  void *held[GROUP];
  Group *group = make_group(held, 48, 0);
  ucontext_t here, fiber;
  getcontext(&fiber);
  char *stack = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = MIB};
  fiber.uc_link = &here;
  makecontext(&fiber, keep_a_group, 0);
  swapcontext(&here, &fiber);
  assert_true(is_intact(group));
  GC_reachable_here(held);
  return unused;
}

/* Growth by huge pages, helpers, threads, an unknown stack, and giving memory back. */
static void use_everything(void) {
  void *volatile ballast = make_ballast(16 * MIB);
  make_graph();
  begin_a_cycle();
  exercise_graph(3);
  keep_groups_on_two_stacks(NULL);
  join_thread(start_thread(keep_groups_on_two_stacks, NULL));
  assert_non_null(GC_realloc(GC_malloc(MIB), 40 * MIB));
  assert_non_null(ballast);
  ballast = NULL;
  GC_gcollect_and_unmap();
  check_graph();
}

GC_TEST(the_usual_filters_allow_every_call_that_the_collector_makes, PLAIN | PARALLEL) {
  confine();
  use_everything();
  GC_enable_incremental();
  use_everything();
}

GC_TEST(and_one_may_be_installed_after_it_has_started,
        PLAIN | BARE_GENERATIONAL | BARE_CONCURRENT) {
  make_graph();
  begin_a_cycle();
  confine();
  GC_enable_incremental();
  use_everything();
}

static NOINLINE void keep_groups_all_the_way_down(size_t frames) {
  void *held[64 * KIB / sizeof(void *)];
  Group *group = make_group(held, 48, 0);
  if (frames == 0) {
    keep_groups_on_two_stacks(NULL);
  } else {
    keep_groups_all_the_way_down(frames - 1);
  }
  assert_true(is_intact(group));
  GC_reachable_here(held);
}

static void outgrow_the_first_stack_limit(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = MIB;
  setrlimit(RLIMIT_STACK, &limit);
  GC_init();
  limit.rlim_cur = 16 * MIB;
  if (setrlimit(RLIMIT_STACK, &limit) != 0) {
    skip_because("the stack limit cannot be raised");
  }
  keep_groups_all_the_way_down(12 * MIB / (64 * KIB));
}

GC_TEST(a_stack_that_has_outgrown_its_first_limit_is_searched_whole, FULL) {
  outgrow_the_first_stack_limit();
}

GC_TEST(even_if_the_kernel_will_not_say_what_is_mapped, FULL) {
  filter_call(SYS_msync, SECCOMP_RET_ERRNO | EPERM);
  outgrow_the_first_stack_limit();
}

GC_TEST(the_log_promises_no_tracking_that_a_filter_denies, PLAIN) {
  filter_call(SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
  setenv("GC_PRINT_STATS", "1", 1);
  GC_enable_incremental();
  collect_by_allocating();
  assert_true(count_in_errors("mode: full collections (") > 0);
  assert_int_equal(count_in_errors("tracks writes"), 0);
}
