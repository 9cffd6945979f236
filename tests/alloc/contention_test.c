/* Scaling, shown by counting: the shared locks that 64 threads take in a steady state. Each costs
   two atomic operations. Croft is told that every thread has a processor to itself, and its clock
   moves with the work done, so that the counts do not depend on the machine. */
#include "clock.h"

#include "alloc/thread/local.h"

#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 64, SLOTS = 32, STEPS = 20000, NANOSECONDS_A_STEP = 100 };

static unsigned least_order, most_order;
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

/* Threads that run at once meet in the first arena straight away, and part. */
static void take_processor(uintptr_t number) {
  processor = (int)number;
  croft_free(croft_malloc(1));
  local.cache->choice.arena = &arena_shared(number)->arena;
}

static void *work(void *number) {
  take_processor((uintptr_t)number);
  uint64_t seed = (uintptr_t)number;
  for (int phase = 0; phase < 2; phase++) {
    for (size_t step = 0; step < STEPS; step++) {
      size_t owner = hands_over ? random_below(&seed, THREADS) : (size_t)processor;
      void *block = croft_malloc(random_size(&seed, least_order, most_order));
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
  least_order = 4, most_order = 9;
  require_locks_at_most(20, 0.1);
}

ISOLATED_TEST(nor_do_those_that_other_threads_free) {
  least_order = 4, most_order = 9, hands_over = true;
  require_locks_at_most(100, 0.5);
}

ISOLATED_TEST(medium_blocks_seldom_take_a_process_wide_lock) {
  least_order = 10, most_order = 17;
  require_locks_at_most(1000, 4);
}

/* Here the live data swings by more than the allowance, so some pages go back and return. */
ISOLATED_TEST(large_blocks_mostly_take_one_arenas_lock) {
  least_order = 18, most_order = 21;
  require_locks_at_most(1200, 16);
}

/* Each producer fills a ring of its own, in step with the one consumer. */
enum { PRODUCERS = 3, RING = 30000, LAPS = 8, LARGEST = 1000 };

typedef struct Ring {
  void *blocks[RING];
  uint64_t random;
} Ring;

static void *produce(void *argument) {
  Ring *ring = argument;
  take_processor(ring->random);
  for (size_t i = 0; i < RING * LAPS; i++) {
    while (__atomic_load_n(&ring->blocks[i % RING], __ATOMIC_ACQUIRE) != NULL) {
      sched_yield();
    }
    void *block = filled(1 + random_below(&ring->random, LARGEST));
    __atomic_store_n(&ring->blocks[i % RING], block, __ATOMIC_RELEASE);
  }
  return NULL;
}

static void consume(Ring *ring, size_t i) {
  /* Waiting for the newest slot keeps the rings full, and so the live bytes steady. */
  size_t newest = i + RING - RING / 50;
  while (newest < RING * LAPS &&
         __atomic_load_n(&ring->blocks[newest % RING], __ATOMIC_ACQUIRE) == NULL) {
    sched_yield();
  }
  void *block = NULL;
  while ((block = __atomic_exchange_n(&ring->blocks[i % RING], NULL, __ATOMIC_ACQ_REL)) == NULL) {
    sched_yield();
  }
  croft_free(block);
}

ISOLATED_TEST(a_thread_that_only_frees_hoards_nothing_and_locks_by_the_batch) {
  static Ring rings[PRODUCERS];
  for (size_t i = 0; i < PRODUCERS; i++) {
    rings[i].random = i;
    start_thread(produce, &rings[i]);
  }
  croft_stats warm = {0};
  for (size_t i = 0; i < RING * (LAPS - 1); i++) {
    warm = i == RING * 3 ? stats() : warm;
    now += NANOSECONDS_A_STEP;
    for (size_t ring = 0; ring < PRODUCERS; ring++) {
      consume(&rings[ring], i);
    }
  }
  size_t live = PRODUCERS * RING * LARGEST / 2;
  size_t blocks = PRODUCERS * RING * (LAPS - 4);
  REQUIRE_AT_MOST(stats().peak_held, live + live / 8 + 10 * MIB); /* full caches */
  REQUIRE_AT_MOST(stats().arena_locks - warm.arena_locks, blocks / 3);
  REQUIRE_AT_MOST(stats().global_locks - warm.global_locks, blocks / 2000);
}

static void *churn(void *seed) {
  void *blocks[256] = {NULL};
  uint64_t random = (uintptr_t)seed;
  take_processor(random);
  for (int phase = 0; phase < 2; phase++) {
    /* The first phase lasts until the caches have earned their room. */
    for (int step = 0; step < (phase == 0 ? 12000000 : 300000); step++) {
      size_t i = random_below(&random, COUNT_OF(blocks));
      if (step % THREADS == 0) {
        now += NANOSECONDS_A_STEP * THREADS / 8;
      }
      croft_free(blocks[i]);
      blocks[i] = croft_malloc(random_size(&random, 3, step % 64 == 0 ? 18 : 12));
    }
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

ISOLATED_TEST(steady_churn_takes_no_process_wide_lock) {
  pthread_barrier_init(&barrier, NULL, 3);
  start_thread(churn, (void *)1);
  start_thread(churn, (void *)2);
  pthread_barrier_wait(&barrier);
  croft_stats warm = stats();
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  REQUIRE_AT_MOST(stats().global_locks - warm.global_locks, 20); /* a record may still be set */
  REQUIRE_AT_MOST(stats().arena_locks - warm.arena_locks, 600000 / 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_blocks_seldom_take_a_lock),
      cmocka_unit_test(nor_do_those_that_other_threads_free),
      cmocka_unit_test(medium_blocks_seldom_take_a_process_wide_lock),
      cmocka_unit_test(large_blocks_mostly_take_one_arenas_lock),
      cmocka_unit_test(a_thread_that_only_frees_hoards_nothing_and_locks_by_the_batch),
      cmocka_unit_test(steady_churn_takes_no_process_wide_lock),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
