/* A long-running service that is mostly idle.
 *
 * It keeps a cache of a fixed size. In each phase, a burst of new threads opens sessions and
 * replaces part of the cache, with blocks of that phase's sizes. Then they exit, a pool of lasting
 * threads closes the sessions, and a quiet spell follows. Phases repeat in cycles, so that a late
 * part of the run can be held against an early one. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/sizes.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

typedef struct TrafficPattern {
  Sizes sizes;
  size_t threads;
  size_t percent; /* of the `bytes` setting, that its sessions hold */
  bool trickle;   /* a few requests still come in the quiet spell */
} TrafficPattern;

static const TrafficPattern phases[] = {
    {{16, 256, true}, 4, 50, true},         {{1 << 10, 16 << 10, true}, 16, 100, false},
    {{200, 600, false}, 2, 25, true},       {{32 << 10, 1 << 20, true}, 8, 75, true},
    {{16, 64 << 10, true}, 32, 100, false}, {{3 << 10, 5 << 10, false}, 3, 40, true},
};

enum {
  PHASE_COUNT = sizeof phases / sizeof phases[0],
  MOST_THREADS = 32,
  POOL_THREADS = 4,
  CYCLE_SECONDS = 60,
  QUARTERS = 4,
  TICKS = 100,       /* in a phase; memory is read at each */
  BUSY_TICKS = 20,   /* the sessions stay open for this many */
  CACHE_SHARE = 8,   /* of the `bytes` setting */
  REQUEST_BLOCKS = 4 /* temporary ones, for each block that is kept */
};

/* The start of a block in a list. The size is where block_drop expects it. */
typedef struct ListedBlock {
  size_t size;
  struct ListedBlock *next;
} ListedBlock;

/* Oldest first. Threads with the same index take turns at it. */
typedef struct CacheShard {
  ListedBlock *oldest, *newest;
  size_t bytes;
} CacheShard;

typedef struct Service {
  size_t bytes, number; /* the latter counts phases; the main thread writes it between them */
  ListedBlock *sessions[MOST_THREADS];
  CacheShard cache[MOST_THREADS];
  pthread_barrier_t start, end; /* of the pool's turn */
  bool over;
  uint64_t sums[POOL_THREADS];
} Service;

static const TrafficPattern *current_phase(const Service *service) {
  return &phases[service->number % PHASE_COUNT];
}

static ListedBlock *listed_new(size_t size, ListedBlock *next) {
  ListedBlock *block = block_new(size);
  block->next = next;
  return block;
}

static uint64_t serve_request(Sizes sizes, Random *random) {
  void *blocks[REQUEST_BLOCKS];
  for (size_t i = 0; i < REQUEST_BLOCKS; i++) {
    blocks[i] = block_new(i == 0 ? sizes_draw(sizes, random) : random_scale_free(random, 16, 1024));
  }
  uint64_t sum = 0;
  for (size_t i = 0; i < REQUEST_BLOCKS; i++) {
    sum += block_drop(blocks[i]);
  }
  return sum;
}

static uint64_t cache_insert(CacheShard *shard, size_t size, size_t capacity) {
  ListedBlock *block = listed_new(size, NULL);
  *(shard->oldest != NULL ? &shard->newest->next : &shard->oldest) = block;
  shard->newest = block;
  shard->bytes += size;
  uint64_t sum = 0;
  while (shard->bytes > capacity && shard->oldest != NULL) {
    ListedBlock *evicted = shard->oldest;
    shard->oldest = evicted->next;
    shard->bytes -= evicted->size;
    sum += block_drop(evicted);
  }
  return sum;
}

/* One block in 32 goes to the cache, where it outlives its neighbours by several phases. */
static uint64_t open_sessions(size_t index, void *shared) {
  enum { CACHED_ONE_IN = 32 };
  Service *service = shared;
  const TrafficPattern *phase = current_phase(service);
  Random random = {service->number << 32 | index};
  size_t goal = service->bytes * phase->percent / 100 / phase->threads;
  ListedBlock *sessions = NULL;
  uint64_t sum = 0;
  for (size_t held = 0; held < goal; held += sessions->size) {
    sessions = listed_new(sizes_draw(phase->sizes, &random), sessions);
    sum += serve_request(phase->sizes, &random);
    if (random_below(&random, CACHED_ONE_IN) == 0) {
      size_t shard = index + phase->threads * random_below(&random, MOST_THREADS / phase->threads);
      sum += cache_insert(&service->cache[shard], sizes_draw(phase->sizes, &random),
                          service->bytes / CACHE_SHARE / MOST_THREADS);
    }
  }
  service->sessions[index] = sessions;
  return sum;
}

