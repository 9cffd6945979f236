#include "profile/launch.h"

#include "preload/profile/request.h"
#include "process/pace.h"
#include "process/tracee.h"
#include "profile/holders.h"
#include "profile/timeline.h"
#include "support/environment.h"
#include "symbols/program.h"

#include <errno.h>
#include <sys/mman.h>

/* The timeline takes at most this part of a processor's time. */
#define TIMELINE_LOAD 0.02

typedef struct ProfileRun {
  Profile *profile;
  BlindSpots *blind_spots;
  double start, last_end; /* the second since the first: when a heap last left the timeline */
  GPtrArray *mapped;      /* the heaps whose logs are still mapped */
  GHashTable *replaced;   /* those of them whose processes have called exec, which may fail */
  ProcessProfile *best;   /* of the others, the one with the highest peak, whose log is kept */
  GPtrArray *running;     /* the heaps that are on the timeline */
} ProfileRun;

static double add_point(ProfileRun *run) {
  return timeline_read_logs(run->profile, run->running,
                            (TimelinePoint){.seconds = pace_now() - run->start});
}

/* What a process leaves behind is no longer live. */
static void take_off_timeline(ProfileRun *run, ProcessProfile *heap) {
  if (g_ptr_array_find(run->running, heap, NULL)) {
    add_point(run);
    run->last_end = pace_now() - run->start;
    g_ptr_array_remove_fast(run->running, heap);
  }
}

static void unmap_log(ProcessProfile *heap) {
  munmap((void *)heap->log.log, heap->log.capacity);
  heap->log.log = NULL;
}

/* A build starts more processes than there may be mappings. */
static void retire(ProfileRun *run, ProcessProfile *heap) {
  take_off_timeline(run, heap);
  profile_read_log(heap);
  g_ptr_array_remove_fast(run->mapped, heap);
  if (run->best == NULL || heap->head.peak_bytes > run->best->head.peak_bytes) {
    ProcessProfile *lower = run->best;
    run->best = heap;
    heap = lower;
  }
  if (heap != NULL) {
    unmap_log(heap);
  }
}

static void add_shared_log(ProfileRun *run, const Message *message, ProfiledHeap kind) {
  struct stat file;
  void *log = fstat(message->descriptor, &file) != 0
                  ? MAP_FAILED
                  : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, message->descriptor, 0);
  if (log == MAP_FAILED) {
    blind_spots_add(run->blind_spots, "cannot read the profile of %s: %s", message->sender.program,
                    strerror(errno));
    return;
  }
  ProcessProfile *heap = profile_add_heap(run->profile, &message->sender, kind);
  heap->process.executable = binary_of_program(message->sender.pid);
  heap->log = (StackLogReader){log, (size_t)file.st_size, .pid = message->sender.pid};
  g_ptr_array_add(run->mapped, heap);
  g_ptr_array_add(run->running, heap);
}

static void find_holders(ProfileRun *run, ProcessProfile *heap, const Message *message) {
  int error = holders_find(heap, message);
  if (error != 0 && error != ESRCH) {
    blind_spots_add(run->blind_spots, "cannot find what holds the objects of %s: %s",
                    heap->process.program, tracee_explain(error));
  }
}

static void retire_ended(ProfileRun *run) {
  for (size_t i = run->mapped->len; i-- > 0;) {
    ProcessProfile *heap = run->mapped->pdata[i];
    if (kill(heap->process.pid, 0) != 0 && errno == ESRCH) {
      retire(run, heap);
    }
  }
}

/* Stacks are named while their process waits, before its files can go or change. */
static void hear(ProfileRun *run, ProcessProfile *heap, const Message *message) {
  const Execution *execution = message->bytes;
  if (message->topic == TOPIC_EXITING) {
    take_off_timeline(run, heap);
  } else if (message->topic == TOPIC_EXECUTING && message->length == sizeof *execution &&
             execution->replaces_sender) {
    g_hash_table_add(run->replaced, heap);
  }
  if (message->topic != TOPIC_OPENED) {
    profile_catch_up(heap);
  }
  if (message->topic == TOPIC_LOADED && g_hash_table_remove(run->replaced, heap)) {
    retire(run, heap);
  } else if (message->topic == TOPIC_CENSUS && heap->heap == HEAP_COLLECTED) {
    find_holders(run, heap, message);
  }
}

static void on_message(void *context, const Message *message) {
  ProfileRun *run = context;
  for (size_t i = run->mapped->len; i-- > 0;) {
    ProcessProfile *heap = run->mapped->pdata[i];
    if (heap->process.pid == message->sender.pid) {
      hear(run, heap, message);
    }
  }
  const ProfiledHeap *kind = message->bytes;
  if (message->topic == TOPIC_PROFILE && message->length == sizeof *kind &&
      *kind < PROFILED_HEAP_COUNT) {
    retire_ended(run);
    add_shared_log(run, message, *kind);
  }
}

static double on_time(void *context) {
  retire_ended(context);
  double before = pace_now(), period = add_point(context);
  return MAX(period, MIN((pace_now() - before) / TIMELINE_LOAD, 1));
}

static void end_timeline(ProfileRun *run) {
  while (run->mapped->len != 0) {
    retire(run, run->mapped->pdata[0]);
  }
  timeline_cut(run->profile, run->last_end);
  if (run->best != NULL && run->best->head.peak_count != 0) {
    double seconds = (double)run->best->head.peak_time / 1e9 - run->start;
    timeline_add_peak(run->profile, run->best,
                      CLAMP(seconds, 0, (double)run->profile->duration / 1e9));
  }
}

int profile_launch(Profile *profile, HeapCounts *counts, Session *session, char **argv) {
  g_autofree char *path = must_find_program(argv[0]);
  g_auto(GStrv) environment = g_get_environ();
  /* A minor collection would leave old garbage marked, to be counted as live. */
  environment_add_croft_option(&environment, "gc_tracking=off");
  profile->interval = session->parameter & PROFILE_INTERVAL_MASK;
  profile->start = (uint64_t)g_get_real_time() * 1000;
  static ProfileRun run;
  run = (ProfileRun){profile,
                     &session->blind_spots,
                     pace_now(),
                     .mapped = g_ptr_array_new(),
                     .replaced = g_hash_table_new(NULL, NULL),
                     .running = g_ptr_array_new()};
  timeline_add_point(profile, (TimelinePoint){0});
  session->library = "croft/libcroft-profile.so";
  session->context = &run;
  session->on_message = on_message;
  session->on_time = on_time;
  session->blind_spots.sees_collector = true;
  int status = session_run(session, path, argv, &environment);
  profile->duration = (uint64_t)((pace_now() - run.start) * 1e9);
  end_timeline(&run);
  FOR_EACH(const ProcessProfile, heap, profile->heaps) {
    counts->highest_peak = MAX(counts->highest_peak, heap->head.peak_bytes);
    counts->calls += heap->head.gauged;
  }
  profile_finish(profile);
  return status;
}
