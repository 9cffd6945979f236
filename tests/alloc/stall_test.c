/* No call does unbounded work for others, or waits for a thread that is not running. Croft's clock
   moves here only with the system calls that give pages back, and as the tests say. */
#include "clock.h"

#include "alloc/arena/arena.h"

#include <semaphore.h>

static size_t calls;

WRAP(int, madvise, void *address, size_t size, int advice) {
  calls++;
  now += MILLISECOND / 100;
  return __real_madvise(address, size, advice);
}

WRAP(int, sched_getcpu, void) {
  return 0;
}

ISOLATED_TEST(scattered_pages_expire_in_short_steps) {
  enum { BLOCKS = 4000 };
  void **blocks = scratch(BLOCKS);
  for (size_t i = 0; i < BLOCKS; i++) {
    blocks[i] = filled(12 * KIB);
  }
  for (size_t i = 0; i < BLOCKS; i += 2) {
    croft_free(blocks[i]);
  }
  for (int request = 0; request < 8000; request++) {
    calls = 0;
    for (int i = 0; i < 20; i++) {
      croft_free(filled(1000));
    }
    REQUIRE_AT_MOST(calls, 64);
    now += MILLISECOND;
  }
  REQUIRE_AT_MOST(stats().idle, MIB);
}

static sem_t done;

static void *work_and_sleep(void *seed) {
  churn_sizes((uintptr_t)seed, 1000, 9);
  sem_post(&done);
  pause();
  return NULL;
}

/* Each reading of the clock then takes a twentieth of a millisecond. */
ISOLATED_TEST(sleeping_threads_caches_are_emptied_a_few_at_a_time) {
  enum { THREADS = 1000 };
  for (uintptr_t i = 0; i < THREADS; i++) {
    start_thread(work_and_sleep, (void *)i);
    sem_wait(&done);
  }
  size_t all = stats().cached;
  reading_takes = MILLISECOND / 20;
  for (size_t left = all, request = 0; left > all / 20; request++) {
    croft_free(filled(1000));
    now += MILLISECOND;
    REQUIRE_AT_MOST(request, 10000);
    REQUIRE_AT_MOST(left, stats().cached + all / 4);
    left = stats().cached;
  }
}

static void *free_and_allocate(void *chain) {
  free_chain(chain);
  free_chain(build_chain(2 * MIB, 100));
  free_chain(build_chain(2 * MIB, 20000));
  return NULL;
}

static void *free_one(void *block) {
  croft_free(block);
  return NULL;
}

static void *warm_up_and_go_on(void *chain) {
  croft_free(filled(100)); /* Its cache is cut from the first arena. */
  sem_post(&done);
  while (!lock_is_held(&arenas[0]->lock)) {
    usleep(100);
  }
  return free_and_allocate(chain);
}

ISOLATED_TEST(a_thread_goes_round_an_arena_whose_lock_stays_held) {
  void *chain = build_chain(6 * MIB, 100);
  size_t before = stats().in_use;
  pthread_t thread = start_thread(warm_up_and_go_on, chain);
  sem_wait(&done);
  arena_lock(arenas[0]);
  alarm(200);
  pthread_join(thread, NULL);
  arena_unlock(arenas[0]);
  REQUIRE_AT_MOST(stats().in_use, before - 6 * MIB);
  croft_verify();
}

static void free_twice_while_the_arena_is_busy(void) {
  void *block = filled(MIB);
  run_thread(free_one, filled(100)); /* The next thread gets its cache. */
  arena_lock(arenas[0]);
  run_thread(free_one, block);
  arena_unlock(arenas[0]);
  croft_free(block);
}

TEST(a_double_free_is_caught_while_the_block_waits_for_its_arena) {
  Ending ending = run_in_child(free_twice_while_the_arena_is_busy);
  assert_true(WIFSIGNALED(ending.status) && strstr(ending.errors, "double free") != NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(scattered_pages_expire_in_short_steps),
      cmocka_unit_test(sleeping_threads_caches_are_emptied_a_few_at_a_time),
      cmocka_unit_test(a_thread_goes_round_an_arena_whose_lock_stays_held),
      cmocka_unit_test(a_double_free_is_caught_while_the_block_waits_for_its_arena),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
