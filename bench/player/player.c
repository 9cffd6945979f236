/* croft-player SCRIPT [CLASSIC]: makes a script's calls on its threads, and reports the figures.
 *
 * No thread directs the others. Whichever ends an epoch last stops the clock, loads the next epoch
 * and wakes its threads, so a stretch of one thread runs without a context switch. */

#include "os/lock.h"
#include "player/heap.h"
#include "workloads/child/child.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  STACK_SIZE = 256 << 10, /* ample for any malloc, and thousands of them fit anywhere */
  SPINS = 200,            /* about what a sleep and a wake-up would cost */
};

/* A binary semaphore that one thread posts and one other thread waits for. */
typedef uint32_t Semaphore;
enum { SEMAPHORE_DOWN, SEMAPHORE_AWAITED, SEMAPHORE_UP };

typedef struct PlayerThread {
  alignas(CACHE_LINE) Semaphore start;
  ScriptPart part; /* written before `start` is posted */
} PlayerThread;

/* Between epochs, all of this belongs to the thread that ended the last one. */
static struct {
  int file;
  ScriptHeader header;
  uint64_t epochs_begun;
  ScriptEpoch epoch;
  ScriptPart *parts;
  ScriptStep *steps;
  Semaphore *step_done;
  PlayerThread *workers;
  uint64_t epoch_started, nanoseconds;
  size_t peak_growth;
  alignas(CACHE_LINE) uint32_t unfinished; /* any thread, atomically: parts of this epoch */
} play;

static void semaphore_post(Semaphore *semaphore) {
  if (__atomic_exchange_n(semaphore, SEMAPHORE_UP, __ATOMIC_RELEASE) == SEMAPHORE_AWAITED) {
    futex_wake(semaphore, 1);
  }
}

static void semaphore_wait(Semaphore *semaphore) {
  for (int spin = 0; load_acquire(semaphore) != SEMAPHORE_UP; spin++) {
    if (spin < SPINS) {
      os_spin_pause();
    } else {
      __sync_bool_compare_and_swap(semaphore, SEMAPHORE_DOWN, SEMAPHORE_AWAITED);
      futex_wait(semaphore, SEMAPHORE_AWAITED, 0);
    }
  }
  store_relaxed(semaphore, SEMAPHORE_DOWN);
}

static void load(void *into, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = read(play.file, (char *)into + done, size - done);
    if (count <= 0) {
      errx(EXIT_FAILURE, "cannot read the script: %s", count < 0 ? strerror(errno) : "it is short");
    }
    done += (size_t)count;
  }
}

static _Noreturn void finish(void) {
  double live = (double)play.header.peak_live_bytes;
  double growth = (double)play.peak_growth;
  report_real("wall_s", (double)play.nanoseconds / 1e9);
  report_count("peak_live_bytes", play.header.peak_live_bytes);
  report_count("heap_growth_bytes", play.peak_growth);
  report_real("wastage_ratio", growth > live ? 1 - live / growth : 0);
  exit(EXIT_SUCCESS);
}

static void *run_thread(void *argument);

static void start_thread(PlayerThread *worker) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, run_thread, worker);
  if (error != 0) {
    errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
  }
  pthread_attr_destroy(&attributes);
}

static void begin_epoch(void) {
  if (play.epochs_begun++ == play.header.epoch_count) {
    finish();
  }
  load(&play.epoch, sizeof play.epoch);
  uint32_t part_count = play.epoch.part_count;
  load(play.parts, part_count * sizeof *play.parts);
  load(play.steps, play.epoch.step_count * sizeof *play.steps);
  store_relaxed(&play.unfinished, part_count);
  play.epoch_started = nanoseconds();
  /* Once the last part has been started, the epoch may end and another be loaded. */
  for (uint32_t i = 0; i < part_count; i++) {
    PlayerThread *worker = &play.workers[play.parts[i].worker];
    worker->part = play.parts[i];
    if (worker->part.starts_thread) {
      start_thread(worker);
    }
    semaphore_post(&worker->start);
  }
}

static void end_epoch(void) {
  play.nanoseconds += nanoseconds() - play.epoch_started;
  if (play.epoch.ends_with_measuring) {
    play.peak_growth = max_size(play.peak_growth, heap_growth());
  }
}

static void perform_part(ScriptPart part) {
  const ScriptStep *steps = play.steps;
  for (uint32_t i = part.first_step; i < part.first_step + part.step_count; i++) {
    if (unlikely(steps[i].awaited != 0)) {
      semaphore_wait(&play.step_done[steps[i].awaited - 1]);
    }
    heap_perform(&steps[i]);
    if (unlikely(steps[i].is_awaited)) {
      semaphore_post(&play.step_done[i]);
    }
  }
}

static void *run_thread(void *argument) {
  PlayerThread *worker = argument;
  ScriptPart part;
  do {
    semaphore_wait(&worker->start);
    part = worker->part;
    perform_part(part);
    if (__atomic_sub_fetch(&play.unfinished, 1, __ATOMIC_ACQ_REL) == 0) {
      end_epoch();
      begin_epoch();
    }
  } while (!part.ends_thread);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) {
    errx(2, "this program is for croft replay to run");
  }
  play.file = open(argv[1], O_RDONLY | O_CLOEXEC);
  if (play.file < 0) {
    errx(EXIT_FAILURE, "cannot open the script: %s", strerror(errno));
  }
  load(&play.header, sizeof play.header);
  heap_open(argv[2], play.header.slot_count);
  play.workers = scratch(play.header.worker_count, sizeof *play.workers);
  play.parts = scratch(play.header.worker_count, sizeof *play.parts);
  play.steps = scratch(EPOCH_MAX_STEPS, sizeof *play.steps);
  play.step_done = scratch(EPOCH_MAX_STEPS, sizeof *play.step_done);
  begin_epoch();
  run_thread(&play.workers[0]); /* its part never ends the thread: the process ends in finish */
  return EXIT_FAILURE;
}
