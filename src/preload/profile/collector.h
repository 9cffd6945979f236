/* What the profiler uses of the program's collector, which may be libgc or Croft's. All of it is in
 * libgc's public interface. */
#pragma once

#include "os/code.h"

#include <gc/gc_mark.h>

/* clang-format off */
#define COLLECTOR_FUNCTIONS(X) \
  X(GC_base) X(GC_is_marked) X(GC_get_kind_and_size) X(GC_enumerate_reachable_objects_inner) \
  X(GC_gcollect) X(GC_set_finalize_on_demand) X(GC_set_finalizer_notifier) \
  X(GC_get_on_collection_event) X(GC_set_on_collection_event)
/* clang-format on */

#define COLLECTOR_MEMBER(name) __typeof__(name) *(name);

typedef struct Collector {
  COLLECTOR_FUNCTIONS(COLLECTOR_MEMBER)
  int (*GC_thread_is_registered)(void); /* NULL in a collector without threads */
  bool is_complete;                     /* it has all the others */
  CodeObject code;
} Collector;

/* Filled in at the program's first call of the collector. */
extern HIDDEN Collector collector;
