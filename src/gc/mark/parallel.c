#include "gc/mark/parallel.h"

#include "os/memory.h"
#include "os/quota.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  /* Beyond this, markers mostly wait for memory. */
  MAX_MARKERS = 16,
  /* The most work that a marker puts up for stealing at a time. */
  OFFER = 256,
  /* Granules between looks at the clock and at the other markers: about 10 microseconds. */
  STINT = 4096,
  /* Granules that the leader scans alone, so that a short pause wakes nobody. */
  SOLO = 4 * STINT,
  /* An idle marker spins this often, and then naps for ever longer. */
  IDLE_SPINS = 1000,
  SHORTEST_NAP_NS = 20 * 1000,
  LONGEST_NAP_NS = 1000 * 1000,
  HELPER_STACK = 256 << 10,
};

enum { ERRAND_NONE, ERRAND_GIVEN, ERRAND_TAKEN, ERRAND_RECALLED };

typedef struct Member {
  _Alignas(2 * CACHE_LINE) Marker marker;
  pthread_t handle; /* the roster's holder */
  pid_t id;         /* the helper */
  _Alignas(2 * CACHE_LINE) Lock offer_lock;
  size_t offered; /* under offer_lock; anyone may peek */
  Work *offer;    /* room for OFFER; set before the member first works */
} Member;

static UNSCANNED struct {
  Member members[MAX_MARKERS]; /* the first is the leader */
  Lock roster;                 /* held while helpers are created or joined */
  unsigned helpers;            /* the roster's holder; anyone may read it */
  unsigned equipped;           /* likewise: helpers that have ever had an offer */
  bool leaving;                /* likewise */
  uint32_t news;               /* anyone, atomically: goes up when helpers should look again */
  uint32_t busy;               /* helpers, atomically: how many hold work or are taking some */
  uint32_t errand;             /* the leader and the first helper, atomically */
  bool open;                   /* the leader: there may be work to steal */
  bool halting;                /* the leader: helpers must put their work down */
  bool (*errand_step)(void);   /* the leader, before it gives an errand */
  /* The leader's alone. */
  Limit limit;
  bool limit_reached;
  size_t solo_until;
} crew;

static Member *const leader = crew.members;

Marker *parallel_leader(void) {
  return &leader->marker;
}

unsigned parallel_marker_count(void) {
  unsigned cpus = settings.cpus != 0 ? settings.cpus : quota_usable_cpus();
  return (unsigned)min_size(settings.markers != 0 ? settings.markers : cpus, MAX_MARKERS);
}

static void tell_helpers(void) {
  __atomic_add_fetch(&crew.news, 1, __ATOMIC_SEQ_CST);
  futex_wake(&crew.news, INT_MAX);
}

/* The oldest entries lead to the most work. */
static void offer_work(Member *self) {
  Marker *marker = &self->marker;
  size_t count = min_size(marker_depth(marker) / 2, OFFER);
  if (count == 0 || load_relaxed(&self->offered) != 0) {
    return;
  }
  lock_acquire(&self->offer_lock);
  memcpy(self->offer, marker->bottom, count * sizeof(Work));
  marker->bottom += count;
  store_relaxed(&self->offered, count);
  lock_release(&self->offer_lock);
}

/* A thief leaves half for other thieves. */
static bool take_offer(Member *self, Member *from, bool all) {
  if (load_acquire(&from->offered) == 0) {
    return false;
  }
  lock_acquire(&from->offer_lock);
  size_t offered = from->offered;
  size_t left = all ? 0 : offered / 2;
  for (size_t i = left; i < offered; i++) {
    marker_push(&self->marker, from->offer[i]);
  }
  store_release(&from->offered, left);
  lock_release(&from->offer_lock);
  return offered != 0;
}

