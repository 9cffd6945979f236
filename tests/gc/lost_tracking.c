/* Each way in which the kernel's write tracking can be refused, or lost in the middle of a cycle.
 */
#include "graph.h"

#include <errno.h>
#include <fcntl.h>

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { DESCRIPTORS = 1100 };

/* The descriptor whose target ends in `name`, or -1. */
static int find_descriptor(const char *name) {
  for (int number = 0; number < DESCRIPTORS; number++) {
    char path[40], target[200] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", number);
    if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, name) != NULL) {
      return number;
    }
  }
  return -1;
}

/* Leaves writes that only the kernel knows of. */
static void start_tracking_and_write(void) {
  make_graph();
  exercise_graph(1);
  assert_true(partial_collections() > 0);
  begin_a_cycle();
  write_to_graph(300);
}

static void carry_on(void) {
  write_to_graph(300);
  exercise_graph(3);
}

static void assert_fell_back(void) {
  assert_true(count_in_errors("mode: full collections (") > 0);
}

GC_TEST(the_descriptors_are_above_the_standard_ones_and_close_on_exec, GENERATIONAL) {
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  start_tracking_and_write();
  const int numbers[] = {find_descriptor("[userfaultfd]"), find_descriptor("/pagemap")};
  for (size_t i = 0; i < 2; i++) {
    assert_true(numbers[i] > STDERR_FILENO);
    assert_int_equal(fcntl(numbers[i], F_GETFD), FD_CLOEXEC);
  }
}

GC_TEST(a_small_heap_never_opens_the_facility, PLAIN) {
  void *ballast = make_ballast(512 * KIB);
  for (int i = 0; i < 30; i++) {
    collect_by_allocating();
  }
  assert_int_equal(find_descriptor("[userfaultfd]"), -1);
  GC_reachable_here(ballast);
}

GC_TEST(the_option_turns_tracking_off_even_in_incremental_mode, FULL) {
  setenv("GC_PRINT_STATS", "1", 1);
  GC_enable_incremental();
  make_graph();
  carry_on();
  assert_int_equal(find_descriptor("[userfaultfd]"), -1);
  assert_int_equal(partial_collections(), 0);
  assert_fell_back();
}

GC_TEST(closing_the_userfaultfd_loses_nothing, TRACKED) {
  start_tracking_and_write();
  assert_int_equal(close(find_descriptor("[userfaultfd]")), 0);
  carry_on();
  assert_fell_back();
}

GC_TEST(closing_the_pagemap_loses_nothing, TRACKED) {
  start_tracking_and_write();
  assert_int_equal(close(find_descriptor("/pagemap")), 0);
  carry_on();
  assert_fell_back();
}

static void replace_and_carry_on(int faults, int pagemap) {
  const int numbers[] = {find_descriptor("[userfaultfd]"), find_descriptor("/pagemap")};
  const int files[] = {faults, pagemap};
  off_t offsets[2];
  for (size_t i = 0; i < 2; i++) {
    assert_int_equal(dup2(files[i], numbers[i]), numbers[i]);
    offsets[i] = lseek(numbers[i], 0, SEEK_CUR);
  }
  carry_on();
  for (size_t i = 0; i < 2; i++) {
    assert_int_equal(fcntl(numbers[i], F_GETFD), 0);
    assert_int_equal(lseek(numbers[i], 0, SEEK_CUR), offsets[i]);
  }
  assert_fell_back();
}

GC_TEST(files_that_reuse_the_numbers_are_left_alone, TRACKED) {
  start_tracking_and_write();
  int file = memfd_create("mine", 0);
  assert_int_equal(write(file, "mine", 4), 4);
  replace_and_carry_on(file, file);
  assert_int_equal(lseek(file, 0, SEEK_END), 4);
}

static int above_the_collectors(long file) {
  int moved = fcntl((int)file, F_DUPFD, DESCRIPTORS / 2);
  close((int)file);
  return moved;
}

GC_TEST(so_are_the_programs_own_userfaultfd_and_pagemap, TRACKED) {
  start_tracking_and_write();
  replace_and_carry_on(above_the_collectors(syscall(SYS_userfaultfd, 1)),
                       above_the_collectors(open("/proc/self/pagemap", O_RDONLY)));
}

/* ---- Children ---- */

