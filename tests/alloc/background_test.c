/* Free memory going back as time passes, with and without the option `background`. Croft sees a
   clock that only pass_time moves, and its thread sleeps by that clock. */
#include "clock.h"

#include <dirent.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

static _Atomic size_t wakings;

/* The sleep that Croft's thread is in, if `until` is not zero. */
static struct {
  pthread_mutex_t lock;
  uint64_t until;
  _Atomic uint32_t *word;
  uint32_t expected;
} nap = {PTHREAD_MUTEX_INITIALIZER};

static uint64_t asleep_until(void) {
  pthread_mutex_lock(&nap.lock);
  uint64_t until = nap.until > now && *nap.word == nap.expected ? nap.until : 0;
  pthread_mutex_unlock(&nap.lock);
  return until;
}

WRAP(long, syscall, long number, long a, long b, long c, long d) {
  const struct timespec *limit = number == SYS_futex && b % 128 == 0 ? (void *)d : NULL;
  uint64_t span = limit != NULL ? limit->tv_sec * SECOND + limit->tv_nsec : 0;
  if (span < 100 * MILLISECOND) {
    return __real_syscall(number, a, b, c, d);
  }
  pthread_mutex_lock(&nap.lock);
  nap.until = now + span, nap.word = (void *)a, nap.expected = (uint32_t)c;
  pthread_mutex_unlock(&nap.lock);
  do {
    usleep(100);
  } while (asleep_until() != 0);
  pthread_mutex_lock(&nap.lock);
  nap.until = 0;
  pthread_mutex_unlock(&nap.lock);
  wakings++;
  return 0;
}

static void pass_time(uint64_t span) {
  uint64_t end = now + span;
  for (uint64_t until; (until = asleep_until()) == 0 || now < end;) {
    if (until == 0) {
      usleep(100);
    } else {
      now = until < end ? until : end;
    }
  }
}

static size_t threads(void) {
  return process_status("Threads:");
}

static void start_background(void) {
  REQUIRE(croft_set_option("background", "on"));
  free_chain(build_chain(4 * MIB, 100));
  REQUIRE(threads() == 2);
  pass_time(SECOND);
}

static sem_t done;

static void *work_and_sleep(void *seed) {
  churn_sizes((uintptr_t)seed, 5000, 15);
  sem_post(&done);
  pause();
  return NULL;
}

ISOLATED_TEST(without_the_option_there_is_no_thread) {
  for (int i = 0; i < 4; i++) {
    free_chain(build_chain(20 * MIB, 1000));
    now += SECOND;
  }
  REQUIRE(threads() == 1);
}

ISOLATED_TEST(without_the_option_a_trickle_of_calls_gives_bursts_back) {
  size_t before = resident();
  for (int i = 0; i < 4; i++) {
    free_chain(build_chain(48 * MIB, 3000));
  }
  REQUIRE(stats().idle >= 32 * MIB);
  for (int request = 0; request < 500; request++) {
    free_chain(build_chain(32 * KIB, 500));
    now += 10 * MILLISECOND;
  }
  REQUIRE_AT_MOST(resident(), before + 4 * MIB);
}

ISOLATED_TEST(the_one_thread_blocks_every_signal) {
  start_background();
  DIR *tasks = opendir("/proc/self/task");
  int task = 0;
  while (task == 0 || task == getpid()) {
    task = atoi(readdir(tasks)->d_name);
  }
  char text[4096] = "";
  sprintf(text, "/proc/self/task/%d/status", task);
  REQUIRE(read(open(text, O_RDONLY), text, sizeof text - 1) > 0);
  uint64_t blocked = strtoull(strstr(text, "SigBlk:") + strlen("SigBlk:"), NULL, 16);
  sigset_t own;
  pthread_sigmask(SIG_SETMASK, NULL, &own);
  for (int signal = 1; signal <= SIGRTMAX; signal++) {
    bool can_block = signal != SIGKILL && signal != SIGSTOP && (signal < 32 || signal >= SIGRTMIN);
    REQUIRE(!can_block || (blocked >> (signal - 1) & 1));
  }
  REQUIRE(!sigismember(&own, SIGTERM));
}

ISOLATED_TEST(five_quiet_seconds_leave_4_mib_with_sleeping_threads_caches) {
  start_background();
  size_t before = resident();
  for (uintptr_t i = 0; i < 16; i++) {
    start_thread(work_and_sleep, (void *)i);
    sem_wait(&done);
  }
  for (size_t size = 100; size < 10 * MIB; size *= 10) {
    free_chain(build_chain(48 * MIB, size));
  }
  REQUIRE(stats().cached != 0 && stats().held > 16 * MIB);
  pass_time(5 * SECOND);
  REQUIRE(threads() == 18);
  REQUIRE(stats().cached == 0);
  REQUIRE_AT_MOST(resident(), before + 4 * MIB);
}

ISOLATED_TEST(a_large_heap_is_left_with_2_percent_beyond_its_live_data) {
  start_background();
  size_t before = resident();
  build_chain(256 * MIB, 1024);
  for (int i = 0; i < 3; i++) {
    free_chain(build_chain(48 * MIB, 2000));
  }
  pass_time(5 * SECOND);
  REQUIRE_AT_MOST(resident() - before, 256 * MIB / 100 * 102);
}

ISOLATED_TEST(the_thread_sleeps_until_there_is_work_again) {
  start_background();
  for (int round = 0; round < 3; round++) {
    free_chain(build_chain(12 * MIB, 1000));
    REQUIRE(stats().idle > 8 * MIB);
    pass_time(5 * SECOND);
    REQUIRE(stats().idle == 0);
    pass_time(5 * SECOND);
    size_t before = wakings;
    pass_time(60 * SECOND);
    REQUIRE_AT_MOST(wakings - before, 6);
  }
}

static void need_a_thread_of_ones_own(void) {
  pthread_mutex_init(&nap.lock, NULL);
  nap.until = 0;
  REQUIRE(threads() == 1);
  free_chain(build_chain(12 * MIB, 1000));
  REQUIRE(threads() == 2);
  pass_time(5 * SECOND);
  REQUIRE(stats().idle == 0);
}

ISOLATED_TEST(a_forked_child_gets_its_own_thread_when_it_needs_one) {
  start_background();
  Ending ending = run_in_child(need_a_thread_of_ones_own);
  dprintf(2, "%s", ending.errors);
  REQUIRE(ending.status == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(without_the_option_there_is_no_thread),
      cmocka_unit_test(without_the_option_a_trickle_of_calls_gives_bursts_back),
      cmocka_unit_test(the_one_thread_blocks_every_signal),
      cmocka_unit_test(five_quiet_seconds_leave_4_mib_with_sleeping_threads_caches),
      cmocka_unit_test(a_large_heap_is_left_with_2_percent_beyond_its_live_data),
      cmocka_unit_test(the_thread_sleeps_until_there_is_work_again),
      cmocka_unit_test(a_forked_child_gets_its_own_thread_when_it_needs_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
