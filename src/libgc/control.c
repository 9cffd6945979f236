/* libgc's calls that start, steer and measure collection. */

#include "gc/api/collect.h"
#include "gc/cycle/stats.h"
#include "gc/heap/mutator.h"

#include <stdlib.h>
#include <string.h>

/* In no header. */
GC_API void GC_incr_bytes_allocd(size_t bytes);
GC_API void GC_incr_bytes_freed(size_t bytes);

void GC_init(void) {
  collector_start();
}

int GC_is_init_called(void) {
  return load_acquire(&collector_started);
}

void GC_gcollect(void) {
  collect(REASON_REQUESTED, 0, settings.stop);
}

void GC_gcollect_and_unmap(void) {
  collect(REASON_UNMAP, 0, NULL);
}

int GC_try_to_collect(GC_stop_func stop) {
  return collect(REASON_REQUESTED, 0, stop);
}

int GC_collect_a_little(void) {
  return collect_a_little();
}

void GC_start_incremental_collection(void) {
  if (settings.incremental) {
    collect(REASON_BEGIN, 0, NULL);
  }
}

void GC_enable_incremental(void) {
  collector_start();
  heap_lock();
  settings.incremental = !settings.incremental_forbidden && !GC_find_leak;
  heap_unlock();
}

int GC_is_incremental_mode(void) {
  return settings.incremental;
}

void GC_disable(void) {
  heap_lock();
  GC_dont_gc++;
  heap_unlock();
}

void GC_enable(void) {
  heap_lock();
  GC_dont_gc--;
  heap_unlock();
}

int GC_is_disabled(void) {
  return GC_dont_gc != 0;
}

int GC_expand_hp(size_t size) {
  collector_start();
  heap_lock();
  bool promised = heap_promise(size);
  heap_unlock();
  return promised;
}

void GC_abort_on_oom(void) {
  message("there is not enough memory for an allocation that must not fail");
  exit(EXIT_FAILURE);
}

void GC_incr_bytes_allocd(size_t bytes) {
  __atomic_add_fetch(&heap.allocated, bytes, __ATOMIC_RELAXED);
}

void GC_incr_bytes_freed(size_t bytes) {
  __atomic_add_fetch(&heap.freed, bytes, __ATOMIC_RELAXED);
}

/* The figures take no lock, so that hooks can read them. */

GC_word GC_get_gc_no(void) {
  return load_relaxed(&GC_gc_no);
}

size_t GC_get_heap_size(void) {
  return load_relaxed(&heap.size);
}

size_t GC_get_memory_use(void) {
  return heap_used();
}

size_t GC_get_free_bytes(void) {
  size_t size = GC_get_heap_size();
  return size - min_size(size, heap_used());
}

size_t GC_get_unmapped_bytes(void) {
  size_t peak = load_relaxed(&heap.largest);
  return peak - min_size(peak, GC_get_heap_size());
}

size_t GC_get_obtained_from_os_bytes(void) {
  return max_size(load_relaxed(&heap.mapped), GC_get_heap_size() + GC_get_unmapped_bytes());
}

size_t GC_get_bytes_since_gc(void) {
  return load_relaxed(&heap.allocated) + (mutator_self != NULL ? mutator_self->cache.allocated : 0);
}

size_t GC_get_expl_freed_bytes_since_gc(void) {
  return load_relaxed(&heap.freed) + (mutator_self != NULL ? mutator_self->cache.freed : 0);
}

size_t GC_get_total_bytes(void) {
  return load_relaxed(&heap.allocated_before) + GC_get_bytes_since_gc();
}

static void store_figure(GC_word *place, size_t figure) {
  if (place != NULL) {
    *place = figure;
  }
}

void GC_get_heap_usage_safe(GC_word *heap_size, GC_word *free_bytes, GC_word *unmapped_bytes,
                            GC_word *bytes_since_gc, GC_word *total_bytes) {
  heap_lock();
  store_figure(heap_size, GC_get_heap_size());
  store_figure(free_bytes, GC_get_free_bytes());
  store_figure(unmapped_bytes, GC_get_unmapped_bytes());
  store_figure(bytes_since_gc, GC_get_bytes_since_gc());
  store_figure(total_bytes, GC_get_total_bytes());
  heap_unlock();
}

size_t GC_get_prof_stats_unsafe(struct GC_prof_stats_s *result, size_t size) {
  size_t unmapped = GC_get_unmapped_bytes();
  struct GC_prof_stats_s stats = {
      .heapsize_full = GC_get_heap_size() + unmapped,
      .free_bytes_full = GC_get_free_bytes() + unmapped,
      .unmapped_bytes = unmapped,
      .bytes_allocd_since_gc = GC_get_bytes_since_gc(),
      .allocd_bytes_before_gc = heap.allocated_before,
      .non_gc_bytes = GC_non_gc_bytes,
      .gc_no = GC_gc_no,
      .markers_m1 = (GC_word)GC_parallel,
      .bytes_reclaimed_since_gc = gc_totals.reclaimed,
      .reclaimed_bytes_before_gc = gc_totals.reclaimed_before,
      .expl_freed_bytes_since_gc = GC_get_expl_freed_bytes_since_gc(),
      .obtained_from_os_bytes = GC_get_obtained_from_os_bytes(),
  };
  /* The client may have been built for a shorter structure, or a longer one. */
  memset(result, 0xff, size);
  memcpy(result, &stats, min_size(size, sizeof stats));
  return min_size(size, sizeof stats);
}

size_t GC_get_prof_stats(struct GC_prof_stats_s *result, size_t size) {
  heap_lock();
  size_t filled = GC_get_prof_stats_unsafe(result, size);
  heap_unlock();
  return filled;
}

/* The time is always measured. */
void GC_start_performance_measurement(void) {}

unsigned long GC_get_full_gc_total_time(void) {
  return load_relaxed(&gc_totals.full_ns) / NS_PER_MS;
}
