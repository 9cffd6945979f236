/* Part of <gc/gc.h>: GC_INIT(), which applies the settings that the client has defined as macros
 * and starts the collector. A setting may name the client's variables, so each expands there. */
#ifndef GC_INIT_H
#define GC_INIT_H

#include "gc.h"

#ifdef GC_DONT_EXPAND
#define GC_APPLY_DONT_EXPAND GC_set_dont_expand(1);
#else
#define GC_APPLY_DONT_EXPAND
#endif

#ifdef GC_FORCE_UNMAP_ON_GCOLLECT
#define GC_APPLY_FORCE_UNMAP_ON_GCOLLECT GC_set_force_unmap_on_gcollect(1);
#else
#define GC_APPLY_FORCE_UNMAP_ON_GCOLLECT
#endif

#ifdef GC_DONT_GC
#define GC_APPLY_DONT_GC GC_dont_gc = 1;
#else
#define GC_APPLY_DONT_GC
#endif

#ifdef GC_MAX_RETRIES
#define GC_APPLY_MAX_RETRIES GC_set_max_retries(GC_MAX_RETRIES);
#else
#define GC_APPLY_MAX_RETRIES
#endif

#ifdef GC_ALLOCD_BYTES_PER_FINALIZER
#define GC_APPLY_ALLOCD_BYTES_PER_FINALIZER                                                        \
  GC_set_allocd_bytes_per_finalizer(GC_ALLOCD_BYTES_PER_FINALIZER);
#else
#define GC_APPLY_ALLOCD_BYTES_PER_FINALIZER
#endif

#ifdef GC_FREE_SPACE_DIVISOR
#define GC_APPLY_FREE_SPACE_DIVISOR GC_set_free_space_divisor(GC_FREE_SPACE_DIVISOR);
#else
#define GC_APPLY_FREE_SPACE_DIVISOR
#endif

#ifdef GC_FULL_FREQ
#define GC_APPLY_FULL_FREQ GC_set_full_freq(GC_FULL_FREQ);
#else
#define GC_APPLY_FULL_FREQ
#endif

#ifdef GC_TIME_LIMIT
#define GC_APPLY_TIME_LIMIT GC_set_time_limit(GC_TIME_LIMIT);
#else
#define GC_APPLY_TIME_LIMIT
#endif

#ifdef GC_MARKERS
#define GC_APPLY_MARKERS GC_set_markers_count(GC_MARKERS);
#else
#define GC_APPLY_MARKERS
#endif

#ifdef GC_SIG_SUSPEND
#define GC_APPLY_SIG_SUSPEND GC_set_suspend_signal(GC_SIG_SUSPEND);
#else
#define GC_APPLY_SIG_SUSPEND
#endif

#ifdef GC_SIG_THR_RESTART
#define GC_APPLY_SIG_THR_RESTART GC_set_thr_restart_signal(GC_SIG_THR_RESTART);
#else
#define GC_APPLY_SIG_THR_RESTART
#endif

#ifdef GC_MAXIMUM_HEAP_SIZE
#define GC_APPLY_MAXIMUM_HEAP_SIZE GC_set_max_heap_size(GC_MAXIMUM_HEAP_SIZE);
#else
#define GC_APPLY_MAXIMUM_HEAP_SIZE
#endif

#ifdef GC_IGNORE_WARN
#define GC_APPLY_IGNORE_WARN GC_set_warn_proc(GC_ignore_warn_proc);
#else
#define GC_APPLY_IGNORE_WARN
#endif

#ifdef GC_INITIAL_HEAP_SIZE
#define GC_APPLY_INITIAL_HEAP_SIZE                                                                 \
  if (GC_get_heap_size() < (size_t)(GC_INITIAL_HEAP_SIZE)) {                                       \
    GC_expand_hp((size_t)(GC_INITIAL_HEAP_SIZE)-GC_get_heap_size());                               \
  }
#else
#define GC_APPLY_INITIAL_HEAP_SIZE
#endif

/* A bare block, because some clients write no semicolon after it. */
/* clang-format off */
#define GC_INIT() { \
  GC_APPLY_DONT_EXPAND \
  GC_APPLY_FORCE_UNMAP_ON_GCOLLECT \
  GC_APPLY_DONT_GC \
  GC_APPLY_MAX_RETRIES \
  GC_APPLY_ALLOCD_BYTES_PER_FINALIZER \
  GC_APPLY_FREE_SPACE_DIVISOR \
  GC_APPLY_FULL_FREQ \
  GC_APPLY_TIME_LIMIT \
  GC_APPLY_MARKERS \
  GC_APPLY_SIG_SUSPEND \
  GC_APPLY_SIG_THR_RESTART \
  GC_APPLY_MAXIMUM_HEAP_SIZE \
  GC_APPLY_IGNORE_WARN \
  GC_init(); \
  GC_APPLY_INITIAL_HEAP_SIZE \
}
/* clang-format on */

#endif
