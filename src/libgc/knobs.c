/* libgc's setters and getters. */

#include "libgc/internal.h"

#include "gc/api/collect.h"

/* GC_set_NAME and GC_get_NAME, for a value kept in `place`. */
void GC_set_##name(Type value) {
  heap_lock();
  (place) = value;
  heap_unlock();
}
Type GC_get_##name(void) {
  return load_relaxed(&(place));
}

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
