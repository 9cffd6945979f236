/* The table holds addresses inverted, in case it is scanned. It is changed only under the heap
   lock, so neither a pause nor a fork finds it half done. */
#include "gc/heap/sampling.h"

#include "gc/base/published.h"
#include "os/options.h"
#include "recorder/recorder.h"
#include "stack/pace.h"

/* A thread asks the recorder for a reading after allocating so much. */
enum { POLL_BYTES = 64 << 10 };

/* An object counts as live once it has survived a collection. One that is this part of the heap
   counts at once, since filling it may be the end of the process. */
enum { LARGE_SHARE = 8 };

SampleTable *cell_samples;

static uint64_t interval = RECORDED_INTERVAL; /* the lock; anyone may read it */
static SamplePace pace;

static const void *hidden(const void *object) {
  return (const void *)~(uintptr_t)object;
}

static size_t held_bytes(void) {
  return load_relaxed(&gc_published.heap_bytes);
}

static void measure(RecordReading *reading) {
  reading->held = held_bytes();
  reading->live = min_size(reading->held, max_size(load_relaxed(&gc_published.live_bytes),
                                                   load_relaxed(&cell_samples->live_bytes)));
  reading->heap_limit = heap_limit() != SIZE_MAX ? heap_limit() : 0;
  reading->interval = load_relaxed(&interval);
}

void cell_sampling_start(void) {
  if (options.recorder != NULL) {
    store_release(&cell_samples, recorder_start(options.recorder, RECORDED_COLLECTOR, measure));
  }
}

static void poll(void) {
  recorder_poll(held_bytes(), os_coarse_now());
}

uint64_t cell_sampling_count(CellSampler *own, size_t bytes) {
  static CellSampler shared; /* the lock */
  if (unlikely(own == NULL)) {
    heap_lock();
    uint64_t weight = sampler_weigh(&shared.sampler, bytes, interval);
    heap_unlock();
    return weight;
  }
  if (unlikely((own->unpolled += bytes) >= POLL_BYTES)) {
    own->unpolled = 0;
    poll();
  }
  return sampler_skips(&own->sampler, bytes)
             ? 0
             : sampler_weigh(&own->sampler, bytes, load_relaxed(&interval));
}

/* False once a pause has closed the window, or another has been opened. */
static bool is_waiting(const CellBin *bin) {
  return bin->is_short && bin->open;
}

uint64_t cell_sampling_postpone(CellSampler *own, CellBin *bin, uint64_t weight) {
  uint64_t ready = bin->open ? bin->ready : 0, later = ready;
  uint64_t place = sampler_random_below(&own->sampler, (uint64_t)__builtin_popcountll(ready) + 1);
  if (place == 0) {
    return weight;
  }
  for (; place > 1; place--) {
    later &= later - 1;
  }
  DueSample *room = &own->due[own->turn++ % COUNT_OF(own->due)];
  for (DueSample *due = own->due; due < own->due + COUNT_OF(own->due); due++) {
    due->bin = due->bin != bin && due->bin != NULL && is_waiting(due->bin) ? due->bin : NULL;
    room = due->bin == NULL ? due : room;
  }
  *room = (DueSample){bin, later, weight};
  bin->ready = ready & ~later;
  bin->is_short = true;
  return 0;
}

uint64_t cell_sampling_collect(CellSampler *own, CellBin *bin) {
  for (size_t i = 0; i < COUNT_OF(own->due) && is_waiting(bin) && bin->ready == 0; i++) {
    if (own->due[i].bin == bin) {
      bin->ready = own->due[i].held_back;
      bin->is_short = false;
      return own->due[i].weight;
    }
  }
  return 0;
}

static StackId capture(uintptr_t caller) {
  ASSERT(heap_is_locked());
  return stack_depot_capture(&cell_samples->depot, caller, RECORDED_DEPTH);
}

NOINLINE void cell_sampling_add(void *object, size_t size, uint64_t weight) {
  heap_lock();
  Sample sample = {.block = (uintptr_t)hidden(object),
                   .amount = {(double)weight / (double)size, weight},
                   .gauge = weight,
                   .stack = capture((uintptr_t)__builtin_return_address(0)),
                   .is_pending = size < held_bytes() / LARGE_SHARE};
  if (sample.stack != 0) {
    samples_insert(cell_samples, sample);
  }
  PaceRule rule = pace_for_profile(RECORDED_INTERVAL, held_bytes());
  store_relaxed(&interval, pace_next_interval(&pace, rule, interval, os_coarse_now()));
  heap_unlock();
  poll();
}

void *cell_sampling_note(CellSampler *own, void *object, size_t size) {
  uint64_t weight = object != NULL ? cell_sampling_count(own, size) : 0;
  if (unlikely(weight != 0)) {
    cell_sampling_add(object, size, weight);
  }
  return object;
}

NOINLINE void cell_sampling_note_refusal(size_t size) {
  heap_lock();
  StackId stack = capture((uintptr_t)__builtin_return_address(0));
  heap_unlock();
  recorder_note_refusal(size, stack);
}

void cell_sampling_remove(const void *object) {
  if (unlikely(samples_may_hold(cell_samples, hidden(object)))) {
    heap_lock();
    samples_remove(cell_samples, hidden(object));
    heap_unlock();
  }
}

static bool has_survived(uintptr_t block) {
  return !heap_is_dead(hidden((const void *)block));
}

void cell_sampling_sweep(void) {
  ASSERT(heap_is_locked());
  samples_sweep(cell_samples, has_survived);
}
