/* A program does not notice the thread of the option `background`. */
#include "alloc/common.h"

#include <dlfcn.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { NOBODY = 65534 };

static size_t threads(void) {
  return process_status("Threads:");
}

static void start_background(void) {
  REQUIRE(croft_set_option("background", "on"));
  REQUIRE(malloc(8 * MIB) != NULL);
  REQUIRE(threads() == 2);
}

static void skip_unless(void (*attempt)(void)) {
  if (run_in_child(attempt).status != 0) {
    _exit(SKIPPED);
  }
}

ISOLATED_TEST(a_small_process_has_no_second_thread) {
  REQUIRE(croft_set_option("background", "on"));
  for (int i = 0; i < 50; i++) {
    free_chain(build_chain(256 * KIB, 100));
  }
  REQUIRE(threads() == 1);
  build_chain(4 * MIB, 100);
  REQUIRE(threads() == 2);
}

ISOLATED_TEST(switching_the_option_off_ends_the_thread_at_once) {
  for (int i = 0; i < 20; i++) {
    start_background();
    REQUIRE(croft_set_option("background", "off"));
    REQUIRE(threads() == 1);
  }
}

static void enter_user_namespace(void) {
  REQUIRE(unshare(CLONE_NEWUSER) == 0);
}

ISOLATED_TEST(it_steps_aside_for_unshare_and_comes_back) {
  start_background();
  int (*by_handle)(int) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "unshare");
  for (int i = 0; i < 100; i++) {
    REQUIRE((i % 2 ? by_handle : unshare)(CLONE_THREAD | CLONE_VM) == 0); /* only if alone */
    REQUIRE(threads() == 2);
  }
  REQUIRE(unshare(-1) == -1 && errno == EINVAL);
  skip_unless(enter_user_namespace);
  enter_user_namespace();
}

static void enter_mount_namespace(void) {
  REQUIRE(setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS) == 0);
}

ISOLATED_TEST(it_steps_aside_for_setns) {
  skip_unless(enter_mount_namespace);
  start_background();
  enter_mount_namespace();
  REQUIRE(threads() == 2);
}

/* Only the calling thread keeps its capabilities, and the later calls need them. */
static void change_user_before_group(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct sets[2];
  REQUIRE(syscall(SYS_capget, &header, sets) == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0);
  REQUIRE(setresuid(NOBODY, NOBODY, NOBODY) == 0);
  REQUIRE(syscall(SYS_capset, &header, sets) == 0);
  REQUIRE(initgroups("nobody", NOBODY) == 0 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0);
}

ISOLATED_TEST(it_steps_aside_for_a_change_of_user) {
  skip_unless(change_user_before_group);
  start_background();
  change_user_before_group();
  REQUIRE(threads() == 2);
}

ISOLATED_TEST(the_child_of_a_raw_clone_does_not_wait_for_its_parents_thread) {
  start_background();
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    alarm(200);
    _exit(unshare(0));
  }
  int status = -1;
  REQUIRE(wait(&status) > 0 && status == 0);
}

/* Installs a filter that kills for a clone with any of these flags, and for naming a thread. */
static void enter_sandbox(uint32_t fatal_flags, bool by_prctl) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_prctl, 6, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JSET, fatal_flags, 1, 0),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
  struct sock_fprog program = {COUNT_OF(code), code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      (by_prctl ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0)
                : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program)) != 0) {
    _exit(SKIPPED);
  }
}

static void grow_without_a_thread(void) {
  REQUIRE(croft_set_option("background", "on"));
  build_chain(8 * MIB, 100);
  REQUIRE(threads() == 1);
}

static void *do_nothing(void *unused) {
  return unused;
}

ISOLATED_TEST(it_does_not_start_under_a_filter_that_kills_for_that) {
  pthread_join(start_thread(do_nothing, NULL), NULL);
  while (threads() != 1) {
    sched_yield();
  }
  enter_sandbox(CLONE_THREAD, true);
  grow_without_a_thread();
  REQUIRE(run_in_child(grow_without_a_thread).status == 0);
}

ISOLATED_TEST(nor_in_a_single_thread_under_a_filter_that_it_cannot_see) {
  enter_sandbox(CLONE_THREAD, false);
  grow_without_a_thread();
}

ISOLATED_TEST(nor_does_it_come_back_under_such_a_filter) {
  start_background();
  enter_sandbox(CLONE_THREAD, true);
  REQUIRE(setuid(getuid()) == 0);
  grow_without_a_thread();
}

ISOLATED_TEST(it_starts_under_a_filter_that_allows_threads) {
  enter_sandbox(CLONE_NEWUSER, true);
  start_background();
  REQUIRE(croft_set_option("background", "off"));
}

static pthread_t last;

static void require_exit_on_last_thread(void) {
  REQUIRE(pthread_equal(pthread_self(), last));
  REQUIRE(stats().idle == 0);
}

static void *outlive(void *first) {
  pthread_join((pthread_t)first, NULL);
  last = pthread_self();
  free_chain(build_chain(12 * MIB, 1000));
  REQUIRE(threads() == 3); /* The first thread stays on the kernel's list. */
  return NULL;
}

ISOLATED_TEST(the_programs_last_thread_ends_the_process) {
  start_background();
  atexit(require_exit_on_last_thread);
  start_thread(outlive, (void *)pthread_self());
  pthread_exit(NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_small_process_has_no_second_thread),
      cmocka_unit_test(switching_the_option_off_ends_the_thread_at_once),
      cmocka_unit_test(it_steps_aside_for_unshare_and_comes_back),
      cmocka_unit_test(it_steps_aside_for_setns),
      cmocka_unit_test(it_steps_aside_for_a_change_of_user),
      cmocka_unit_test(the_child_of_a_raw_clone_does_not_wait_for_its_parents_thread),
      cmocka_unit_test(it_does_not_start_under_a_filter_that_kills_for_that),
      cmocka_unit_test(nor_in_a_single_thread_under_a_filter_that_it_cannot_see),
      cmocka_unit_test(nor_does_it_come_back_under_such_a_filter),
      cmocka_unit_test(it_starts_under_a_filter_that_allows_threads),
      cmocka_unit_test(the_programs_last_thread_ends_the_process),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
