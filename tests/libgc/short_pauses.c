/* Short pauses by page protection, and what a program is told when it can have none. */
#include "gc/graph.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static const char *const TOLD = "short pauses were asked for, but cannot be had";

/* Whether the kernel can write there. The byte stays as it is. */
static bool is_writable(void *place) {
  int ends[2];
  assert_true(pipe(ends) == 0 && write(ends[1], place, 1) == 1);
  bool written = read(ends[0], place, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return written;
}

/* Leaves a cycle under way. */
static void protect_the_graph(void) {
  make_graph();
  collect();
  GC_set_time_limit_tv((struct GC_timeval_s){0, 1000});
  begin_a_cycle();
  while (is_writable(holders[HOLDERS / 2])) {
    assert_true(GC_collect_a_little());
  }
}

GC_TEST(protection_gives_concurrent_cycles_where_userfaultfd_would_kill, PROTECTED) {
  filter_call(SYS_userfaultfd, SECCOMP_RET_KILL_PROCESS);
  assert_int_equal(GC_incremental_protection_needs(), GC_PROTECTS_POINTER_HEAP);
  assert_int_equal(GC_get_actual_vdb(), GC_VDB_MPROTECT);
  protect_the_graph();
  exercise_graph(5);
  assert_true(count_in_errors(": concurrent, ") > 0);
  assert_int_equal(count_in_errors(": minor, ") + count_in_errors(TOLD), 0);
}

GC_TEST(only_scanned_objects_are_protected_and_only_during_a_cycle, PROTECTED) {
  protect_the_graph();
  for (GC_word goal = GC_get_gc_no() + 3; GC_get_gc_no() < goal;) {
    assert_true(is_writable(GC_malloc_atomic(3000)));
    assert_true(is_writable(holders[goal % HOLDERS]->box));
    GC_malloc(3000);
  }
  while (GC_collect_a_little()) {
  }
  for (size_t i = 0; i < HOLDERS; i += 30) {
    assert_true(is_writable(holders[i]));
  }
}

static int stop_at_second_look(void) {
  static int looks;
  return ++looks >= 2;
}

GC_TEST(a_cycle_that_is_given_up_leaves_nothing_protected, PROTECTED) {
  protect_the_graph();
  assert_false(GC_try_to_collect(stop_at_second_look));
  assert_true(is_writable(holders[HOLDERS / 2]));
  exercise_graph(2);
}

GC_TEST(nor_does_a_fork, PROTECTED) {
  protect_the_graph();
  pid_t child = fork();
  if (child == 0) {
    assert_true(is_writable(holders[HOLDERS / 2]));
    exercise_graph(3);
    _exit(0);
  }
  int status = -1;
  assert_true(waitpid(child, &status, 0) == child && status == 0);
  exercise_graph(2);
}

static void expect_writable_buffers(void) {
  for (size_t i = 0; i < 64; i++) {
    char *buffer = GC_malloc_atomic(128 * KIB);
    assert_true(is_writable(buffer) && is_writable(buffer + 127 * KIB));
  }
}

GC_TEST(not_even_if_the_child_goes_on_with_the_cycle, PROTECTED) {
  static void *volatile ballast;
  GC_set_time_limit_tv((struct GC_timeval_s){0, 1000});
  ballast = make_ballast(32 * MIB);
  collect();
  GC_start_incremental_collection();
  pid_t child = fork();
  if (child == 0) {
    while (GC_collect_a_little()) {
    }
    assert_true(is_writable(ballast));
    _exit(0);
  }
  int status = -1;
  assert_true(waitpid(child, &status, 0) == child && status == 0);
}

GC_TEST(an_object_that_is_freed_before_its_sweep_passes_on_no_protection, PROTECTED) {
  static void *volatile ballast, *large[64];
  setenv("CROFT_OPTIONS", "gc_tracking=protect,huge=off", 1); /* lifting then takes many steps */
  GC_set_time_limit_tv((struct GC_timeval_s){0, 1000});
  GC_disable();
  ballast = make_ballast(64 * MIB);
  GC_enable();
  for (size_t i = 0; i < 64; i++) {
    large[i] = memset(GC_malloc(128 * KIB), 1, 128 * KIB);
  }
  collect();
  GC_word before = GC_get_gc_no();
  for (GC_start_incremental_collection(); GC_get_gc_no() == before;) {
    GC_collect_a_little();
  }
  for (size_t i = 0; i < 64; i++) {
    GC_free(large[i]);
  }
  expect_writable_buffers();
  assert_non_null(ballast);
}

GC_TEST(the_marker_takes_none_of_the_programs_descriptor_numbers, BARE_PROTECTED) {
  make_graph();
  GC_set_time_limit_tv((struct GC_timeval_s){0, 1000});
  int lowest = dup(STDERR_FILENO);
  close(lowest);
  for (size_t cycle = 0; cycle < 10; cycle++) {
    GC_start_incremental_collection();
    for (size_t i = 0; i < 20000; i++) {
      assert_int_equal(dup(STDERR_FILENO), lowest);
      close(lowest);
    }
    collect();
  }
}

static sigjmp_buf recovery;
static char signal_stack[64 * KIB];
static void *volatile fault_address;

static void on_fault(int signal, siginfo_t *details, void *context) {
  (void)context;
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  assert_true(sigismember(&mask, signal) && sigismember(&mask, SIGUSR1));
  assert_false(sigismember(&mask, GC_get_suspend_signal()));
  assert_in_range(&mask, signal_stack, signal_stack + sizeof signal_stack);
  fault_address = details->si_addr;
  siglongjmp(recovery, 1);
}

static void handle_faults(void) {
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(SIGSEGV, &action, NULL);
}

GC_TEST(the_programs_own_faults_reach_its_handler_on_its_stack, PROTECTED) {
  handle_faults();
  protect_the_graph();
  write_to_graph(100);
  assert_null(fault_address);
  volatile char *guard = mmap(NULL, KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (sigsetjmp(recovery, true) == 0) {
    *guard = 1;
  }
  assert_ptr_equal(fault_address, guard);
  void *volatile data = GC_malloc_atomic(16);
  if (sigsetjmp(recovery, true) == 0) {
    ((void (*)(void))data)();
  }
  assert_ptr_equal(fault_address, data);
  exercise_graph(2);
}

GC_TEST(without_a_handler_they_end_it_as_before, PROTECTED) {
  protect_the_graph();
  for (int sent = 0; sent < 2; sent++) {
    pid_t child = fork();
    if (child == 0) {
      setrlimit(RLIMIT_CORE, &(struct rlimit){0});
      _exit(sent ? raise(SIGSEGV) : *(volatile char *)MAP_FAILED);
    }
    int status = 0;
    assert_true(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGSEGV);
  }
}

GC_TEST(a_handler_that_is_installed_later_ends_protection, PROTECTED) {
  protect_the_graph();
  collect();
  handle_faults();
  size_t before = partial_collections();
  exercise_graph(3);
  assert_null(fault_address);
  assert_int_equal(partial_collections(), before);
  assert_int_equal(count_in_errors(TOLD), 1);
}

static int is_masked, may_write;

static void *mask_and_write(void *unused) {
  sigset_t mask;
  sigfillset(&mask);
  sigdelset(&mask, GC_get_suspend_signal());
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  raise_flag(&is_masked);
  await_flag(&may_write);
  holders[HOLDERS / 2]->padding[0] = 1;
  return unused;
}

GC_TEST(a_thread_that_has_blocked_its_signals_can_write, PROTECTED) {
  pthread_t thread = start_thread(mask_and_write, NULL);
  await_flag(&is_masked);
  protect_the_graph();
  raise_flag(&may_write);
  join_thread(thread);
}

static size_t count_mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  size_t count = 0;
  for (int character; (character = getc(maps)) != EOF;) {
    count += character == '\n';
  }
  fclose(maps);
  return count;
}

GC_TEST(writes_to_every_other_page_make_few_mappings, PROTECTED) {
  enum { PAGES = 80000, PAGE = 4 * KIB };
  char *volatile table = GC_malloc((size_t)PAGES * PAGE);
  collect();
  begin_a_cycle();
  while (is_writable(table + (size_t)(PAGES - 600) * PAGE)) {
    assert_true(GC_collect_a_little());
  }
  for (size_t page = 0; page < PAGES; page += 2) {
    table[page * PAGE] = 1;
  }
  assert_in_range(count_mappings(), 1, 10000);
}

GC_TEST(a_process_that_has_run_out_of_mappings_loses_nothing, PROTECTED) {
  protect_the_graph();
  size_t page = (size_t)getpagesize(), size = 200000 * page, at = 0;
  char *filler = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  while (at < size && mprotect(filler + at, page, PROT_READ) == 0) {
    at += 2 * page;
  }
  if (at >= size) {
    skip_because("this system allows very many mappings");
  }
  write_to_graph(1000);
  for (int steps = 0; steps < 1000 && GC_collect_a_little(); steps++) {
    write_to_graph(1);
  }
  munmap(filler, size);
  exercise_graph(2);
  size_t before = partial_collections();
  begin_a_cycle();
  exercise_graph(2);
  assert_true(partial_collections() > before);
}

GC_TEST(a_client_can_forbid_protection, PROTECTED) {
  GC_set_mprotect_vdb_allowed(0);
  assert_int_equal(GC_incremental_protection_needs(), GC_PROTECTS_NONE);
  assert_int_not_equal(GC_get_actual_vdb(), GC_VDB_MPROTECT);
}

GC_TEST(protection_is_never_chosen_unasked_and_the_program_is_told_once, PLAIN) {
  filter_call(SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
  make_graph();
  assert_string_equal(errors(), "");
  GC_enable_incremental();
  exercise_graph(3);
  assert_int_equal(GC_incremental_protection_needs(), GC_PROTECTS_NONE);
  assert_int_equal(count_in_errors(TOLD), 1);
  assert_int_equal(count_in_errors("a seccomp filter"), 2);
  assert_int_equal(count_in_errors("gc_tracking=protect"), 1);
}

GC_TEST(a_forked_worker_has_short_pauses_too, CONCURRENT | SLICED) {
  make_graph();
  pid_t child = fork();
  if (child == 0) {
    collect();
    size_t before = count_in_errors(": concurrent, ");
    begin_a_cycle();
    exercise_graph(2);
    _exit(count_in_errors(": concurrent, ") == before || count_in_errors(TOLD) != 0);
  }
  int status = -1;
  assert_true(waitpid(child, &status, 0) == child && status == 0);
}
