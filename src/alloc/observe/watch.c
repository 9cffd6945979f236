#include "alloc/observe/watch.h"

#include "alloc/observe/survey_roots.h"
#include "alloc/purge/reclaim.h"
#include "alloc/thread/registry.h"
#include "recorder/recorder.h"
#include "stack/pace.h"

/* A thread learns that it is watched on a slow path. So after each beat the fast path stays closed
   for this many calls: all the time in a quiet process, and for a moment in a busy one. */
enum { DIVERSIONS_A_BEAT = 512 };

/* Unless the command names an interval, it starts short enough to show a slow leak. */
enum { SAMPLE_INTERVAL_LEAST = 256 };

__attribute__((used)) PublishedAllocator alloc_published = {
    .header = {CROFT_VERSION, ALLOCATOR_LAYOUT},
    .fast_limit = &alloc_fast_limit,
    .roots = SURVEY_ROOTS,
};

PUBLISH(PUBLISHED_ALLOCATOR, alloc_published);

Watch watch;

static RemoteRequest *const request = &alloc_published.request;
static RemoteReply *const reply = &alloc_published.reply;

typedef struct Lease {
  uint64_t beat, end;
} Lease;

/* Inside the gate, and only tried. It guards the leases and the reply. */
static Lock lock;
static Lease counting, sampling;

/* Anyone. A lost update costs a few more diversions or samples. */
static uint64_t next_expiry = UINT64_MAX;
static int32_t diversions_left;
static SamplePace pace;

static bool is_always_on; /* set at the start */

void watch_restart(void) {
  __atomic_add_fetch(&watch.epoch, 1, __ATOMIC_RELAXED);
}

void watch_use_table(SampleTable *table) {
  store_relaxed(&reply->failed, table == NULL);
  if (table != NULL) {
    store_release(&watch.samples, table);
    store_relaxed(&reply->samples, (uintptr_t)table);
    store_release(&reply->log, (uintptr_t)table->depot.log);
  }
}

void watch_from_start(bool is_sampling, bool is_guarding, SampleTable *recorded) {
  if (recorded != NULL) {
    watch_use_table(recorded);
    watch.is_recording = true;
  }
  if (is_sampling || recorded != NULL) {
    reply->from_start = watch.is_sampling = true;
    reply->interval = RECORDED_INTERVAL;
    request->depth = RECORDED_DEPTH;
  }
  watch.is_on = is_always_on = watch.is_sampling || is_guarding;
  watch_restart();
}

/* Returns when the lease ends, or UINT64_MAX if it has. */
static uint64_t renew(Lease *lease, uint64_t beat, uint64_t now) {
  if (beat != lease->beat) {
    *lease = (Lease){beat, beat == 0 ? 0 : now + REMOTE_LEASE_NANOSECONDS};
  }
  return now < lease->end ? lease->end : UINT64_MAX;
}

static void begin_session(uint64_t session) {
  uint64_t interval = load_relaxed(&request->interval);
  if (load_acquire(&watch.samples) != NULL) {
    samples_clear(watch.samples);
  }
  store_relaxed(&reply->failed, false);
  store_relaxed(&reply->interval, interval == 0 ? SAMPLE_INTERVAL_LEAST : min_size(interval, GIB));
  store_release(&reply->session, session);
  watch_restart();
}

static void obey(void) {
  __atomic_exchange_n(&request->attention, 0, __ATOMIC_SEQ_CST);
  uint64_t trim = load_acquire(&request->trim), now = os_coarse_now();
  if (trim != reply->trim) {
    store_relaxed(&reply->trimmed_bytes, reclaim_all(0));
    store_release(&reply->trim, trim);
  }
  uint64_t counting_end = renew(&counting, load_acquire(&request->counting_beat), now);
  uint64_t sampling_end = renew(&sampling, load_acquire(&request->sampling_beat), now);
  uint64_t session = load_acquire(&request->session);
  if (session != reply->session && !reply->from_start) {
    begin_session(session);
  }
  bool is_sampling = reply->from_start || (sampling_end != UINT64_MAX && session != 0);
  bool is_counting = counting_end != UINT64_MAX;
  if (is_counting != watch.is_counting || is_sampling != watch.is_sampling) {
    watch_restart();
  }
  store_relaxed(&watch.is_counting, is_counting);
  store_release(&watch.is_sampling, is_sampling);
  store_relaxed(&watch.is_on, is_counting || is_sampling || is_always_on);
  uint64_t expiry = min_size(counting_end, sampling_end);
  store_relaxed(&next_expiry, expiry);
  store_relaxed(&diversions_left, expiry != UINT64_MAX ? DIVERSIONS_A_BEAT : 0);
}

/* A thread that is inside the gate already may hold an arena's lock, and leaves this to others. */
void watch_attend(void) {
  uint64_t expiry = load_relaxed(&next_expiry);
  bool is_due =
      load_relaxed(&request->attention) != 0 || (expiry != UINT64_MAX && os_coarse_now() >= expiry);
  if (unlikely(is_due) && local.depth == 0 && gate_try_enter()) {
    if (lock_try(&lock)) {
      obey();
      lock_release(&lock);
    }
    gate_leave();
  }
}

/* The command asks for attention before it closes the path, so no request goes unseen. */
void watch_note_diversion(void) {
  int32_t left = load_relaxed(&diversions_left);
  if (left > 0) {
    store_relaxed(&diversions_left, left - 1);
    return;
  }
  __atomic_store_n(&alloc_fast_limit, ALLOC_FAST_LIMIT, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&request->attention, __ATOMIC_SEQ_CST) != 0) {
    store_relaxed(&alloc_fast_limit, 0);
  }
}

void watch_note_sample(void) {
  bool from_start = load_relaxed(&reply->from_start);
  if (from_start || load_relaxed(&request->interval) == 0) {
    PaceRule rule = pace_for_profile(from_start ? RECORDED_INTERVAL : SAMPLE_INTERVAL_LEAST,
                                     pages_held(&alloc_pages));
    uint64_t interval = load_relaxed(&reply->interval);
    uint64_t next = pace_next_interval(&pace, rule, interval, os_coarse_now());
    if (next != interval) {
      store_relaxed(&reply->interval, next);
    }
  }
}