static Member *find_victim(const Member *self) {
  size_t count = load_acquire(&crew.equipped) + 1;
  for (size_t step = 1; step < count; step++) {
    Member *other = &crew.members[((size_t)(self - crew.members) + step) % count];
    if (load_relaxed(&other->offered) != 0) {
      return other;
    }
  }
  return NULL;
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

/* A helper counts as busy from before it steals until its own offer is gone as well. So when none
   is busy, all work is with the leader. */
static void steal_and_work(Member *self, Member *victim) {
  Marker *marker = &self->marker;
  __atomic_add_fetch(&crew.busy, 1, __ATOMIC_SEQ_CST);
  if (!__atomic_load_n(&crew.halting, __ATOMIC_SEQ_CST) && take_offer(self, victim, false)) {
    while (!load_relaxed(&crew.halting) &&
           (marker_depth(marker) != 0 || take_offer(self, self, true))) {
      marker_work(marker, STINT);
      offer_work(self);
    }
  }
  if (__atomic_sub_fetch(&crew.busy, 1, __ATOMIC_SEQ_CST) == 0) {
    futex_wake(&crew.busy, 1);
  }
}

static void help_in_pause(Member *self, uint32_t news) {
  for (unsigned rounds = 0; load_acquire(&crew.open) && load_relaxed(&crew.news) == news;) {
    Member *victim = find_victim(self);
    if (victim != NULL) {
      steal_and_work(self, victim);
      rounds = 0;
    } else {
      idle(&rounds, &crew.news, news);
    }
  }
}

static bool change_errand(uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&crew.errand, &from, to, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

static void run_errand(void) {
  while (load_relaxed(&crew.errand) == ERRAND_TAKEN && crew.errand_step()) {
  }
  store_release(&crew.errand, ERRAND_NONE);
  futex_wake(&crew.errand, INT_MAX);
}

static void *helper_main(void *member) {
  Member *self = member;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  self->id = probe_thread_id();
  for (;;) {
    uint32_t news = load_acquire(&crew.news);
    if (load_relaxed(&crew.leaving)) {
      return NULL;
    }
    if (change_errand(ERRAND_GIVEN, ERRAND_TAKEN)) {
      run_errand();
    }
    help_in_pause(self, news);
    futex_wait(&crew.news, news, 0);
  }
}

static bool equip(Member *member) {
  if (member->offer == NULL) {
    member->offer = os_map(OFFER * sizeof(Work));
  }
  return member->offer != NULL;
}

/* A program's thread-local storage comes out of the stack, and may not fit in a small one. */
static bool create_thread(Member *member) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, HELPER_STACK);
  int error = pthread_create(&member->handle, &attributes, helper_main, member);
  pthread_attr_destroy(&attributes);
  return error == 0 ||
         (error == EINVAL && pthread_create(&member->handle, NULL, helper_main, member) == 0);
}

