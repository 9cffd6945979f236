#include "gc/mark/parallel.h"

#include "os/memory.h"
#include "os/quota.h"

#include <limits.h>
#include <string.h>

enum {
  /* The most work that a marker puts up for stealing at a time. */
  OFFER = 256,
  /* Granules between looks at the clock and at the other markers: about 10 microseconds. */
  SLICE = 4096,
  /* Granules that the leader scans alone, so that a short pause wakes nobody. */
  SOLO = 4 * SLICE,
  /* Entries from the roots that are worth waking a helper for. */
  WORTH_OFFERING = 64,
  /* An idle marker spins this often, and then naps for ever longer. */
  IDLE_SPINS = 1000,
  SHORTEST_NAP_NS = 20 * 1000,
  LONGEST_NAP_NS = 1000 * 1000,
};

/* The background task. */
enum { TASK_NONE, TASK_GIVEN, TASK_TAKEN, TASK_RECALLED };

typedef struct Worker {
  _Alignas(2 * CACHE_LINE) Marker marker;
  _Alignas(2 * CACHE_LINE) uint32_t offer_lock;
  size_t offered; /* under offer_lock; anyone may peek */
  Work *offer;    /* room for OFFER; set before the worker first works */
} Worker;

static UNSCANNED struct {
  Worker workers[MAX_MARKERS]; /* the first is the leader */
  unsigned prepared;           /* whoever starts helpers: how many have ever had an offer */
  uint32_t busy;               /* helpers, atomically: how many hold work or are taking some */
  uint32_t task;               /* the leader and one helper, atomically */
  bool open;                   /* the leader: there may be work to steal */
  bool halting;                /* the leader: helpers must put their work down */
  bool (*task_step)(void);     /* the leader, before it gives a task */
  Worker assistant;            /* under assist_lock: for the program's threads, between pauses */
  Lock assist_lock;
  uint32_t calls_lock;
  Array calls;        /* under calls_lock: of ProcedureCall, from the helpers to the leader */
  bool calls_waiting; /* likewise; anyone may peek */
  /* The leader's alone. */
  MarkLimit limit;
  bool tracing;
  bool limit_reached;
  size_t solo_until;
} parallel;

static Worker *const leader = parallel.workers;

Marker *parallel_leader(void) {
  return &leader->marker;
}

unsigned parallel_marker_count(void) {
  unsigned cpus = settings.cpus != 0 ? settings.cpus : quota_usable_cpus();
  return (unsigned)min_size(settings.markers != 0 ? settings.markers : cpus, MAX_MARKERS);
}

/* Waits a little, and less patiently at first. `word` changes when there is news. */
static void idle(unsigned *rounds, uint32_t *word, uint32_t seen) {
  if (++*rounds < IDLE_SPINS) {
    os_spin_pause();
  } else {
    uint64_t nap = (uint64_t)(*rounds - IDLE_SPINS + 1) * SHORTEST_NAP_NS;
    futex_wait(word, seen, min_size(nap, LONGEST_NAP_NS));
  }
}

/* A Lock would take no notice of a helper that the C library does not know of. */
static void spin_lock(uint32_t *lock) {
  for (unsigned rounds = 0; __atomic_exchange_n(lock, true, __ATOMIC_ACQUIRE);) {
    idle(&rounds, lock, true);
  }
}

static void spin_unlock(uint32_t *lock) {
  store_release(lock, false);
}

/* The oldest entries lead to the most work. */
static void offer_work(Worker *self) {
  Marker *marker = &self->marker;
  size_t count = min_size(marker_depth(marker) / 2, OFFER);
  if (count == 0 || load_relaxed(&self->offered) != 0) {
    return;
  }
  spin_lock(&self->offer_lock);
  memcpy(self->offer, marker->bottom, count * sizeof(Work));
  marker->bottom += count;
  store_relaxed(&self->offered, count);
  spin_unlock(&self->offer_lock);
}

