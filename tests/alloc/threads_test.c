/* Threads and fork, with the failures that users have reported of other allocators. */
#include "common.h"

#include <limits.h>
#include <sched.h>
#include <semaphore.h>

static pthread_barrier_t barrier;
static sem_t turn;
static bool stopping;

enum { TURN_BLOCKS = 150000, TURN_SIZE = 1000 };

static void *take_a_turn(void *blocks) {
  sem_wait(&turn);
  for (size_t i = 0; i < TURN_BLOCKS; i++) {
    ((void **)blocks)[i] = filled(i % 2 ? 100 : 2 * TURN_SIZE - 100);
  }
  for (size_t i = 0; i < TURN_BLOCKS; i++) {
    free(((void **)blocks)[i]);
  }
  sem_post(&turn);
  pthread_barrier_wait(&barrier);
  return NULL;
}

ISOLATED_TEST(pool_threads_that_take_turns_peak_at_one_turn) {
  void **blocks = scratch(TURN_BLOCKS);
  sem_init(&turn, 0, 1);
  pthread_barrier_init(&barrier, NULL, 5);
  for (int i = 0; i < 4; i++) {
    start_thread(take_a_turn, blocks);
  }
  pthread_barrier_wait(&barrier);
  REQUIRE_AT_MOST(stats().peak_held, TURN_BLOCKS * TURN_SIZE * 9 / 8);
}

static void *build_and_sleep(void *blocks) {
  for (size_t i = 0; i < TURN_BLOCKS / 3; i++) {
    ((void **)blocks)[i] = filled(i % 2 ? 100 : 2 * TURN_SIZE - 100);
  }
  sem_post(&turn);
  pause();
  return NULL;
}

ISOLATED_TEST(a_sleeping_threads_memory_is_reused_without_it) {
  void **blocks = scratch(TURN_BLOCKS);
  sem_init(&turn, 0, 0);
  start_thread(build_and_sleep, blocks);
  sem_wait(&turn);
  size_t peak = stats().peak_held;
  for (size_t i = 0; i < TURN_BLOCKS / 3; i++) {
    free(blocks[i]);
  }
  for (size_t i = 0; i < TURN_BLOCKS / 3; i++) {
    filled(TURN_SIZE);
  }
  REQUIRE_AT_MOST(stats().peak_held, peak + peak / 10);
}

enum { SCATTERED = 1000000 };

static void *free_every_32nd(void *blocks) {
  for (size_t i = 0; i < SCATTERED; i += 32) {
    free(((void **)blocks)[i]);
  }
  return NULL;
}

ISOLATED_TEST(blocks_that_an_ended_thread_freed_do_not_pin_a_burst) {
  void **blocks = scratch(SCATTERED);
  for (size_t i = 0; i < SCATTERED; i++) {
    blocks[i] = malloc(128);
  }
  run_thread(free_every_32nd, blocks);
  for (size_t i = 0; i < SCATTERED; i++) {
    free(i % 32 != 0 ? blocks[i] : NULL);
  }
  REQUIRE_AT_MOST(stats().holes, 4 * MIB);
}

static void *allocate_a_little_and_sleep(void *unused) {
  free(filled(2000));
  filled(24);
  filled(100);
  pthread_barrier_wait(&barrier);
  pause();
  return unused;
}

ISOLATED_TEST(idle_threads_cost_a_few_kib_each) {
  enum { THREADS = 2000 };
  skip_if_emulated();
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  for (int i = 0; i < THREADS; i++) {
    start_thread(allocate_a_little_and_sleep, NULL);
  }
  pthread_barrier_wait(&barrier);
  REQUIRE_AT_MOST(stats().held / THREADS, 4 * KIB);
  REQUIRE_AT_MOST(resident() / THREADS, 12 * KIB + 3 * (size_t)getpagesize()); /* with its stack */
}

static pthread_key_t late_key;

/* Allocates in the last round of destructors, after the allocator's own has had its turn. */
static void allocate_in_destructor(void *round) {
  if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(late_key, (char *)round + 1);
  } else {
    free(filled(100));
    free(filled(3000));
  }
}

static void *live_briefly(void *allocates) {
  free(allocates != NULL ? filled(500) : NULL);
  pthread_setspecific(late_key, (void *)1);
  return NULL;
}

ISOLATED_TEST(short_threads_that_allocate_in_destructors_leave_nothing) {
  skip_if_emulated();
  for (int i = 0; i < 40; i++) { /* From the 32nd on, a key's value needs memory of its own. */
    pthread_key_create(&late_key, i < 39 ? NULL : allocate_in_destructor);
  }
  run_thread(live_briefly, &late_key);
  size_t before = resident();
  for (int i = 0; i < 50000; i++) {
    run_thread(live_briefly, i % 2 ? &late_key : NULL);
  }
  REQUIRE_AT_MOST(resident(), before + MIB);
}

ISOLATED_TEST(a_thread_that_first_allocates_after_its_destructors_leaves_nothing) {
  skip_if_emulated();
  pthread_key_create(&late_key, allocate_in_destructor);
  for (int i = 0; i < 2000; i++) {
    run_thread(live_briefly, NULL);
  }
  REQUIRE_AT_MOST(stats().threads, 8);
}

