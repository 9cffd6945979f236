#include "gc/cycle/trace.h"

#include "gc/cycle/concurrent.h"
#include "gc/heap/verify.h"
#include "gc/mark/parallel.h"
#include "gc/mark/roots.h"
#include "gc/policy/pacing.h"
#include "gc/weak/finalizers.h"
#include "gc/weak/links.h"
#include "os/options.h"
#include "os/segments.h"

static void keep_target(const void *word) {
  scan_word(parallel_leader(), word);
}

static void keep_contents(Cell object) {
  marker_push_contents(parallel_leader(), object);
}

static void finish_tracing(void) {
  parallel_finish();
}

static const Tracer tracer = {roots_keep, keep_target, keep_contents, finish_tracing};

static void scan_libraries(void *outcome) {
  *(PauseOutcome *)outcome = roots_scan_libraries() ? PAUSE_UNFINISHED : PAUSE_GIVEN_UP;
}

static PauseOutcome mark_within(MarkLimit limit, uint64_t stopped) {
  if (limit.deadline > stopped) {
    uint64_t now = os_now();
    limit.deadline = now + pacing_time_left(limit.deadline - stopped, now - stopped);
    parallel_begin(limit);
  }
  if (!parallel_finish()) {
    if (limit.deadline == 0) {
      return PAUSE_GIVEN_UP;
    }
    if (concurrent_prepare()) {
      return PAUSE_UNFINISHED;
    }
  }
  parallel_begin((MarkLimit){0});
  finalizers_keep_ready(&tracer);
  parallel_finish();
  return PAUSE_FINISHED;
}

PauseOutcome trace_from_roots(const PauseRequest *request, Rescan rescan, uint64_t stopped) {
  MarkLimit limit = {concurrent_deadline(stopped), request->stop};
  PauseOutcome outcome = PAUSE_LOCKED_OUT;
  parallel_begin(limit);
  /* First, so that no helper has been woken if it fails. */
  segments_try_hold(LOADER_PATIENCE_NS, scan_libraries, &outcome);
  if (outcome == PAUSE_UNFINISHED) {
    cycle.report.roots = roots_scan(request->mark, request->stack);
    finalizers_keep_data(&tracer, cycle.plan.minor);
    links_push_roots(roots_keep);
    rescan_push(rescan);
    outcome = mark_within(limit, stopped);
  }
  parallel_end();
  return outcome;
}

/* After a callback: traces from what it has pushed. False if that was nothing new. */
static bool trace_pushed(void) {
  size_t before = parallel_scanned();
  parallel_begin((MarkLimit){0});
  roots_scan_pushed();
  parallel_finish();
  return parallel_scanned() != before;
}

static void ask_client_for_more(void) {
  struct GC_ms_entry *token = (struct GC_ms_entry *)parallel_leader();
  for (bool more = true; more && settings.on_mark_stack_empty != NULL; more = trace_pushed()) {
    parallel_end();
    settings.on_mark_stack_empty(token, (void *)((char *)token + MIB));
  }
}

/* For gc_check: traces the whole marked heap again, without the help of write tracking. The roots
   have just been scanned in full. */
static void check_marks(void) {
  scan_set_checking(true);
  parallel_begin((MarkLimit){0});
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    if (kinds.all[home.block->kind].scanned) {
      marker_push(parallel_leader(), (Work){home.start, WORK_BLOCK});
      parallel_relieve(parallel_leader());
    }
  }
  parallel_finish();
  scan_set_checking(false);
}

/* As in libgc, the client hears that marking has ended before finalization revives anything. */
void trace_weak_references(Rescan rescan) {
  ask_client_for_more();
  if (options.gc_check && rescan != RESCAN_NONE) {
    check_marks();
  }
  parallel_end();
  settings_event(GC_EVENT_MARK_END);
  trace_pushed();
  concurrent_repeat_frees();
  size_t reachable = cycle_traced();
  size_t registered = finalizers_count();
  bool minor = cycle.plan.minor;
  links_clear_short(minor);
  finalizers_find_ready(&tracer, minor);
  links_clear_rest(minor);
  cycle.report.finalizable = cycle_traced() - reachable;
  cycle.report.finalizers = finalizers_count();
  cycle.report.queued = registered - finalizers_count();
  cycle.old_entries = cycle.report.entries = links_count() + finalizers_count();
  parallel_end();
}
