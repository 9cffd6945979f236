#include "profile/watch.h"

#include "process/pace.h"
#include "profile/growth.h"
#include "profile/summary.h"
#include "profile/timeline.h"
#include "support/message.h"
#include "symbols/process_tree.h"

#include <math.h>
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

/* How many frames of a stack may be the allocator's own. */
enum { ALLOCATOR_FRAMES_MAX = 4 };

typedef struct LiveProfile {
  const WatchRequest *request;
  Profile *profile; /* whose start numbers the session of samples */
  ProcessTree *tree;
  GPtrArray *remotes;
  double start, middle, copied; /* the second is zero until it has come */
} LiveProfile;

/* False if the process has gone; then the copy is as it was. */
static bool copy_log(const LiveProfile *watch, RemoteHeap *remote) {
  const TreeMember *member = remote->member;
  PublishedAllocator published;
  if (!request_read(&member->target, remote->allocator, &published)) {
    return false;
  }
  const RemoteReply *reply = (remote->reply = published.reply, &remote->reply);
  if (remote->allocator == member->croft.allocators.addresses[0]) {
    remote->is_senseless = reading_take(&member->target, &member->croft, false, &remote->latest) ==
                               READING_SENSELESS &&
                           remote->first.time == 0;
    remote->first = remote->first.time != 0 ? remote->first : remote->latest;
  }
  if (reply->log == 0 || (!reply->from_start && reply->session != watch->profile->start)) {
    return true;
  }
  GBytes *log = stack_log_copy(&member->target, reply->log);
  if (log != NULL) {
    size_t known = remote->heap->log.capacity;
    g_bytes_unref(remote->logs[AT_END]);
    remote->heap->log.log =
        g_bytes_get_data(remote->logs[AT_END] = log, &remote->heap->log.capacity);
    /* Naming could outlast the lease, so it is left to the end, but the files must be opened now.
     */
    if (remote->heap->log.capacity != known) {
      g_ptr_array_unref(code_files_note(member->target.pid, UINTPTR_MAX));
    }
  } else if (request_read(&member->target, remote->allocator, &published)) {
    fail(EXIT_FAILURE, "the samples in %s are damaged", member->target.label);
  }
  return log != NULL;
}

/* The latest copy is also that of this moment. */
static void keep_log(RemoteHeap *remote, Moment moment) {
  g_bytes_unref(remote->logs[moment]);
  remote->logs[moment] = remote->logs[AT_END] == NULL ? NULL : g_bytes_ref(remote->logs[AT_END]);
}

/* A child that is forked during the session starts with its parent's samples, which are no growth.
 */
static bool begin(LiveProfile *watch, TreeMember *member, uintptr_t allocator) {
  const Target *target = &member->target;
  Process process = {.pid = target->pid, .executable = binary_of_program(target->pid)};
  g_strlcpy(process.program, target->name, sizeof process.program);
  RemoteHeap *remote = g_new(RemoteHeap, 1);
  *remote = (RemoteHeap){member, allocator,
                         .heap = profile_add_heap(watch->profile, &process, HEAP_MALLOC),
                         .latest.pages_due = INFINITY};
  remote->heap->log.pid = target->pid;
  remote->heap->cut_depth = watch->request->depth;
  g_ptr_array_add(watch->remotes, remote);
  bool lives = copy_log(watch, remote);
  keep_log(remote, AT_START);
  keep_log(remote, AT_MIDDLE);
  return lives &&
         (remote->reply.from_start ||
          (REQUEST_SET(target, allocator, interval, watch->request->interval) &&
           REQUEST_SET(target, allocator, depth, watch->request->depth + ALLOCATOR_FRAMES_MAX) &&
           REQUEST_SET(target, allocator, session, watch->profile->start)));
}

static void add_new_members(LiveProfile *watch) {
  process_tree_refresh(watch->tree);
  FOR_EACH(TreeMember, member, watch->tree->members) {
    for (size_t i = 0; member->state == NULL && i < member->croft.allocators.count; i++) {
      if (!begin(watch, member, member->croft.allocators.addresses[i])) {
        process_tree_drop(watch->tree, member);
      }
    }
    member->state = watch;
  }
}

/* Keeps the sampling going, or with zero stops it. The newest command takes over, so that one which
 * was killed holds nobody up. Like the next function, this returns whether any process is left. */
static bool beat(const LiveProfile *watch, uint64_t number) {
  bool any = false;
  FOR_EACH(RemoteHeap, remote, watch->remotes) {
    const Target *target = &remote->member->target;
    PublishedAllocator published;
    if (!request_read(target, remote->allocator, &published)) {
      process_tree_drop(watch->tree, remote->member);
    } else if (!remote->reply.from_start && published.request.session != watch->profile->start) {
      fail(EXIT_FAILURE, "another 'croft profile' has taken over %s", target->label);
    } else if (!remote->reply.from_start) {
      REQUEST_SET(target, remote->allocator, sampling_beat, number);
    }
    any |= !remote->member->is_gone;
  }
  return any;
}

static bool copy_logs(LiveProfile *watch) {
  g_autoptr(GPtrArray) heaps = g_ptr_array_new();
  TimelinePoint point = {.seconds = pace_now() - watch->start};
  FOR_EACH(RemoteHeap, remote, watch->remotes) {
    if (copy_log(watch, remote)) {
      g_ptr_array_add(heaps, remote->heap);
    } else {
      process_tree_drop(watch->tree, remote->member);
    }
  }
  if (heaps->len != 0) {
    watch->copied = watch->start + point.seconds;
    timeline_read_logs(watch->profile, heaps, point);
  }
  return heaps->len != 0;
}

