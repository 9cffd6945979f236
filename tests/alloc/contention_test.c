/* Scaling, shown by counting: the shared locks that 64 threads take in a steady state. Each costs
   two atomic operations. Croft is told that every thread has a processor to itself, and its clock
   moves with the work done, so that the counts do not depend on the machine. */
#include "clock.h"

#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 64, SLOTS = 32, STEPS = 20000, NANOSECONDS_A_STEP = 100 };

static unsigned low_bits, high_bits;
static bool hands_over;
static void *_Atomic slots[THREADS][SLOTS];
static pthread_barrier_t barrier;
static _Thread_local int processor;

WRAP(int, sched_getcpu, void) {
  return processor;
}

WRAP(int, sched_getaffinity, pid_t thread, size_t size, cpu_set_t *allowed) {
  (void)thread;
  CPU_ZERO_S(size, allowed);
  for (int i = 0; i < THREADS; i++) {
    CPU_SET(i, allowed);
  }
  return 0;
}

static void *work(void *number) {
  processor = (int)(uintptr_t)number;
  uint64_t seed = (uintptr_t)number;
  for (int phase = 0; phase < 2; phase++) {
    for (size_t step = 0; step < STEPS; step++) {
      size_t owner = hands_over ? random_below(&seed, THREADS) : (size_t)processor;
      void *block = croft_malloc(random_size(&seed, low_bits, high_bits));
      croft_free(atomic_exchange(&slots[owner][random_below(&seed, SLOTS)], block));
      if (step % THREADS == 0) {
        now += NANOSECONDS_A_STEP;
      }
    }
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

/* The bounds are for each thousand calls of malloc or free. */
static void require_locks_at_most(size_t on_arenas, double process_wide) {
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  for (uintptr_t i = 0; i < THREADS; i++) {
    start_thread(work, (void *)i);
  }
  pthread_barrier_wait(&barrier);
  croft_stats warm = stats();
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  croft_stats end = stats();
  size_t thousands = THREADS * STEPS * 2 / 1000;
  dprintf(1, "for each thousand calls: %.1f locks on arenas, %.3f process-wide\n",
          (double)(end.arena_locks - warm.arena_locks) / thousands,
          (double)(end.global_locks - warm.global_locks) / thousands);
  REQUIRE_AT_MOST(end.arena_locks - warm.arena_locks, on_arenas * thousands);
  REQUIRE_AT_MOST(end.global_locks - warm.global_locks, process_wide * thousands);
}

ISOLATED_TEST(small_blocks_seldom_take_a_lock) {
  low_bits = 4, high_bits = 9;
  require_locks_at_most(20, 0.1);
}

ISOLATED_TEST(nor_do_those_that_other_threads_free) {
  low_bits = 4, high_bits = 9, hands_over = true;
  require_locks_at_most(100, 0.5);
}

ISOLATED_TEST(medium_blocks_seldom_take_a_process_wide_lock) {
  low_bits = 10, high_bits = 17;
  require_locks_at_most(1000, 4);
}

/* Here the live data swings by more than the allowance, so some pages go back and return. */
ISOLATED_TEST(large_blocks_mostly_take_one_arenas_lock) {
  low_bits = 18, high_bits = 21;
  require_locks_at_most(1200, 16);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_blocks_seldom_take_a_lock),
      cmocka_unit_test(nor_do_those_that_other_threads_free),
      cmocka_unit_test(medium_blocks_seldom_take_a_process_wide_lock),
      cmocka_unit_test(large_blocks_mostly_take_one_arenas_lock),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
