/* croft-player SCRIPT [CLASSIC]: makes a script's calls on its threads, and reports the figures.
 *
 * No thread directs the others. Whichever ends an act last stops the clock, loads the next act and
 * cues its threads, so a stretch of one thread runs without a context switch. */

#include "os/lock.h"
#include "support/message.h"
#include "trace/replay/heap.h"
#include "workloads/child/child.h"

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

/* A flag that one thread raises and one other thread waits for and lowers. */
typedef uint32_t Cue;
enum { CUE_LOWERED, CUE_AWAITED, CUE_RAISED };

typedef struct Worker {
  alignas(CACHE_LINE) Cue cue;
  Part part; /* written before the cue is raised */
} Worker;

/* Between acts, all of this belongs to the thread that ended the last one. */
static struct {
  int file;
  ScriptHeader header;
  uint64_t acts_begun;
  Act act;
  Part *parts;
  Step *steps;
  Cue *step_cues;
  Worker *workers;
  uint64_t act_started, nanoseconds;
  size_t peak_growth;
  alignas(CACHE_LINE) uint32_t unfinished; /* any thread, atomically: parts of this act */
} play;

static void cue_raise(Cue *cue) {
  if (__atomic_exchange_n(cue, CUE_RAISED, __ATOMIC_RELEASE) == CUE_AWAITED) {
    futex_wake(cue, 1);
  }
}

static void cue_await(Cue *cue) {
  for (int spin = 0; load_acquire(cue) != CUE_RAISED; spin++) {
    if (spin < SPINS) {
      os_spin_pause();
    } else {
      __sync_bool_compare_and_swap(cue, CUE_LOWERED, CUE_AWAITED);
      futex_wait(cue, CUE_AWAITED, 0);
    }
  }
  store_relaxed(cue, CUE_LOWERED);
}

static void load(void *into, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = read(play.file, (char *)into + done, size - done);
    if (count <= 0) {
      fail(EXIT_FAILURE, "cannot read the script: %s", count < 0 ? strerror(errno) : "it is short");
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

static void start_thread(Worker *worker) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, run_thread, worker);
  if (error != 0) {
    fail(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
  }
  pthread_attr_destroy(&attributes);
}

static void begin_act(void) {
  if (play.acts_begun++ == play.header.act_count) {
    finish();
  }
  load(&play.act, sizeof play.act);
  uint32_t part_count = play.act.part_count;
  load(play.parts, part_count * sizeof *play.parts);
  load(play.steps, play.act.step_count * sizeof *play.steps);
  store_relaxed(&play.unfinished, part_count);
  play.act_started = nanoseconds();
  /* Once the last part is cued, the act may end and another be loaded. */
  for (uint32_t i = 0; i < part_count; i++) {
    Worker *worker = &play.workers[play.parts[i].worker];
    worker->part = play.parts[i];
    if (worker->part.starts_thread) {
      start_thread(worker);
    }
    cue_raise(&worker->cue);
  }
}

static void end_act(void) {
  play.nanoseconds += nanoseconds() - play.act_started;
  if (play.act.ends_with_measuring) {
    play.peak_growth = max_size(play.peak_growth, heap_growth());
  }
}

static void perform_part(Part part) {
  const Step *steps = play.steps;
  for (uint32_t i = part.first_step; i < part.first_step + part.step_count; i++) {
    if (unlikely(steps[i].awaited != 0)) {
      cue_await(&play.step_cues[steps[i].awaited - 1]);
    }
    heap_perform(&steps[i]);
    if (unlikely(steps[i].is_awaited)) {
      cue_raise(&play.step_cues[i]);
    }
  }
}

static void *run_thread(void *argument) {
  Worker *worker = argument;
  Part part;
  do {
    cue_await(&worker->cue);
    part = worker->part;
    perform_part(part);
    if (__atomic_sub_fetch(&play.unfinished, 1, __ATOMIC_ACQ_REL) == 0) {
      end_act();
      begin_act();
    }
  } while (!part.ends_thread);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) {
    fail(EXIT_USAGE, "this program is for croft replay to run");
  }
  play.file = open(argv[1], O_RDONLY | O_CLOEXEC);
  if (play.file < 0) {
    fail(EXIT_FAILURE, "cannot open the script: %s", strerror(errno));
  }
  load(&play.header, sizeof play.header);
  heap_open(argv[2], play.header.slot_count);
  play.workers = scratch(play.header.worker_count, sizeof *play.workers);
  play.parts = scratch(play.header.worker_count, sizeof *play.parts);
  play.steps = scratch(ACT_MAX_STEPS, sizeof *play.steps);
  play.step_cues = scratch(ACT_MAX_STEPS, sizeof *play.step_cues);
  begin_act();
  run_thread(&play.workers[0]); /* its part never ends the thread: the process ends in finish */
  return EXIT_FAILURE;
}