/* Whether a condition on `each`, a RemoteHeap, holds for any. */
#define ANY_REMOTE(watch, condition)                                                               \
  ({                                                                                               \
    bool holds = false;                                                                            \
    FOR_EACH(const RemoteHeap, each, (watch)->remotes) {                                           \
      holds |= (condition);                                                                        \
    }                                                                                              \
    holds;                                                                                         \
  })

static bool has_allocated(const RemoteHeap *remote) {
  GBytes *first = remote->logs[AT_START], *latest = remote->logs[AT_END];
  return latest != NULL && (first == NULL || !g_bytes_equal(first, latest));
}

/* The pid file of a prefork server names its master, which only sleeps. */
static void follow_idle_master(LiveProfile *watch) {
  g_autofree char *others =
      ANY_REMOTE(watch, has_allocated(each)) ? NULL : process_tree_mention_others(watch->tree);
  if (others != NULL) {
    complain("%s allocates nothing, so its child processes are sampled too, as with --tree",
             watch->tree->root.label);
    watch->tree->has_descendants = true;
    add_new_members(watch);
  }
}

typedef enum Ending { ENDING_DUE, ENDING_INTERRUPTED, ENDING_GONE } Ending;

/* Copying takes at most a tenth of the time, if that leaves the samples fresh enough. */
static Ending sample_until(LiveProfile *watch, double deadline) {
  for (double next_copy = 0, next_refresh = 0, now; (now = pace_now()) < deadline;) {
    if (now >= next_refresh) {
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
      keep_log(remote, AT_MIDDLE);
    }
    ending = sample_until(watch, watch->start + seconds);
  }
  double stop = pace_now();
  if (beat(watch, 0) && ANY_REMOTE(watch, !each->reply.from_start)) {
    pace_sleep(SETTLE_SECONDS);
  }
  if (ending == ENDING_GONE || !copy_logs(watch)) {
    if (!ANY_REMOTE(watch, each->logs[AT_END] != NULL)) {
      request_fail(&watch->tree->root);
    }
    stop = MIN(stop, watch->copied);
    complain("%s ended meanwhile; these are its samples after %s", watch->tree->root.label,
             format_seconds(stop - watch->start).text);
  }
  size_t ended = 0;
  FOR_EACH(const RemoteHeap, remote, watch->remotes) {
    ended += remote->member->is_gone && remote->logs[AT_END] != NULL;
  }
  if (ending != ENDING_GONE && ended != 0) {
    complain("%zu of the processes ended meanwhile, and count with their last samples", ended);
  }
  return stop;
}

static double choose_seconds(const LiveProfile *watch) {
  double seconds = watch->request->seconds;
  FOR_EACH(const RemoteHeap, remote, watch->remotes) {
    if (seconds == 0 && !remote->reply.from_start) {
      fail(EXIT_FAILURE,
           "%s was not started with CROFT_OPTIONS=profile, so sampling needs some time",
           remote->member->target.label);
    }
  }
  if (watch->request->interval != 0 && ANY_REMOTE(watch, each->reply.from_start)) {
    complain("--interval has no effect: with CROFT_OPTIONS=profile the process keeps its own");
  }
  return seconds >= 0 ? seconds : ANY_REMOTE(watch, !each->reply.from_start) ? DEFAULT_SECONDS : 0;
}

static void print_summary(const LiveProfile *watch, double seconds) {
  const WatchRequest *request = watch->request;
  g_autofree char *label = process_tree_label(watch->tree);
  GrowthSummary growth = {watch->remotes, label, request->top,
                          .interval = watch->profile->interval};
  bool is_whole = !ANY_REMOTE(watch, !each->reply.from_start);
  if (request->measure != MEASURE_AT_END) {
    summary_print(stderr, watch->profile, request->measure, request->top);
  } else if (is_whole) {
    growth_print(stderr, &growth);
  }
  if (seconds > 0 && (request->measure == MEASURE_AT_END || is_whole)) {
    double late_seconds = watch->start + seconds - watch->middle;
    growth.seconds = seconds;
    growth.late_seconds = watch->middle != 0 && late_seconds > seconds / 3 ? late_seconds : 0;
    growth_print(stderr, &growth);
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
  if (ANY_REMOTE(watch, !each->reply.from_start)) {
    complain("older blocks have stacks only with CROFT_OPTIONS=profile");
  }
  if (ANY_REMOTE(watch, each->latest.has_collector)) {
    complain("the collector's objects are left out; 'croft profile -- PROGRAM' shows them");
  }
  process_tree_warn_of_others(watch->tree);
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
  FOR_EACH(RemoteHeap, remote, watch.remotes) {
    if (remote->is_senseless && seconds > 0) {
      fail(EXIT_FAILURE, "Croft's tables in %s are damaged, or are from an incompatible build",
           remote->member->target.label);
    }
    profile_read_log(remote->heap);
    profile->interval =
        MAX(profile->interval, remote->logs[AT_END] != NULL ? remote->reply.interval : 0);
  }
  if (seconds == 0) {
    g_array_set_size(profile->timeline, 0);
  }
  profile_finish(profile);
  print_summary(&watch, seconds > 0 ? taken : 0);
  print_caveats(&watch);
}
