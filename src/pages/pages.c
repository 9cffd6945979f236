#include "pages/pages.h"

#include "os/quota.h"

/* The least that a limit is taken to leave: keeping less than a sixteenth of it saves nothing. */
#define HEADROOM_LEAST (4 * MIB)

HugeMode pages_huge_mode;

void pages_start(void) {
  quota_start();
  store_relaxed(&pages_huge_mode, os_huge_mode());
}

size_t pages_headroom(const Pages *pages) {
  size_t ceiling = load_relaxed(&pages->ceiling);
  return ceiling != 0 ? max_size(excess_of(ceiling, pages_used(pages)), HEADROOM_LEAST) : SIZE_MAX;
}

/* Older pages that are still untouched are taken to stay so. */
void pages_read_limit(Pages *pages, size_t untouched) {
  size_t held = pages_held(pages);
  size_t touched = excess_of(held, untouched);
  store_relaxed(&pages->read_at, held);
  size_t headroom = quota_headroom(pages_free(pages), touched);
  store_relaxed(&pages->ceiling, headroom != SIZE_MAX ? touched + headroom + 1 : 0);
  if (headroom != SIZE_MAX) {
    pages_reconsider(pages);
  }
}

Circumstances pages_circumstances(const Pages *pages) {
  return (Circumstances){pages_used(pages), pages_headroom(pages), load_relaxed(&options.retain)};
}

size_t pages_spare(const Pages *pages) {
  size_t reserve = min_size(load_relaxed(&pages->reserve), pages_headroom(pages) / 2);
  return excess_of(pages_free(pages), reserve);
}

/* A lost update only shifts a figure that is a guide. */
static void note_free(Pages *pages, size_t added) {
  size_t spare = pages_spare(pages);
  if (spare < load_relaxed(&pages->least_free)) {
    store_relaxed(&pages->least_free, spare);
  }
  if (spare > load_relaxed(&pages->most_free)) {
    store_relaxed(&pages->most_free, spare);
  }
  if (added != 0 && spare > load_relaxed(&pages->allowed) && !pages_are_due(pages)) {
    pages_reconsider(pages);
  }
}

void pages_unlock(Pages *pages) {
  ASSERT(lock_is_held(&pages->lock) && pages->idle.count <= pages->free.count);
  store_relaxed(&pages->idle_bytes, pages->idle.count * PAGE);
  store_relaxed(&pages->longest_idle, run_set_longest(&pages->idle));
  size_t allowed = allowance_bytes(pages->allowance, pages_circumstances(pages));
  if (allowed != load_relaxed(&pages->allowed)) {
    store_relaxed(&pages->allowed, allowed);
  }
  store_relaxed(&pages->recent_peak, pages->exchange.peak_held + pages->untouched);
  lock_release(&pages->lock);
}

static size_t add_idle(Pages *pages, Run run) {
  ASSERT(run.first < run.end &&
         (pages->splits_pages || (run.first | run.end) % (os_page_size() / PAGE) == 0));
  size_t added = run_set_add(&pages->free, run);
  ASSERT(added == run_length(run));
  run_set_add(&pages->idle, run);
  return added * PAGE;
}

void pages_give(Pages *pages, Run run) {
  pages_lock(pages);
  size_t added = add_idle(pages, run);
  pages_unlock(pages);
  note_free(pages, added);
}

void pages_unpark(Pages *pages, const Run *runs, size_t count) {
  size_t added = 0;
  pages_lock(pages);
  for (size_t i = 0; i < count; i++) {
    added += add_idle(pages, runs[i]);
  }
  __atomic_sub_fetch(&pages->parked, added, __ATOMIC_RELAXED);
  pages_unlock(pages);
}

void pages_park(Pages *pages, ptrdiff_t change) {
  __atomic_add_fetch(&pages->parked, (size_t)change, __ATOMIC_RELAXED);
  note_free(pages, change > 0 ? (size_t)change : 0);
}

bool pages_charge(Pages *pages, size_t bytes) {
  size_t limit = load_relaxed(&options.limit);
  size_t held = pages_held(pages);
  do {
    if (limit != 0 && bytes > excess_of(limit, held)) {
      return false;
    }
  } while (!__atomic_compare_exchange_n(&pages->held, &held, held + bytes, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  return true;
}

void pages_refund(Pages *pages, size_t bytes) {
  ASSERT(bytes <= pages_held(pages));
  __atomic_sub_fetch(&pages->held, bytes, __ATOMIC_RELAXED);
}
