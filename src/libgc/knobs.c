/* libgc's setters and getters. */

#include "libgc/internal.h"

#include "gc/api/collect.h"

/* GC_set_NAME and GC_get_NAME, for a value kept in `place`. */
#define KNOB(name, Type, place)                                                                    \
  void GC_set_##name(Type value) {                                                                 \
    heap_lock();                                                                                   \
    (place) = value;                                                                               \
    heap_unlock();                                                                                 \
  }                                                                                                \
  Type GC_get_##name(void) {                                                                       \
    return load_relaxed(&(place));                                                                 \
  }

KNOB(abort_func, GC_abort_func, GC_on_abort)
KNOB(await_finalize_proc, GC_await_finalize_proc, settings.on_finalizable)
KNOB(disable_automatic_collection, int, settings.explicit_only)
KNOB(dont_expand, int, GC_dont_expand)
KNOB(dont_precollect, int, GC_dont_precollect)
KNOB(finalize_on_demand, int, GC_finalize_on_demand)
KNOB(finalizer_notifier, GC_finalizer_notifier_proc, GC_finalizer_notifier)
KNOB(find_leak, int, GC_find_leak)
KNOB(force_unmap_on_gcollect, int, settings.purge_eagerly)
KNOB(free_space_divisor, GC_word, GC_free_space_divisor)
KNOB(full_freq, int, GC_full_freq)
KNOB(interrupt_finalizers, unsigned, settings.finalizers_per_call)
KNOB(java_finalization, int, GC_java_finalization)
KNOB(manual_vdb_allowed, int, settings.manual_tracking)
KNOB(max_retries, GC_word, GC_max_retries)
KNOB(min_bytes_allocd, size_t, settings.min_budget)
KNOB(no_dls, int, GC_no_dls)
KNOB(non_gc_bytes, GC_word, GC_non_gc_bytes)
KNOB(on_collection_event, GC_on_collection_event_proc, settings.on_event)
KNOB(on_heap_resize, GC_on_heap_resize_proc, GC_on_heap_resize)
KNOB(on_mark_stack_empty, GC_on_mark_stack_empty_proc, settings.on_mark_stack_empty)
KNOB(on_os_get_mem, GC_on_os_get_mem_proc, settings.on_os_get_mem)
KNOB(on_thread_event, GC_on_thread_event_proc, settings.on_thread_event)
KNOB(oom_fn, GC_oom_func, GC_oom_fn)
KNOB(pages_executable, int, settings.executable)
KNOB(push_other_roots, GC_push_other_roots_proc, GC_push_other_roots)
KNOB(sp_corrector, GC_sp_corrector_proc, settings.correct_stack_pointer)
KNOB(start_callback, GC_start_callback_proc, settings.on_start)
KNOB(time_limit, unsigned long, GC_time_limit)
KNOB(toggleref_func, GC_toggleref_func, settings.toggle)
KNOB(warn_proc, GC_warn_proc, settings.warn)

static int never_stop(void) {
  return 0;
}

void GC_set_stop_func(GC_stop_func stop) {
  store_relaxed(&settings.stop, stop != never_stop ? stop : NULL);
}

GC_stop_func GC_get_stop_func(void) {
  GC_stop_func stop = load_relaxed(&settings.stop);
  return stop != NULL ? stop : never_stop;
}

void GC_set_all_interior_pointers(int on) {
  heap_lock();
  if (collector_started && (on != 0) != (GC_all_interior_pointers != 0)) {
    classes_start(on != 0);
    cycle_distrust_marks();
  }
  GC_all_interior_pointers = on != 0;
  heap_unlock();
}

int GC_get_all_interior_pointers(void) {
  return GC_all_interior_pointers;
}

void GC_set_time_limit_tv(struct GC_timeval_s limit) {
  heap_lock();
  GC_time_limit = limit.tv_ms;
  settings.pause_target_ns = limit.tv_nsec;
  heap_unlock();
}

struct GC_timeval_s GC_get_time_limit_tv(void) {
  return (struct GC_timeval_s){GC_time_limit, settings.pause_target_ns};
}

void GC_set_max_heap_size(GC_word size) {
  heap_lock();
  settings.max_heap = size;
  heap_unlock();
}

void GC_set_markers_count(unsigned count) {
  store_relaxed(&settings.markers, count);
}

void GC_register_has_static_roots_callback(GC_has_static_roots_func filter) {
  store_relaxed(&settings.segment_filter, filter);
}

void GC_set_suspend_signal(int signal) {
  if (!collector_started && signal > 0) {
    settings.suspend_signal = signal;
  }
}

int GC_get_suspend_signal(void) {
  return settings.suspend_signal;
}

/* Stopped threads wait on a futex, so this signal is never sent. */
void GC_set_thr_restart_signal(int signal) {
  if (!collector_started && signal > 0) {
    settings.restart_signal = signal;
  }
}

int GC_get_thr_restart_signal(void) {
  return settings.restart_signal;
}

void GC_set_log_fd(int descriptor) {
  store_relaxed(&settings.log_descriptor, descriptor);
}

int libgc_log_fd(void) {
  return load_relaxed(&settings.log_descriptor);
}

void GC_ignore_warn_proc(char *format, GC_word argument) {
  if (settings.log) {
    char text[MESSAGE_MAX];
    text_write(libgc_log_fd(), text, text_format(text, sizeof text, format, argument));
  }
}