static void *take_and_free(void *block) {
  free(*(void **)block = filled(77));
  return NULL;
}

ISOLATED_TEST(a_new_thread_inherits_an_ended_ones_cache) {
  void *first = NULL;
  void *second = NULL;
  run_thread(take_and_free, &first);
  size_t cached = stats().cached;
  run_thread(take_and_free, &second);
  REQUIRE(first == second);
  REQUIRE(cached >= 77);
}

enum { SHARERS = 24, SHARED_BLOCKS = 50 };

static void *take_small_blocks(void *blocks) {
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < SHARED_BLOCKS; i++) {
    ((void **)blocks)[i] = malloc(16);
    sched_yield();
  }
  pthread_barrier_wait(&barrier);
  pause();
  return NULL;
}

ISOLATED_TEST(different_threads_small_blocks_share_no_cache_line) {
  static uintptr_t blocks[SHARERS * SHARED_BLOCKS];
  pthread_barrier_init(&barrier, NULL, SHARERS + 1);
  for (size_t i = 0; i < SHARERS; i++) {
    start_thread(take_small_blocks, &blocks[i * SHARED_BLOCKS]);
  }
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    for (size_t j = 0; j < i - i % SHARED_BLOCKS; j++) {
      REQUIRE(blocks[i] / 64 != blocks[j] / 64);
    }
  }
}

static void *free_a_gift_and_allocate(void *place) {
  free(*(void **)place);
  *(void **)place = malloc(8);
  pthread_barrier_wait(&barrier);
  return NULL;
}

ISOLATED_TEST(nor_do_they_after_each_was_handed_a_neighbour_to_free) {
  void *blocks[40];
  pthread_barrier_init(&barrier, NULL, COUNT_OF(blocks) + 1);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    blocks[i] = malloc(8);
  }
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    start_thread(free_a_gift_and_allocate, &blocks[i]);
  }
  pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    for (size_t j = 0; j < i; j++) {
      REQUIRE((uintptr_t)blocks[i] / 64 != (uintptr_t)blocks[j] / 64);
    }
  }
}

static void *churn_until_stopped(void *seed) {
  void *blocks[64] = {NULL};
  uint64_t random = (uintptr_t)seed;
  croft_heap *heap = croft_heap_create();
  while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
    size_t i = random_below(&random, COUNT_OF(blocks));
    free(blocks[i]);
    blocks[i] = croft_heap_malloc(i == 0 ? heap : NULL, random_size(&random, 3, i == 1 ? 26 : 17));
    if (i == 2) {
      usleep(20);
    }
  }
  return NULL;
}

static void allocate_in_handler(void) {
  free(filled(100000));
}

static void fork_repeatedly(int times) {
  void *inherited = filled(5000);
  for (int i = 0; i < times; i++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      free(inherited);
      allocate_in_handler();
#ifndef EMULATED /* The emulator cannot start a thread in the child of a threaded process. */
      run_thread(take_and_free, &inherited);
#endif
      if (i % 20 == 0) {
        croft_verify();
      }
      _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
  __atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
}

ISOLATED_TEST(thousands_of_forks_amid_churn_leave_no_child_stuck) {
  REQUIRE(croft_set_option("huge", "off")); /* Copying huge pages would only make this slow. */
  start_thread(churn_until_stopped, (void *)1);
  start_thread(churn_until_stopped, (void *)2);
#ifdef EMULATED
  fork_repeatedly(15);
#else
  fork_repeatedly(2000);
#endif
}

static void *read_lines(void *stream) {
  while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
    char *line = NULL;
    size_t capacity = 0;
    rewind(stream);
    REQUIRE(getline(&line, &capacity, stream) > 0);
    free(line);
    sched_yield();
  }
  return NULL;
}

static void *flush_streams(void *unused) {
  while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
    fflush(NULL);
    sched_yield();
  }
  return unused;
}

ISOLATED_TEST(fork_does_not_deadlock_with_stdio) {
#ifndef __GLIBC__
  _exit(SKIPPED); /* musl offers no way to take its list of streams first. */
#endif
  FILE *stream = tmpfile();
  fprintf(stream, "%200000s\n", "");
  start_thread(read_lines, stream);
  start_thread(flush_streams, NULL);
  fork_repeatedly(200);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pool_threads_that_take_turns_peak_at_one_turn),
      cmocka_unit_test(a_sleeping_threads_memory_is_reused_without_it),
      cmocka_unit_test(blocks_that_an_ended_thread_freed_do_not_pin_a_burst),
      cmocka_unit_test(idle_threads_cost_a_few_kib_each),
      cmocka_unit_test(short_threads_that_allocate_in_destructors_leave_nothing),
      cmocka_unit_test(a_thread_that_first_allocates_after_its_destructors_leaves_nothing),
      cmocka_unit_test(a_new_thread_inherits_an_ended_ones_cache),
      cmocka_unit_test(different_threads_small_blocks_share_no_cache_line),
      cmocka_unit_test(nor_do_they_after_each_was_handed_a_neighbour_to_free),
      cmocka_unit_test(thousands_of_forks_amid_churn_leave_no_child_stuck),
      cmocka_unit_test(fork_does_not_deadlock_with_stdio),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