/* A thief leaves half for other thieves. */
static bool take_offer(Worker *self, Worker *from, bool all) {
  if (load_acquire(&from->offered) == 0) {
    return false;
  }
  spin_lock(&from->offer_lock);
  size_t offered = from->offered;
  size_t left = all ? 0 : offered / 2;
  for (size_t i = left; i < offered; i++) {
    marker_push(&self->marker, from->offer[i]);
  }
  store_release(&from->offered, left);
  spin_unlock(&from->offer_lock);
  return offered != 0;
}

static void hand_calls_to_leader(Marker *marker) {
  if (marker->calls.count == 0) {
    return;
  }
  spin_lock(&parallel.calls_lock);
  while (marker->calls.count != 0) {
    marker_queue_call(&parallel.calls,
                      ((ProcedureCall *)marker->calls.items)[--marker->calls.count]);
  }
  store_release(&parallel.calls_waiting, true);
  spin_unlock(&parallel.calls_lock);
}

/* The leader has made all of its own. */
static bool take_calls(void) {
  ASSERT(leader->marker.calls.count == 0);
  if (!load_acquire(&parallel.calls_waiting)) {
    return false;
  }
  spin_lock(&parallel.calls_lock);
  Array emptied = leader->marker.calls;
  leader->marker.calls = parallel.calls;
  parallel.calls = emptied;
  store_relaxed(&parallel.calls_waiting, false);
  spin_unlock(&parallel.calls_lock);
  return true;
}

static Worker *find_victim(const Worker *self) {
  size_t count = load_acquire(&parallel.prepared) + 1;
  for (size_t step = 1; step < count; step++) {
    Worker *other = &parallel.workers[((size_t)(self - parallel.workers) + step) % count];
    if (load_relaxed(&other->offered) != 0) {
      return other;
    }
  }
  return NULL;
}

/* A helper counts as busy from before it steals until its own offer is gone as well. So when none
   is busy, all work is with the leader. */
static void steal_and_work(Worker *self, Worker *victim) {
  Marker *marker = &self->marker;
  __atomic_add_fetch(&parallel.busy, 1, __ATOMIC_SEQ_CST);
  if (!__atomic_load_n(&parallel.halting, __ATOMIC_SEQ_CST) && take_offer(self, victim, false)) {
    while (!load_relaxed(&parallel.halting) &&
           (marker_depth(marker) != 0 || take_offer(self, self, true))) {
      marker_work(marker, SLICE);
      offer_work(self);
      hand_calls_to_leader(marker);
    }
  }
  if (__atomic_sub_fetch(&parallel.busy, 1, __ATOMIC_SEQ_CST) == 0) {
    futex_wake(&parallel.busy, 1);
  }
}

static void help_in_pause(Worker *self, uint32_t news) {
  for (unsigned rounds = 0; load_acquire(&parallel.open) && load_relaxed(&helpers_news) == news;) {
    Worker *victim = find_victim(self);
    if (victim != NULL) {
      steal_and_work(self, victim);
      rounds = 0;
    } else {
      idle(&rounds, &helpers_news, news);
    }
  }
}