typedef struct PoolThread {
  pthread_t id;
  Service *service;
  size_t index;
} PoolThread;

static void *close_sessions(void *argument) {
  const PoolThread *thread = argument;
  Service *service = thread->service;
  Random random = {thread->index};
  while (pthread_barrier_wait(&service->start), !service->over) {
    uint64_t sum = serve_request(current_phase(service)->sizes, &random);
    for (size_t i = thread->index; i < MOST_THREADS; i += POOL_THREADS) {
      for (ListedBlock *block; (block = service->sessions[i]) != NULL;) {
        service->sessions[i] = block->next;
        sum += block_drop(block);
      }
    }
    service->sums[thread->index] += sum;
    pthread_barrier_wait(&service->end);
  }
  return NULL;
}

/* As `ps` and a cgroup's limit see it. Reading it allocates nothing. */
static double resident_now(void) {
  char text[128] = "", *second;
  int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0 || read(file, text, sizeof text - 1) <= 0) {
    errx(EXIT_FAILURE, "cannot read /proc/self/statm: %s", strerror(errno));
  }
  close(file);
  strtoul(text, &second, 10);
  return (double)strtoul(second, NULL, 10) * getpagesize();
}

static void sleep_until(uint64_t time) {
  struct timespec until = {(time_t)(time / 1000000000), (long)(time % 1000000000)};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
  }
}

typedef struct RssTotals {
  double total, peak; /* the former adds up all readings */
} RssTotals;

static uint64_t run_phase(Service *service, uint64_t tick_ns, RssTotals *residency) {
  const TrafficPattern *phase = current_phase(service);
  uint64_t start = nanoseconds();
  uint64_t sum = run_threads(phase->threads, open_sessions, service);
  Random random = {service->number};
  for (size_t tick = 0; tick < TICKS; tick++) {
    if (tick == BUSY_TICKS) {
      pthread_barrier_wait(&service->start);
      pthread_barrier_wait(&service->end);
      start = nanoseconds() - tick * tick_ns; /* on a busy machine, the quiet spell is no shorter */
    }
    sum += phase->trickle || tick < BUSY_TICKS ? serve_request(phase->sizes, &random) : 0;
    sleep_until(start + (tick + 1) * tick_ns);
    double bytes = resident_now();
    residency->total += bytes;
    residency->peak = fmax(residency->peak, bytes);
  }
  return sum;
}

/* The first quarter is left out of the growth, since the cache fills in it. */
static void report_residency(const RssTotals *quarters, size_t readings) {
  double total = 0;
  for (size_t i = 0; i < QUARTERS; i++) {
    total += quarters[i].total;
  }
  report_count("mean_resident_bytes", (uint64_t)(total / (double)readings));
  report_real("mean_growth_ratio", quarters[QUARTERS - 1].total / quarters[1].total);
  report_real("peak_growth_ratio", quarters[QUARTERS - 1].peak / quarters[1].peak);
}

uint64_t run_service(void) {
  double seconds = setting_seconds("duration");
  size_t count =
      (size_t)fmax(1, round(seconds / CYCLE_SECONDS / QUARTERS)) * QUARTERS * PHASE_COUNT;
  uint64_t tick_ns = (uint64_t)(seconds * 1e9 / (double)(count * TICKS));
  Service service = {.bytes = setting_count("bytes")};
  pthread_barrier_init(&service.start, NULL, POOL_THREADS + 1);
  pthread_barrier_init(&service.end, NULL, POOL_THREADS + 1);
  PoolThread pool[POOL_THREADS];
  for (size_t i = 0; i < POOL_THREADS; i++) {
    pool[i] = (PoolThread){.service = &service, .index = i};
    int error = pthread_create(&pool[i].id, NULL, close_sessions, &pool[i]);
    if (error != 0) {
      errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
    }
  }
  RssTotals quarters[QUARTERS] = {0};
  uint64_t sum = 0;
  for (; service.number < count; service.number++) {
    sum += run_phase(&service, tick_ns, &quarters[service.number * QUARTERS / count]);
  }
  service.over = true;
  pthread_barrier_wait(&service.start);
  for (size_t i = 0; i < POOL_THREADS; i++) {
    pthread_join(pool[i].id, NULL);
    sum += service.sums[i];
  }
  report_residency(quarters, count * TICKS);
  return sum;
}