static void survive_a_child(pid_t (*split)(void)) {
  start_tracking_and_write();
  pid_t child = split();
  if (child == 0) {
    carry_on();
    _exit(0);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  size_t before = partial_collections();
  exercise_graph(3); /* the child must not have used up the record of this process's writes */
  assert_true(partial_collections() > before);
}

GC_TEST(parent_and_child_both_survive_a_fork, TRACKED) {
  survive_a_child(fork);
}

static pid_t clone_without_handlers(void) {
  return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

/* Not in CONCURRENT: such a child of a process with threads may only exec. */
GC_TEST(and_a_fork_that_runs_no_handlers, GENERATIONAL | SLICED) {
  survive_a_child(clone_without_handlers);
}

static size_t thread_count(void) {
  struct stat tasks;
  assert_int_equal(stat("/proc/self/task", &tasks), 0);
  return tasks.st_nlink - 2;
}

static void in_child_without_handlers(void (*body)(void)) {
  pid_t child = _Fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

static void collect_and_be_alone(void) {
  collect();
  assert_int_equal(thread_count(), 1);
}

GC_TEST(such_a_child_loses_track_of_no_helper, PARALLEL) {
  void *ballast = make_ballast(16 * MIB);
  collect();
  in_child_without_handlers(collect_and_be_alone);
  GC_reachable_here(ballast);
}

static int group_made, group_checked;
static Group *threads_group;

static void *hold_a_group(void *unused) {
  void *volatile held[GROUP];
  threads_group = make_group((void *)held, 64, 0);
  raise_flag(&group_made);
  await_flag(&group_checked);
  return held[0] != NULL ? unused : NULL;
}

static void collect_beside_a_thread(void) {
  pthread_t thread = start_thread(hold_a_group, NULL);
  await_flag(&group_made);
  assert_true(is_kept(threads_group));
  raise_flag(&group_checked);
  join_thread(thread);
}

GC_TEST(nor_of_a_thread_that_it_starts_before_it_collects, FULL) {
  collect();
  in_child_without_handlers(collect_beside_a_thread);
}

/* ---- Refusals ---- */

static void work_without_tracking(void) {
  make_graph();
  begin_a_cycle();
  carry_on();
  assert_int_equal(partial_collections(), 0);
  assert_fell_back();
}

GC_TEST(a_filter_that_would_kill_is_never_provoked, PLAIN) {
  filter_call(SYS_userfaultfd, SECCOMP_RET_KILL_PROCESS);
  setenv("GC_PRINT_STATS", "1", 1);
  GC_enable_incremental();
  work_without_tracking();
  assert_true(count_in_errors("seccomp") > 0);
}

GC_TEST(a_refused_userfaultfd_means_full_collections, TRACKED) {
  filter_call(SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
  work_without_tracking();
}

GC_TEST(a_kernel_without_the_features_means_full_collections, TRACKED) {
  filter_call(SYS_ioctl, SECCOMP_RET_ERRNO | EINVAL);
  work_without_tracking();
  assert_int_equal(find_descriptor("[userfaultfd]"), -1);
}

GC_TEST(an_error_from_the_kernel_in_mid_cycle_loses_nothing, TRACKED) {
  start_tracking_and_write();
  filter_call(SYS_ioctl, SECCOMP_RET_ERRNO | ENOMEM);
  carry_on();
  assert_fell_back();
}

GC_TEST(a_process_that_cannot_open_its_pagemap_gets_full_collections, TRACKED) {
  if (geteuid() == 0 && setuid(65534) != 0) {
    skip_because("root cannot be given up");
  }
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  work_without_tracking();
}

GC_TEST(a_process_without_spare_descriptors_gets_full_collections, TRACKED) {
  assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}), 0);
  work_without_tracking();
}

/* Both descriptors stay in place, so only the kernel's check during the scan can notice. */
GC_TEST(memory_that_is_no_longer_registered_does_not_pass_for_clean, TRACKED) {
  start_tracking_and_write();
  uint64_t range[2] = {(uintptr_t)holders[HOLDERS / 2] & -(64 * KIB), 256 * KIB};
  assert_int_equal(ioctl(find_descriptor("[userfaultfd]"), _IOR(0xaa, 1, uint64_t[2]), range), 0);
  carry_on();
  assert_fell_back();
}
