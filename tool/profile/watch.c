#include "profile/watch.h"

#include "process/pace.h"
#include "profile/growth.h"
#include "profile/snapshot.h"
#include "support/format.h"
#include "support/message.h"
#include "symbols/notes.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_SECONDS 10.0

/* How old the samples may be that are left when a process ends early. */
#define SAVE_SECONDS 0.5

/* Frees are still counted once sampling is off. This wait lets requests that were under way free
 * their blocks, which would otherwise look like growth. */
#define SETTLE_SECONDS 0.1

/* How many frames of a stack may be the allocator's own. */
enum { ALLOCATOR_FRAMES_MAX = 4 };

typedef struct LiveProfile {
  Target target;
  Copies allocators;
  uint64_t session;
  size_t depth;
  bool from_start; /* the process samples all the time, and needs no request */
  Snapshot start[COPIES_MAX], middle[COPIES_MAX], end[COPIES_MAX];
} LiveProfile;

static bool take(const LiveProfile *watch, Snapshot *snapshots) {
  bool alive = true;
  for (size_t i = 0; alive && i < watch->allocators.count; i++) {
    alive = snapshot_take(&watch->target, watch->allocators.addresses[i], watch->session,
                          &snapshots[i]);
  }
  return alive;
}

static bool begin_session(const LiveProfile *watch, const WatchRequest *request) {
  bool alive = true;
  for (size_t i = 0; alive && !watch->from_start && i < watch->allocators.count; i++) {
    uintptr_t allocator = watch->allocators.addresses[i];
    alive = REQUEST_SET(&watch->target, allocator, interval, request->interval) &&
            REQUEST_SET(&watch->target, allocator, depth, request->depth + ALLOCATOR_FRAMES_MAX) &&
            REQUEST_SET(&watch->target, allocator, session, watch->session);
  }
  return alive;
}

/* The newest command takes over, so that one which was killed holds nobody up. */
static bool beat(const LiveProfile *watch, uint64_t number) {
  for (size_t i = 0; !watch->from_start && i < watch->allocators.count; i++) {
    uintptr_t allocator = watch->allocators.addresses[i];
    PublishedAllocator published;
    if (!request_read(&watch->target, allocator, &published)) {
      return false;
    }
    if (published.request.session != watch->session) {
      fail(EXIT_FAILURE, "another 'croft profile' has taken over %s", watch->target.label);
    }
    if (!REQUEST_SET(&watch->target, allocator, sampling_beat, number)) {
      return false;
    }
  }
  return true;
}

typedef enum Ending { ENDING_DUE, ENDING_INTERRUPTED, ENDING_GONE } Ending;

static Ending sample_until(LiveProfile *watch, double deadline) {
  while (pace_now() < deadline) {
    if (!beat(watch, request_number()) ||
        (pace_now() - watch->end[0].time >= SAVE_SECONDS && !take(watch, watch->end))) {
      return ENDING_GONE;
    }
    if (!pace_sleep(fmin(BEAT_SECONDS, deadline - pace_now()))) {
      return ENDING_INTERRUPTED;
    }
  }
  return ENDING_DUE;
}

/* Returns when sampling stopped. */
static double sample(LiveProfile *watch, double seconds) {
  double start = watch->start[0].time;
  Ending ending = sample_until(watch, start + seconds / 2);
  if (ending == ENDING_DUE) {
    ending = take(watch, watch->middle) ? sample_until(watch, start + seconds) : ENDING_GONE;
  }
  double stop = pace_now();
  if (beat(watch, 0) && !watch->from_start) {
    pace_sleep(SETTLE_SECONDS);
  }
  if (ending == ENDING_GONE || !take(watch, watch->end)) {
    if (watch->end[0].log == NULL) {
      request_fail(&watch->target);
    }
    stop = fmin(stop, watch->end[0].time);
    complain("%s ended meanwhile; these are its samples after %s", watch->target.label,
             format_seconds(stop - start).text);
  }
  return stop;
}

/* The functions of Croft's that can lie between a program and the sampler, where Croft is linked
 * into the program. */
static bool is_in_allocator(const Location *location) {
  static const char *const patterns[] = {
      "alloc_request",  "alloc_slowly", "alloc_realloc", "alloc_resize",  "croft_*alloc",
      "[mcv]alloc",     "pvalloc",      "realloc",       "aligned_alloc", "memalign",
      "posix_memalign", "[mr]allocx",   "operator new*"};
  const char *function = location->frames[location->frame_count - 1].function;
  bool found = location->binary != NULL && fnmatch("libcroft*", location->binary->name, 0) == 0;
  for (size_t i = 0; !found && function != NULL && i < COUNT_OF(patterns); i++) {
    found = fnmatch(patterns[i], function, 0) == 0;
  }
  return found;
}

