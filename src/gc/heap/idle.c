#include "gc/heap/idle.h"

#include "gc/base/published.h"
#include "pages/purge.h"

/* Pages are about to be filled if that takes ten seconds or less, at the recent rate. */
enum { HORIZON_TICKS = 10 * RETENTION_TICKS };

static struct {
  bool held;
  size_t ceiling;
  size_t demand;    /* bytes that the program is expected to allocate within the horizon */
  size_t allocated; /* in all, at the last tick */
  Tick tick;
} idle;

/* The option `retain` takes the place of the collector's own guess. */
static void set_reserve(void) {
  size_t reserve = min_size(idle.demand, excess_of(idle.ceiling, heap_used()));
  store_relaxed(&heap.pages.reserve, idle.held || settings.purge_never ? SIZE_MAX
                                     : options.retain == OPTION_AUTO   ? reserve
                                                                       : 0);
}

void idle_hold(void) {
  idle.held = true;
  set_reserve();
}

void idle_expect(size_t ceiling) {
  idle.held = false;
  idle.ceiling = idle.demand = ceiling;
  pages_reconsider(&heap.pages);
}

static void let_time_pass(void) {
  Tick ticks = tick_at(os_coarse_now()) - idle.tick;
  if (ticks != 0) {
    size_t allocated = heap.allocated_before + heap.allocated;
    idle.demand = max_size(ticks < 64 ? idle.demand >> ticks : 0,
                           (allocated - idle.allocated) / ticks * HORIZON_TICKS);
    idle.allocated = allocated;
    idle.tick += ticks;
  }
  set_reserve();
  if (ticks != 0) {
    pages_advance(&heap.pages, ticks);
  }
}

bool idle_settle(void) {
  ASSERT(heap_is_locked());
  let_time_pass();
  uint64_t request = load_relaxed(&gc_published.trim_request);
  if (unlikely(request != gc_published.trim_reply)) {
    store_relaxed(&gc_published.trimmed_bytes, pages_trim(&heap.pages, 0));
    store_release(&gc_published.trim_reply, request);
  }
  if (pages_are_due(&heap.pages)) {
    pages_settle(&heap.pages, 0,
                 settings_pause_target() != 0 ? deadline_for_a_step() : NO_DEADLINE);
  }
  store_relaxed(&gc_published.heap_bytes, pages_held(&heap.pages));
  size_t kept = options.retain != OPTION_AUTO ? options.retain : 0;
  return !settings.purge_never && pages_free(&heap.pages) > kept;
}

void idle_trim(size_t keep) {
  if (!settings.purge_never) {
    pages_trim(&heap.pages, keep);
  }
}
