/* What an allocator holds while the program is doing next to nothing. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/random.h"

#include <pthread.h>
#include <unistd.h>

static void allocate_a_little(void) {
  enum { BLOCKS = 64 };
  void *blocks[BLOCKS];
  for (size_t i = 0; i < BLOCKS; i++) {
    blocks[i] = block_filled((size_t)64 << i % 8);
  }
  for (size_t i = 0; i < BLOCKS; i++) {
    free(blocks[i]);
  }
}

uint64_t run_burst(void) {
  enum { TICK_MICROSECONDS = 10000 };
  size_t count = setting_count("blocks");
  void **blocks = scratch(count, sizeof *blocks);
  Random random = {1};
  for (size_t i = 0; i < count; i++) {
    blocks[i] = block_new(random_scale_free(&random, 16, 8192));
  }
  /* One survivor, allocated last: a heap that can shrink only from its end keeps everything. */
  void *survivor = block_new(100);
  uint64_t freed = 0;
  for (size_t i = 0; i < count; i++) {
    freed += block_drop(blocks[i]);
  }
  bool ticking = setting_is("afterwards", "ticking");
  double wait = setting_seconds("wait");
  for (uint64_t start = nanoseconds(); seconds_since(start) < wait; usleep(TICK_MICROSECONDS)) {
    if (ticking) {
      allocate_a_little();
    }
  }
  report_count("kept_bytes", resident().all);
  report_count("peak_live_bytes", freed);
  return freed + block_drop(survivor);
}

typedef struct IdleThreads {
  pthread_barrier_t asleep, awake;
  size_t resident_bytes; /* thread 0 writes it between the barriers */
} IdleThreads;

static uint64_t hold_and_sleep(size_t index, void *shared) {
  enum { BLOCKS = 10 };
  IdleThreads *idle = shared;
  void *held[BLOCKS];
  for (size_t i = 0; i < BLOCKS; i++) {
    free(block_filled((size_t)16 << i));
    held[i] = block_stamp(block_filled((size_t)8 << i), (size_t)8 << i);
  }
  pthread_barrier_wait(&idle->asleep);
  if (index == 0) {
    idle->resident_bytes = resident().all;
  }
  pthread_barrier_wait(&idle->awake);
  uint64_t sum = 0;
  for (size_t i = 0; i < BLOCKS; i++) {
    sum += block_drop(held[i]);
  }
  return sum;
}

uint64_t run_idle_threads(void) {
  unsigned threads = (unsigned)setting_count("threads");
  IdleThreads idle;
  pthread_barrier_init(&idle.asleep, NULL, threads);
  pthread_barrier_init(&idle.awake, NULL, threads);
  size_t before = resident().all;
  uint64_t sum = run_threads(threads, hold_and_sleep, &idle);
  size_t after = idle.resident_bytes;
  report_count("per_thread_bytes", after > before ? (after - before) / threads : 0);
  return sum;
}

uint64_t run_start_up(void) {
  void *block = block_new(100);
  report_count("resident_bytes", resident().all);
  return block_drop(block);
}