static void cut_allocator_frames(ProcessProfile *process, size_t depth) {
  for (size_t i = 0; i < process->site_count; i++) {
    Stack *stack = &process->sites[i].stack;
    size_t cut = 0;
    while (cut < stack->depth && is_in_allocator(stack->locations[cut])) {
      cut++;
    }
    stack->depth = min_size(stack->depth - cut, depth);
    memmove(stack->locations, stack->locations + cut, stack->depth * sizeof *stack->locations);
  }
}

static void make_profile(Profile *profile, const LiveProfile *watch, const Snapshot *snapshots) {
  for (size_t i = 0; i < watch->allocators.count; i++) {
    snapshot_add_to(profile, &watch->target, &snapshots[i]);
    profile->interval = max_size(profile->interval, snapshots[i].reply.interval);
  }
  profile_catch_up(profile);
  for (size_t i = 0; i < profile->process_count; i++) {
    cut_allocator_frames(&profile->processes[i], watch->depth);
  }
  profile_finish(profile);
}

static void print_growth(const LiveProfile *watch, const Profile *end, double stop, size_t top) {
  Profile start = {0}, middle = {0};
  make_profile(&start, watch, watch->start);
  make_profile(&middle, watch, watch->middle);
  double seconds = stop - watch->start[0].time, late_seconds = stop - watch->middle[0].time;
  bool has_second_half = watch->middle[0].time != 0 && late_seconds > seconds / 3;
  Growth growth = {&start, &middle, end, seconds, has_second_half ? late_seconds : 0};
  growth_print(stderr, &growth, watch->target.label, top);
}

static bool lacks_stacks(const ProcessProfile *process) {
  return process->site_count == 1 && process->sites[0].stack.depth == 0;
}

static void print_caveats(const LiveProfile *watch, const Profile *profile) {
  if (watch->end[0].reply.failed) {
    fail(EXIT_FAILURE, "%s could not get memory for samples", watch->target.label);
  }
  if (profile->process_count == 0) {
    complain("nothing was sampled: the process allocated little or nothing through Croft");
  } else if (profile->interval > 1) {
    complain("these are estimates, from a sample for every %s allocated",
             format_bytes((double)profile->interval).text);
  }
  if (profile->process_count != 0 && lacks_stacks(&profile->processes[0])) {
    complain("no stack could be walked; link a static program with -Wl,--eh-frame-hdr");
  }
  if (!watch->from_start) {
    complain("older blocks, and their freeing, are seen only with CROFT_OPTIONS=profile");
  }
}

void watch_profile(Profile *profile, const WatchRequest *request) {
  static LiveProfile watch;
  watch.depth = request->depth;
  watch.target = target_open(request->pid);
  watch.allocators = notes_find_allocators(&watch.target);
  *profile = (Profile){.start = watch.session = request_number()};
  if (!take(&watch, watch.start)) {
    request_fail(&watch.target);
  }
  watch.from_start = watch.start[0].reply.from_start != 0;
  double seconds = request->seconds;
  if (seconds < 0) {
    seconds = watch.from_start ? 0 : DEFAULT_SECONDS;
  }
  if (seconds == 0 && !watch.from_start) {
    fail(EXIT_FAILURE, "%s was not started with CROFT_OPTIONS=profile, so sampling needs some time",
         watch.target.label);
  }
  if (watch.from_start && request->interval != 0) {
    complain("--interval has no effect: with CROFT_OPTIONS=profile the process keeps its own");
  }
  if (seconds > 0 && isatty(STDERR_FILENO)) {
    complain("sampling for %s; Ctrl-C ends it sooner", format_seconds(seconds).text);
  }
  pace_catch_interrupts();
  if (!begin_session(&watch, request)) {
    request_fail(&watch.target);
  }
  double stop = sample(&watch, seconds);
  profile->duration = (uint64_t)((stop - watch.start[0].time) * 1e9);
  make_profile(profile, &watch, watch.end);
  if (watch.from_start) {
    growth_print_heap(stderr, profile, watch.target.label, request->top);
  }
  if (seconds > 0) {
    print_growth(&watch, profile, stop, request->top);
  }
  print_caveats(&watch, profile);
}
