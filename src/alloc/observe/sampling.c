#include "alloc/observe/sampling.h"

#include "alloc/observe/guard.h"
#include "alloc/observe/recording.h"
#include "alloc/thread/registry.h"
#include "recorder/recorder.h"

static RemoteReply *const reply = &alloc_published.reply;

/* NULL if there is no memory for it. */
static SampleTable *need_table(void) {
  static Lock lock;
  if (unlikely(load_acquire(&watch.samples) == NULL) && !load_relaxed(&reply->failed)) {
    lock_acquire(&lock);
    if (watch.samples == NULL) {
      size_t capacity = min_size(stack_depot_capacity(), REMOTE_LOG_CAPACITY);
      watch_use_table(samples_create(capacity, sizeof(Usage)));
    }
    lock_release(&lock);
  }
  return load_acquire(&watch.samples);
}

/* A thread that is inside the gate already may hold the table's locks. */
StackId sampling_capture(uintptr_t caller) {
  if (local.depth != 0 || !gate_try_enter()) {
    return 0;
  }
  SampleTable *table = need_table();
  size_t depth = load_relaxed(&alloc_published.request.depth);
  StackId stack = table != NULL ? stack_depot_capture(&table->depot, caller, depth) : 0;
  gate_leave();
  return stack;
}

void sampling_add(Sample sample, Amount allocated) {
  if (gate_try_enter()) {
    sample.gauge = sample.amount.bytes;
    samples_carry(watch.samples, sample, allocated);
    gate_leave();
  }
}

/* An impossible size is the program's mistake. */
void sampling_note_refusal(size_t size, uintptr_t caller) {
  if (watch.is_recording && size <= PTRDIFF_MAX) {
    recorder_note_refusal(size, sampling_capture(caller));
  }
}

bool sampling_is_due(size_t size, bool is_diverted) {
  registry_attach();
  watch_attend();
  if (is_diverted) {
    watch_note_diversion();
  }
  return load_relaxed(&watch.is_on) && local_has_cache() && size <= PTRDIFF_MAX;
}

/* Returns the bytes that the thread has allocated since it was armed, before this request. */
static size_t disarm(Watched *watched, size_t counted) {
  local.countdown += (ptrdiff_t)counted;
  uint32_t epoch = load_relaxed(&watch.epoch);
  if (unlikely(local.watch_epoch != epoch)) {
    local.watch_epoch = epoch;
    sampler_restart(&watched->sampler);
    sampler_restart(&watched->guard_sampler);
    watched->span = watched->withheld = 0;
  }
  ptrdiff_t passed = watched->span - (local.countdown > 0 ? local.countdown : 1);
  local.countdown += watched->withheld;
  watched->span = watched->withheld = 0;
  return passed > 0 ? (size_t)passed : 0;
}

static uint64_t advance(Sampler *sampler, size_t passed, size_t size, uint64_t interval) {
  sampler->countdown -= (int64_t)passed;
  return likely(sampler->countdown > 0 && sampler_skips(sampler, size))
             ? 0
             : sampler_weigh(sampler, size, interval);
}

SamplingChoice sampling_choose(size_t size, bool is_counted_down) {
  Watched *watched = &local.cache->watched;
  size_t counted = size <= CLASS_MAX ? size : 0;
  size_t passed = disarm(watched, is_counted_down ? counted : 0);
  local.countdown -= (ptrdiff_t)counted;
  if (load_relaxed(&watch.is_counting)) {
    __atomic_add_fetch(&reply->counted_bytes, passed + size, __ATOMIC_RELAXED);
  }
  SamplingChoice choice = {0};
  if (load_acquire(&watch.is_sampling)) {
    choice.weight = advance(&watched->sampler, passed, size, load_relaxed(&reply->interval));
    if (choice.weight != 0) {
      watch_note_sample();
    }
  }
  uint64_t guard_interval = load_relaxed(&guard.interval);
  if (guard_interval != 0 && advance(&watched->guard_sampler, passed, size, guard_interval) != 0) {
    choice.is_guarded = true;
    guard_note_choice();
  }
  return choice;
}

/* How far the count of allocated bytes may lag behind each thread. */
enum { UNCOUNTED_MOST = 128 << 10 };

static ptrdiff_t nearer(ptrdiff_t distance, const Sampler *sampler) {
  return sampler->countdown < distance ? sampler->countdown : distance;
}

void sampling_resume(void) {
  Watched *watched = &local.cache->watched;
  ptrdiff_t span = local.countdown;
  if (load_relaxed(&watch.is_counting) && span > UNCOUNTED_MOST) {
    span = UNCOUNTED_MOST;
  }
  if (load_relaxed(&watch.is_sampling)) {
    span = nearer(span, &watched->sampler);
  }
  if (load_relaxed(&guard.interval) != 0) {
    span = nearer(span, &watched->guard_sampler);
  }
  if (watch.is_recording) {
    recording_poll();
  }
  watched->span = span;
  watched->withheld = local.countdown - span;
  local.countdown = span;
}
