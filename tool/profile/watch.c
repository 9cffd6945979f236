#include "profile/watch.h"

#include "process/pace.h"
#include "profile/remote_heap.h"
#include "profile/summary.h"
#include "profile/timeline.h"
#include "support/message.h"

#include <unistd.h>

#define DEFAULT_SECONDS 10.0

/* How old the samples may be that are left when a process ends early, and how long a new process
 * may go unnoticed. */
#define SAVE_SECONDS 0.5

/* Frees are still counted once sampling is off. This wait lets requests that were under way free
 * their blocks, which would otherwise look like growth. */
#define SETTLE_SECONDS 0.1

/* A process that has allocated nothing after this part of the time leaves the work to others. */
#define IDLE_PART 0.1

typedef struct LiveProfile {
  const WatchRequest *request;
  Profile *profile;
  ProcessTree *tree;
  GPtrArray *remotes;
  double start, middle, copied; /* the second is zero until it has come */
} LiveProfile;

static void add_remotes(LiveProfile *watch, TreeMember *member) {
  Process process = {.pid = member->target.pid};
  g_strlcpy(process.program, member->target.name, sizeof process.program);
  for (size_t i = 0; !member->is_gone && i < member->croft.allocators.count; i++) {
    RemoteHeap *remote = g_new(RemoteHeap, 1);
    *remote = (RemoteHeap){member, member->croft.allocators.addresses[i], watch->profile->start,
                           .heap = profile_add_heap(watch->profile, &process, HEAP_MALLOC)};
    remote->heap->log.pid = member->target.pid;
    remote->heap->process.executable = binary_of_program(member->target.pid);
    remote->heap->cut_depth = watch->request->depth;
    g_ptr_array_add(watch->remotes, remote);
    if (!remote_heap_begin(remote, watch->request->interval)) {
      process_tree_drop(watch->tree, member);
    }
  }
}

static void add_new_members(LiveProfile *watch) {
  FOR_EACH(TreeMember, member, watch->tree->members) {
    if (member->state == NULL) {
      member->state = watch;
      add_remotes(watch, member);
    }
  }
}

/* These two return whether any process is left. */
static bool beat(const LiveProfile *watch, uint64_t number) {
  bool any = false;
  FOR_EACH(RemoteHeap, remote, watch->remotes) {
    if (!remote->member->is_gone && !remote_heap_beat(remote, number)) {
      process_tree_drop(watch->tree, remote->member);
    }
    any |= !remote->member->is_gone;
  }
  return any;
}

static bool copy_logs(LiveProfile *watch) {
  g_autoptr(GPtrArray) heaps = g_ptr_array_new();
  FOR_EACH(RemoteHeap, remote, watch->remotes) {
    if (!remote->member->is_gone && remote_heap_copy(remote)) {
      g_ptr_array_add(heaps, remote->heap);
    } else {
      process_tree_drop(watch->tree, remote->member);
    }
  }
  if (heaps->len != 0) {
    watch->copied = pace_now();
    timeline_read_logs(watch->profile, heaps,
                       (TimelinePoint){.seconds = watch->copied - watch->start});
  }
  return heaps->len != 0;
}

static bool any_remote(const LiveProfile *watch, bool (*test)(const RemoteHeap *)) {
  FOR_EACH(const RemoteHeap, remote, watch->remotes) {
    if (test(remote)) {
      return true;
    }
  }
  return false;
}

static bool needs_request(const RemoteHeap *remote) {
  return !remote->reply.from_start;
}

static bool samples_always(const RemoteHeap *remote) {
  return remote->reply.from_start;
}

static bool has_log(const RemoteHeap *remote) {
  return remote->logs[AT_END] != NULL;
}

static bool has_allocated(const RemoteHeap *remote) {
  GBytes *first = remote->logs[AT_START], *latest = remote->logs[AT_END];
  return latest != NULL && (first == NULL || !g_bytes_equal(first, latest));
}

/* The pid file of a prefork server names its master, which only sleeps. */
static void follow_idle_master(LiveProfile *watch) {
  g_autofree char *others =
      any_remote(watch, has_allocated) ? NULL : process_tree_mention_others(watch->tree);
  if (others != NULL) {
    complain("%s allocates nothing, so its child processes are sampled too, as with --tree",
             watch->tree->root.label);
    watch->tree->has_descendants = true;
    process_tree_refresh(watch->tree);
    add_new_members(watch);
  }
}

typedef enum Ending { ENDING_DUE, ENDING_INTERRUPTED, ENDING_GONE } Ending;

/* Copying takes at most a tenth of the time, if that leaves the samples fresh enough. */
static Ending sample_until(LiveProfile *watch, double deadline) {
  for (double next_copy = 0, next_refresh = 0, now; (now = pace_now()) < deadline;) {
    if (now >= next_refresh) {
      process_tree_refresh(watch->tree);
      add_new_members(watch);
      next_refresh = now + SAVE_SECONDS;
    }
    if (now >= next_copy && copy_logs(watch)) {
      next_copy = now + MIN(10 * (pace_now() - now), SAVE_SECONDS);
    }
    if (!beat(watch, request_number())) {
      return ENDING_GONE;
    }
    if (!pace_sleep(MIN(BEAT_SECONDS, deadline - pace_now()))) {
      return ENDING_INTERRUPTED;
    }
  }
  return copy_logs(watch) ? ENDING_DUE : ENDING_GONE;
}

