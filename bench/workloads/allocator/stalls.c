/* Times every call on its own, while threads replace each other's blocks and clear out stretches.
 * No more threads work at once than there are processors, or the times would be the scheduler's. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/sizes.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <time.h>

enum {
  /* A histogram of nanoseconds, with this many buckets to each doubling, up to 2^40. */
  BUCKETS_A_DOUBLING = 16,
  CALL_BUCKETS = 40 * BUCKETS_A_DOUBLING,
  CLEARINGS = 8, /* how often each thread frees its whole stretch of the table */
};

/* One thread's. */
typedef struct CallTimes {
  uint64_t counts[CALL_BUCKETS];
  uint64_t longest, longest_busy;
  uint64_t start, busy_start; /* of the call under way */
} CallTimes;

typedef struct StallRun {
  size_t threads, steps, stretch;
  Sizes sizes;
  void **slots;
  CallTimes *times;
  pthread_barrier_t all_alive;
  sem_t processors;
} StallRun;

static uint64_t busy_nanoseconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static size_t bucket_of(uint64_t length) {
  size_t shift = 0;
  while (length >> shift >= 2 * BUCKETS_A_DOUBLING) {
    shift++;
  }
  size_t bucket = shift * BUCKETS_A_DOUBLING + (length >> shift);
  return bucket < CALL_BUCKETS ? bucket : CALL_BUCKETS - 1;
}

static uint64_t bucket_start(size_t bucket) {
  size_t shift = bucket < BUCKETS_A_DOUBLING ? 0 : bucket / BUCKETS_A_DOUBLING - 1;
  return (uint64_t)(bucket - shift * BUCKETS_A_DOUBLING) << shift;
}

static void call_begin(CallTimes *times) {
  times->busy_start = busy_nanoseconds();
  times->start = nanoseconds();
}

/* Processor time is read again only if it could be a record, since that takes a system call. */
static void call_end(CallTimes *times) {
  uint64_t length = nanoseconds() - times->start;
  if (length > times->longest_busy) {
    uint64_t busy = busy_nanoseconds() - times->busy_start;
    busy = busy < length ? busy : length;
    times->longest_busy = busy > times->longest_busy ? busy : times->longest_busy;
  }
  times->longest = length > times->longest ? length : times->longest;
  times->counts[bucket_of(length)]++;
}

static uint64_t replace(void **slot, void *block, CallTimes *times) {
  size_t *old = __atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL);
  if (old == NULL) {
    return 0;
  }
  size_t size = *old;
  call_begin(times);
  free(old);
  call_end(times);
  return size;
}

static uint64_t clear_stretch(StallRun *run, size_t index) {
  uint64_t sum = 0;
  for (size_t i = 0; i < run->stretch; i++) {
    sum += replace(&run->slots[index * run->stretch + i], NULL, &run->times[index]);
  }
  return sum;
}

static uint64_t run_calls(size_t index, void *shared) {
  StallRun *run = shared;
  CallTimes *times = &run->times[index];
  Random random = random_from_seed(index);
  uint64_t sum = 0;
  pthread_barrier_wait(&run->all_alive);
  sem_wait(&run->processors);
  for (size_t step = 1; step <= run->steps; step++) {
    size_t size = sizes_draw(run->sizes, &random);
    call_begin(times);
    void *block = malloc(size);
    call_end(times);
    void **slot = &run->slots[random_below(&random, run->threads * run->stretch)];
    sum += replace(slot, block_stamp(block, size), times);
    sum += step % (run->steps / CLEARINGS + 1) == 0 ? clear_stretch(run, index) : 0;
  }
  sem_post(&run->processors);
  pthread_barrier_wait(&run->all_alive);
  sem_wait(&run->processors);
  sum += clear_stretch(run, index);
  sem_post(&run->processors);
  pthread_barrier_wait(&run->all_alive);
  return sum;
}

static void report_times(const CallTimes *times, size_t threads) {
  CallTimes all = {0};
  uint64_t calls = 0;
  for (const CallTimes *each = times; each < times + threads; each++) {
    all.longest = each->longest > all.longest ? each->longest : all.longest;
    all.longest_busy =
        each->longest_busy > all.longest_busy ? each->longest_busy : all.longest_busy;
    for (size_t i = 0; i < CALL_BUCKETS; i++) {
      all.counts[i] += each->counts[i];
      calls += each->counts[i];
    }
  }
  size_t bucket = CALL_BUCKETS - 1;
  for (uint64_t slower = all.counts[bucket]; slower <= calls / 10000;) {
    slower += all.counts[--bucket];
  }
  report_real("call_p9999_s", (double)bucket_start(bucket) / 1e9);
  report_real("longest_call_s", (double)all.longest / 1e9);
  report_real("longest_call_cpu_s", (double)all.longest_busy / 1e9);
}

uint64_t run_stalls(void) {
  StallRun run = {.threads = setting_count("threads"),
                  .steps = setting_count("steps"),
                  .sizes = sizes_from_settings()};
  run.stretch = (setting_count("slots") + run.threads - 1) / run.threads;
  run.slots = scratch(run.threads * run.stretch, sizeof *run.slots);
  run.times = scratch(run.threads, sizeof *run.times);
  pthread_barrier_init(&run.all_alive, NULL, (unsigned)run.threads);
  cpu_set_t allowed;
  bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  sem_init(&run.processors, 0, is_known ? (unsigned)CPU_COUNT(&allowed) : CPU_SETSIZE);
  uint64_t sum = run_threads(run.threads, run_calls, &run);
  report_times(run.times, run.threads);
  return sum;
}
