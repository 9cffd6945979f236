/* What the client has chosen, and the channels through which the collector speaks to it.

   Some settings are libgc's public variables, which clients write directly at any time. They are
   defined in settings.c and read afresh at each use. */
#pragma once

#include "os/message.h"

#include <gc/gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_mark.h>

/* For the collector's own variables, whose addresses of heap memory must keep nothing alive. */
#define UNSCANNED __attribute__((section("croft_unscanned")))

#define NS_PER_MS ((uint64_t)1000 * 1000)

enum { DEFAULT_FULL_FREQUENCY = 19, DEFAULT_DIVISOR = 3 };

/* Public variables that no header declares. */
GC_API GC_push_other_roots_proc GC_push_other_roots;
GC_API GC_abort_func GC_on_abort;

/* Written under the collector's lock, or before the collector starts. */
typedef struct Settings {
  GC_on_collection_event_proc on_event;
  GC_on_thread_event_proc on_thread_event;
  GC_start_callback_proc on_start;
  GC_await_finalize_proc on_finalizable;
  GC_has_static_roots_func segment_filter;
  GC_sp_corrector_proc correct_stack_pointer;
  GC_toggleref_func toggle;
  GC_stop_func stop; /* or NULL */
  GC_warn_proc warn;
  struct GC_ms_entry *(*on_mark_stack_empty)(struct GC_ms_entry *top, struct GC_ms_entry *limit);
  void (*on_os_get_mem)(void *space, size_t size);
  unsigned finalizers_per_call; /* of GC_invoke_finalizers, or zero for no limit */
  size_t max_heap;              /* or zero */
  size_t initial_heap;
  size_t min_budget;
  unsigned long pause_target_ns; /* on top of GC_time_limit */
  unsigned markers;              /* the collecting thread included; zero to choose */
  unsigned cpus;                 /* zero to find out */
  int suspend_signal, restart_signal;
  int log_descriptor;
  bool log;
  bool incremental, incremental_forbidden;
  bool manual_tracking;
  bool protection_forbidden;
  bool explicit_only; /* no collection starts by itself */
  bool purge_eagerly; /* GC_gcollect gives back every idle page */
  bool purge_never;
  bool executable;
  bool no_fork_handlers;
} Settings;

extern HIDDEN Settings settings;

/* For leak reports. Whoever links the collector may define it. */
__attribute__((weak)) HIDDEN void libgc_describe_object(void *base, char *text, size_t size);

/* Applies libgc's environment variables and CROFT_OPTIONS. */
void settings_load(void);

/* The longest that a pause should take, or zero if pauses are not limited. */
uint64_t settings_pause_target(void);

/* One line in the log, if that is on. Safe in a pause. */
PRINTF_LIKE(1) void settings_log(const char *format, ...);

/* Through the client's procedure, so with no lock held. `format` is static, and takes one word. */
void settings_warn(const char *format, GC_word argument);

/* Tells the client's abort function, which by default prints the message, and aborts. */
PRINTF_LIKE(1) __attribute__((cold, noreturn)) void settings_abort(const char *format, ...);

static inline void settings_event(GC_EventType event) {
  if (settings.on_event != NULL) {
    settings.on_event(event);
  }
}
