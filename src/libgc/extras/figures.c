/* What a client may ask about pauses and write tracking. */
#include "gc/cycle/stats.h"
#include "gc/dirty/source.h"

unsigned long GC_get_full_gc_total_ns_frac(void) {
  return load_relaxed(&gc_totals.full_ns) % NS_PER_MS;
}

unsigned long GC_get_stopped_mark_total_time(void) {
  return load_relaxed(&gc_totals.paused_ns) / NS_PER_MS;
}

unsigned long GC_get_avg_stopped_mark_time_ns(void) {
  heap_lock();
  unsigned long mean = gc_totals.paused_ns / max_size(gc_totals.pauses, 1);
  heap_unlock();
  return mean;
}

int GC_incremental_protection_needs(void) {
  GC_init();
  heap_lock();
  bool protects = dirty_source() == TRACKING_PROTECTION;
  heap_unlock();
  return protects ? GC_PROTECTS_POINTER_HEAP : GC_PROTECTS_NONE;
}

unsigned GC_get_supported_vdbs(void) {
  return GC_VDB_MPROTECT | GC_VDB_MANUAL | GC_VDB_DEFAULT | GC_VDB_UFFDWP;
}

unsigned GC_get_actual_vdb(void) {
  if (!GC_is_incremental_mode()) {
    return GC_VDB_NONE;
  }
  static const unsigned names[] = {[TRACKING_KERNEL] = GC_VDB_UFFDWP,
                                   [TRACKING_PROTECTION] = GC_VDB_MPROTECT,
                                   [TRACKING_MANUAL] = GC_VDB_MANUAL};
  heap_lock();
  unsigned name = dirty_open() == NULL ? names[dirty_source()] : GC_VDB_DEFAULT;
  heap_unlock();
  return name;
}

void GC_set_mprotect_vdb_allowed(int on) {
  store_relaxed(&settings.protection_forbidden, on == 0);
}

int GC_get_mprotect_vdb_allowed(void) {
  return !load_relaxed(&settings.protection_forbidden);
}