/* Returns when sampling stopped. */
static double sample(LiveProfile *watch, double seconds) {
  Ending ending = sample_until(watch, watch->start + seconds * IDLE_PART);
  if (ending == ENDING_DUE && seconds > 0) {
    follow_idle_master(watch);
    ending = sample_until(watch, watch->start + seconds / 2);
  }
  if (ending == ENDING_DUE) {
    watch->middle = watch->copied;
    FOR_EACH(RemoteHeap, remote, watch->remotes) {
      remote_heap_keep(remote, AT_MIDDLE);
    }
    ending = sample_until(watch, watch->start + seconds);
  }
  double stop = pace_now();
  if (beat(watch, 0) && any_remote(watch, needs_request)) {
    pace_sleep(SETTLE_SECONDS);
  }
  if (ending == ENDING_GONE || !copy_logs(watch)) {
    if (!any_remote(watch, has_log)) {
      request_fail(&watch->tree->root);
    }
    stop = MIN(stop, watch->copied);
    complain("%s ended meanwhile; these are its samples after %s", watch->tree->root.label,
             format_seconds(stop - watch->start).text);
  }
  size_t ended = 0;
  FOR_EACH(const RemoteHeap, remote, watch->remotes) {
    ended += remote->member->is_gone && has_log(remote);
  }
  if (ending != ENDING_GONE && ended != 0) {
    complain("%zu of the processes ended meanwhile, and count with their last samples", ended);
  }
  return stop;
}

static double choose_seconds(const LiveProfile *watch) {
  double seconds = watch->request->seconds;
  FOR_EACH(const RemoteHeap, remote, watch->remotes) {
    if (seconds == 0 && needs_request(remote)) {
      fail(EXIT_FAILURE,
           "%s was not started with CROFT_OPTIONS=profile, so sampling needs some time",
           remote->member->target.label);
    }
  }
  if (watch->request->interval != 0 && any_remote(watch, samples_always)) {
    complain("--interval has no effect: with CROFT_OPTIONS=profile the process keeps its own");
  }
  return seconds >= 0 ? seconds : any_remote(watch, needs_request) ? DEFAULT_SECONDS : 0;
}

static void print_summary(const LiveProfile *watch, const Growth *growth, double seconds) {
  const WatchRequest *request = watch->request;
  g_autofree char *label = process_tree_label(watch->tree);
  bool is_whole = !any_remote(watch, needs_request);
  if (request->measure != MEASURE_AT_END) {
    summary_print(stderr, watch->profile, request->measure, request->top);
  } else if (is_whole) {
    growth_print_heap(stderr, growth, label, request->top);
  }
  if (seconds > 0 && (request->measure == MEASURE_AT_END || is_whole)) {
    double late_seconds = watch->start + seconds - watch->middle;
    growth_print(stderr, growth, label, request->top, seconds,
                 watch->middle != 0 && late_seconds > seconds / 3 ? late_seconds : 0);
  }
}

static void print_caveats(const LiveProfile *watch) {
  FOR_EACH(const RemoteHeap, remote, watch->remotes) {
    const GPtrArray *sites = remote->heap->sites;
    if (remote->reply.failed) {
      fail(EXIT_FAILURE, "%s could not get memory for samples", remote->member->target.label);
    }
    if (sites->len == 1 && ((Site *)sites->pdata[0])->stack.depth == 0) {
      complain("no stack could be walked in %s; link a static program with -Wl,--eh-frame-hdr",
               remote->member->target.label);
    }
  }
  if (watch->profile->heaps->len == 0) {
    complain("nothing was sampled: the process allocated little or nothing through Croft");
  }
  summary_print_interval(watch->profile);
  if (any_remote(watch, needs_request)) {
    complain("older blocks, and their freeing, are seen only with CROFT_OPTIONS=profile");
  }
  g_autofree char *others = process_tree_mention_others(watch->tree);
  if (others != NULL) {
    complain("%s", others);
  }
}

void watch_profile(Profile *profile, const WatchRequest *request) {
  static LiveProfile watch;
  watch = (LiveProfile){request, profile, process_tree_open(request->pid, request->is_tree, true),
                        g_ptr_array_new(), .start = pace_now()};
  profile->start = request_number();
  pace_catch_interrupts();
  add_new_members(&watch);
  double seconds = choose_seconds(&watch);
  if (seconds > 0 && isatty(STDERR_FILENO)) {
    complain("sampling for %s; Ctrl-C ends it sooner", format_seconds(seconds).text);
  }
  double taken = sample(&watch, seconds) - watch.start;
  profile->duration = (uint64_t)(taken * 1e9);
  Growth *growth = growth_new(watch.tree->members->len > 1);
  FOR_EACH(RemoteHeap, remote, watch.remotes) {
    remote_heap_finish(remote, growth);
    profile->interval = MAX(profile->interval, has_log(remote) ? remote->reply.interval : 0);
  }
  if (seconds == 0) {
    g_array_set_size(profile->timeline, 0);
  }
  profile_finish(profile);
  print_summary(&watch, growth, seconds > 0 ? taken : 0);
  print_caveats(&watch);
}