static bool hire(Member *member) {
  if (!equip(leader) || !equip(member) || !array_reserve(&member->marker.stack, LARGEST_PAGE)) {
    return false;
  }
  store_release(&crew.equipped, (unsigned)max_size(crew.equipped, crew.helpers + 1));
  /* This thread must stay stoppable: it may wait for a lock that a stopped thread holds. */
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  sigdelset(&blocked, settings.suspend_signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  bool created = create_thread(member);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return created;
}

void parallel_summon(unsigned helpers) {
  if (load_relaxed(&crew.helpers) >= helpers || !lock_try(&crew.roster)) {
    return;
  }
  while (crew.helpers < helpers && hire(&crew.members[crew.helpers + 1])) {
    store_release(&crew.helpers, crew.helpers + 1);
  }
  lock_release(&crew.roster);
}

/* pthread_join returns a moment before the kernel has let go of the thread. */
static void await_departure(const Member *member) {
  pthread_join(member->handle, NULL);
  for (int i = 0; i < IDLE_SPINS && syscall(SYS_tgkill, getpid(), member->id, 0) == 0; i++) {
    sched_yield();
  }
}

void parallel_dismiss(bool stay) {
  if (stay || load_relaxed(&crew.helpers) == 0 || !lock_try(&crew.roster)) {
    return;
  }
  unsigned helpers = crew.helpers;
  store_relaxed(&crew.helpers, 0);
  store_relaxed(&crew.leaving, true);
  tell_helpers();
  for (unsigned i = 1; i <= helpers; i++) {
    await_departure(&crew.members[i]);
  }
  store_relaxed(&crew.leaving, false);
  lock_release(&crew.roster);
}

/* A helper may have been anywhere, even moving its stack, so the child starts from nothing. */
void parallel_after_fork(void) {
  memset(&crew, 0, sizeof crew);
}

void parallel_begin(Limit limit) {
  crew.limit = limit;
  crew.limit_reached = false;
  crew.solo_until = leader->marker.scanned + SOLO;
  leader->marker.leads = true;
}

static void close_to_helpers(void) {
  store_relaxed(&crew.open, false);
  crew.solo_until = leader->marker.scanned + SOLO;
}

void parallel_end(void) {
  close_to_helpers();
  leader->marker.leads = false;
}

static bool is_over_limit(void) {
  if (!crew.limit_reached) {
    crew.limit_reached = (crew.limit.deadline != 0 && os_now() >= crew.limit.deadline) ||
                         (crew.limit.stop != NULL && crew.limit.stop() != 0);
  }
  return crew.limit_reached;
}

static void lead_for_a_stint(void) {
  marker_work(&leader->marker, STINT);
  if (leader->marker.scanned < crew.solo_until || load_acquire(&crew.helpers) == 0) {
    return;
  }
  offer_work(leader);
  if (!crew.open && load_relaxed(&leader->offered) != 0) {
    store_release(&crew.open, true);
    tell_helpers();
  }
}

/* This may be inside one mark procedure, so it starts no other. */
void parallel_relieve(void) {
  Marker *marker = &leader->marker;
  if (likely(marker_depth(marker) < CREW_DEEP) || crew.limit_reached) {
    return;
  }
  marker->leads = false;
  while (marker_depth(marker) >= CREW_DEEP / 2 && !is_over_limit()) {
    lead_for_a_stint();
  }
  marker->leads = true;
}

/* No helper is busy. Returns whether the leader has any work afterwards. */
static bool gather_work(void) {
  for (size_t i = 0; i <= load_acquire(&crew.equipped); i++) {
    Marker *marker = &crew.members[i].marker;
    take_offer(leader, &crew.members[i], true);
    while (i != 0 && marker_depth(marker) != 0) {
      marker_push(&leader->marker, *--marker->top);
    }
    while (marker->postponed.count != 0) {
      marker_push(&leader->marker, ((Work *)marker->postponed.items)[--marker->postponed.count]);
    }
  }
  return marker_depth(&leader->marker) != 0;
}

static void halt_helpers(void) {
  __atomic_store_n(&crew.halting, true, __ATOMIC_SEQ_CST);
  unsigned rounds = 0;
  for (uint32_t busy; (busy = __atomic_load_n(&crew.busy, __ATOMIC_SEQ_CST)) != 0;) {
    idle(&rounds, &crew.busy, busy);
  }
  gather_work();
  store_release(&crew.halting, false);
}

static bool drain(void) {
  for (unsigned rounds = 0;;) {
    Member *victim = NULL;
    uint32_t busy = 0;
    if (marker_depth(&leader->marker) != 0 || take_offer(leader, leader, true)) {
      if (is_over_limit()) {
        halt_helpers();
        return false;
      }
      lead_for_a_stint();
      rounds = 0;
    } else if (crew.open && (victim = find_victim(leader)) != NULL) {
      take_offer(leader, victim, false);
    } else if ((busy = __atomic_load_n(&crew.busy, __ATOMIC_SEQ_CST)) != 0 && !is_over_limit()) {
      idle(&rounds, &crew.busy, busy);
    } else {
      halt_helpers();
      if (marker_depth(&leader->marker) == 0) {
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
  bool finished = drain();
  while (finished && marker_take_overflow()) {
    crew.limit = (Limit){0};
    crew.limit_reached = false;
    rescan_marked();
  }
  if (crew.open) {
    close_to_helpers();
  }
  return finished;
}

size_t parallel_scanned(void) {
  size_t scanned = 0;
  for (size_t i = 0; i <= load_acquire(&crew.equipped); i++) {
    scanned += load_relaxed(&crew.members[i].marker.scanned);
  }
  return scanned;
}

void parallel_reset(void) {
  for (size_t i = 0; i <= load_acquire(&crew.equipped); i++) {
    marker_reset(&crew.members[i].marker);
  }
  marker_take_overflow();
}

void parallel_delegate(bool (*step)(void)) {
  if (load_acquire(&crew.helpers) != 0) {
    crew.errand_step = step;
    store_release(&crew.errand, ERRAND_GIVEN);
    tell_helpers();
  }
}

bool parallel_is_delegated(uint64_t nanoseconds) {
  uint32_t errand = load_acquire(&crew.errand);
  if (errand != ERRAND_NONE && nanoseconds != 0) {
    futex_wait(&crew.errand, errand, nanoseconds);
    errand = load_acquire(&crew.errand);
  }
  return errand != ERRAND_NONE;
}

void parallel_recall(void) {
  if (!change_errand(ERRAND_GIVEN, ERRAND_NONE) && change_errand(ERRAND_TAKEN, ERRAND_RECALLED)) {
    while (parallel_is_delegated(LONGEST_NAP_NS)) {
    }
  }
}