static bool change_task(uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&parallel.task, &from, to, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

static void run_task(void) {
  while (load_relaxed(&parallel.task) == TASK_TAKEN && parallel.task_step()) {
  }
  store_release(&parallel.task, TASK_NONE);
  futex_wake(&parallel.task, INT_MAX);
}

static void serve(unsigned number, uint32_t news) {
  if (change_task(TASK_GIVEN, TASK_TAKEN)) {
    run_task();
  }
  help_in_pause(&parallel.workers[number], news);
}

static bool map_offer(Worker *worker) {
  if (worker->offer == NULL) {
    worker->offer = os_map(OFFER * sizeof(Work));
  }
  return worker->offer != NULL;
}

static bool prepare(unsigned number) {
  Worker *worker = &parallel.workers[number];
  if (number <= parallel.prepared) {
    return true;
  }
  if (!map_offer(leader) || !map_offer(worker) ||
      !array_reserve(&worker->marker.stack, LARGEST_PAGE)) {
    return false;
  }
  store_release(&parallel.prepared, number);
  return true;
}

void parallel_start_helpers(unsigned wanted, bool stay) {
  static const HelperJob marking = {prepare, serve};
  helpers_start(wanted, stay, &marking);
}

/* A helper may have been anywhere, even moving its stack, so the child starts from nothing. */
void parallel_after_fork(void) {
  helpers_after_fork();
  memset(&parallel, 0, sizeof parallel);
}

void parallel_begin(MarkLimit limit) {
  ASSERT(heap_is_locked() && heap.phase == PHASE_PAUSED && !parallel_is_delegated(0));
  parallel.limit = limit;
  parallel.limit_reached = false;
  parallel.solo_until = leader->marker.scanned + SOLO;
  parallel.tracing = leader->marker.may_call = true;
}

bool parallel_is_tracing(void) {
  return parallel.tracing;
}

static void close_to_helpers(void) {
  store_relaxed(&parallel.open, false);
  parallel.solo_until = leader->marker.scanned + SOLO;
}

/* Calls that are left are dropped, since the next pause finds their objects marked and makes them.
 */
void parallel_end(void) {
  close_to_helpers();
  leader->marker.calls.count = 0;
  take_calls();
  leader->marker.calls.count = 0;
  parallel.tracing = leader->marker.may_call = false;
}

static bool is_over_limit(void) {
  if (!parallel.limit_reached) {
    parallel.limit_reached =
        (parallel.limit.deadline != 0 && os_now() >= parallel.limit.deadline) ||
        (parallel.limit.stop != NULL && parallel.limit.stop() != 0);
  }
  return parallel.limit_reached;
}

static void open_to_helpers(void) {
  if (parallel.halting) {
    store_release(&parallel.halting, false);
  }
  offer_work(leader);
  if (!parallel.open && load_relaxed(&leader->offered) != 0) {
    store_release(&parallel.open, true);
    helpers_wake();
  }
}

static void lead_for_a_slice(void) {
  marker_work(&leader->marker, SLICE);
  if (leader->marker.scanned >= parallel.solo_until && helpers_count() != 0) {
    open_to_helpers();
  }
}

/* A pause with a deadline may have little more to do than the roots, so it wakes nobody yet. */
void parallel_overlap_roots(void) {
  if (parallel.tracing && parallel.limit.deadline == 0 && helpers_count() != 0 &&
      marker_depth(&leader->marker) >= WORTH_OFFERING) {
    open_to_helpers();
  }
  parallel_relieve(&leader->marker);
}

/* This may be inside one mark procedure, so it calls no other. Those calls queue up apart from the
   stack, which keeps the cost linear. */
void parallel_shorten_stack(void) {
  Marker *marker = &leader->marker;
  marker->may_call = false;
  parallel.solo_until = marker->scanned + SOLO; /* a helper would only spin between short bursts */
  while (parallel.tracing && marker_depth(marker) >= DEEP_MARK_STACK / 2 && !is_over_limit()) {
    lead_for_a_slice();
  }
  marker->may_call = parallel.tracing;
}

static void gather_work(void) {
  for (size_t i = 0; i <= load_acquire(&parallel.prepared); i++) {
    Marker *marker = &parallel.workers[i].marker;
    take_offer(leader, &parallel.workers[i], true);
    while (i != 0 && marker_depth(marker) != 0) {
      marker_push(&leader->marker, *--marker->top);
    }
  }
}

/* They stay halted until they are next invited: one may wake long after this pause has ended. */
static void halt_helpers(void) {
  __atomic_store_n(&parallel.halting, true, __ATOMIC_SEQ_CST);
  unsigned rounds = 0;
  for (uint32_t busy; (busy = __atomic_load_n(&parallel.busy, __ATOMIC_SEQ_CST)) != 0;) {
    idle(&rounds, &parallel.busy, busy);
  }
  gather_work();
}

static bool drain(void) {
  for (unsigned rounds = 0;;) {
    Worker *victim = NULL;
    uint32_t busy = 0;
    if (marker_has_work(&leader->marker) || take_calls() || take_offer(leader, leader, true)) {
      if (is_over_limit()) {
        halt_helpers();
        return false;
      }
      lead_for_a_slice();
      rounds = 0;
    } else if (parallel.open && (victim = find_victim(leader)) != NULL) {
      take_offer(leader, victim, false);
    } else if ((busy = __atomic_load_n(&parallel.busy, __ATOMIC_SEQ_CST)) != 0 &&
               !is_over_limit()) {
      idle(&rounds, &parallel.busy, busy);
    } else {
      halt_helpers();
      if (marker_depth(&leader->marker) == 0 && !take_calls()) {
        return true;
      }
    }
  }
}

/* One block at a time, so that the stack that was too small is enough. */
static void rescan_marked(void) {
  PageRef home;
  for (BlockWalk walk = {0}; heap_walk(&walk, &home);) {
    const Kind *kind = &kinds.all[home.block->kind];
    if (kind->scan_if_dead) {
      marker_push_unmarked(&leader->marker, home, false);
    }
    if (kind->scanned) {
      marker_push(&leader->marker, (Work){home.start, WORK_BLOCK});
      drain();
    }
  }
}

bool parallel_finish(void) {
  ASSERT(parallel.tracing);
  bool finished = drain();
  while (finished && marker_take_overflow()) {
    parallel.limit = (MarkLimit){0};
    parallel.limit_reached = false;
    rescan_marked();
  }
  if (parallel.open) {
    close_to_helpers();
  }
  return finished;
}

size_t parallel_scanned(void) {
  size_t scanned = load_relaxed(&parallel.assistant.marker.scanned);
  for (size_t i = 0; i <= load_acquire(&parallel.prepared); i++) {
    scanned += load_relaxed(&parallel.workers[i].marker.scanned);
  }
  return scanned;
}

void parallel_reset(void) {
  for (size_t i = 0; i <= load_acquire(&parallel.prepared); i++) {
    marker_reset(&parallel.workers[i].marker);
  }
  marker_reset(&parallel.assistant.marker);
  array_trim(&parallel.calls, 0);
  marker_take_overflow();
}

void parallel_delegate(bool (*step)(void)) {
  if (helpers_count() != 0) {
    parallel.task_step = step;
    store_release(&parallel.task, TASK_GIVEN);
    helpers_wake();
  }
}

void parallel_share(void) {
  if (helpers_count() != 0) {
    offer_work(leader);
  }
}

bool parallel_unshare(void) {
  Marker *assistant = &parallel.assistant.marker;
  lock_acquire(&parallel.assist_lock);
  take_offer(leader, leader, true);
  while (marker_depth(assistant) != 0) {
    marker_push(&leader->marker, *--assistant->top);
  }
  lock_release(&parallel.assist_lock);
  return marker_has_work(&leader->marker);
}

bool parallel_assist(void) {
  ASSERT(heap_is_locked() && heap.phase == PHASE_MARKING);
  Worker *self = &parallel.assistant;
  if (!lock_try(&parallel.assist_lock)) {
    return false;
  }
  bool any = marker_depth(&self->marker) != 0 || take_offer(self, leader, true);
  marker_work(&self->marker, SLICE);
  lock_release(&parallel.assist_lock);
  return any;
}

bool parallel_is_delegated(uint64_t nanoseconds) {
  uint32_t task = load_acquire(&parallel.task);
  if (task != TASK_NONE && nanoseconds != 0) {
    futex_wait(&parallel.task, task, nanoseconds);
    task = load_acquire(&parallel.task);
  }
  return task != TASK_NONE;
}

void parallel_recall(void) {
  if (!change_task(TASK_GIVEN, TASK_NONE) && change_task(TASK_TAKEN, TASK_RECALLED)) {
    while (parallel_is_delegated(LONGEST_NAP_NS)) {
    }
  }
  parallel_unshare();
}
