#include "alloc/supply.h"

#include "alloc/retention.h"
#include "os/memory.h"
#include "os/options.h"

Pages supply_pages = {
    /* The fast paths may see this base with the first range's size, and must not take NULL for a
       block. */
    .space.ranges[0].base = UINTPTR_MAX / 2,
    .space.table_bytes = {[TABLE_KIND] = SLABS_A_PAGE * sizeof(Kind),
                          [TABLE_OWNER] = sizeof(ArenaId),
                          [TABLE_SLAB] = SLABS_A_PAGE * sizeof(Slab)},
};
Lock supply_lock;

/* All under the lock. */
static struct {
  Retention retention;
  size_t mapped;  /* bytes in blocks with mappings of their own */
  size_t peak;    /* the most bytes held at once */
  size_t lent;    /* idle bytes that arenas may hold */
  size_t refused; /* idle bytes that the kernel would not purge, and is not asked about again */
  size_t visits;
  char *records, *records_end;
} supply;

static void enter(void) {
  lock_acquire(&supply_lock);
  supply.visits++;
}

static void leave(void) {
  lock_release(&supply_lock);
}

static size_t used_bytes(void) {
  return supply_pages.used * PAGE + supply.mapped;
}

static size_t idle_bytes(void) {
  return pages_idle(&supply_pages) * PAGE;
}

/* What the limit leaves. */
static size_t headroom(void) {
  size_t limit = load_relaxed(&options.limit);
  return limit == 0 ? SIZE_MAX : limit - min_size(limit, used_bytes());
}

static size_t purge_to(size_t keep) {
  return pages_purge(&supply_pages, keep / PAGE) * PAGE;
}

static void note_growth(void) {
  if (idle_bytes() > headroom()) {
    purge_to(headroom());
  }
  supply.peak = max_size(supply.peak, used_bytes() + idle_bytes());
}

static void bound_idle_memory(void) {
  size_t allowance = load_relaxed(&options.retain);
  if (allowance == OPTION_AUTO) {
    allowance = retention_allowance(&supply.retention, used_bytes());
  }
  supply.refused = min_size(supply.refused, idle_bytes());
  if (idle_bytes() - supply.refused > allowance) {
    /* Going well below the allowance makes purges few and large. */
    size_t keep = allowance - allowance / 4;
    retention_note_purge(&supply.retention, purge_to(keep), used_bytes(), os_now());
    supply.refused = idle_bytes() - min_size(idle_bytes(), keep);
  }
}

static void set_owner(void *start, size_t count, ArenaId owner) {
  ArenaId *slot = owner_slot(supply_range(start), start);
  for (size_t i = 0; i < count; i++) {
    store_relaxed(&slot[i], owner);
  }
}

/* Ends a visit that tried to take `count` pages. */
static Grant hand_over(Grant grant, size_t count, ArenaId owner) {
  if (grant.start != NULL) {
    size_t fresh = count * PAGE - (size_t)(grant.stale_end - grant.stale_start);
    if (fresh != 0 && supply.retention.purged != 0) {
      retention_note_fresh(&supply.retention, fresh, os_now());
    }
    note_growth();
  }
  leave();
  if (grant.start != NULL) {
    set_owner(grant.start, count, owner);
  }
  return grant;
}

Grant supply_take(ArenaId owner, size_t least, size_t *count) {
  enter();
  size_t longest_idle = run_set_longest(&supply_pages.idle);
  *count = min_size(*count, headroom() / PAGE);
  *count = longest_idle >= least ? min_size(*count, longest_idle) : *count;
  Grant grant = *count >= least ? pages_take(&supply_pages, *count) : (Grant){0};
  if (grant.start == NULL && *count > least) {
    *count = least;
    grant = pages_take(&supply_pages, least);
  }
  return hand_over(grant, *count, owner);
}

Grant supply_take_at(ArenaId owner, void *start, size_t count) {
  enter();
  bool allowed = count <= headroom() / PAGE;
  return hand_over(allowed ? pages_take_at(&supply_pages, start, count) : (Grant){0}, count, owner);
}

void supply_give(void *start, size_t count) {
  set_owner(start, count, 0);
  enter();
  pages_give(&supply_pages, start, count);
  bound_idle_memory();
  leave();
}

size_t supply_lend(size_t held, size_t wanted) {
  enter();
  size_t pool = load_relaxed(&options.retain) == OPTION_AUTO ? RETAIN_LENT_MAX : 0;
  supply.lent -= held;
  held = min_size(wanted, pool - min_size(pool, supply.lent));
  supply.lent += held;
  leave();
  return held;
}

bool supply_charge(size_t size) {
  enter();
  bool allowed = size <= headroom();
  if (allowed) {
    supply.mapped += size;
    /* A mapping cannot reuse idle pages, so they go before it sets a new peak. */
    purge_to(supply.peak - min_size(supply.peak, used_bytes()));
    note_growth();
  }
  leave();
  return allowed;
}

void supply_refund(size_t size) {
  enter();
  supply.mapped -= size;
  bound_idle_memory();
  leave();
}

size_t supply_purge(size_t keep) {
  enter();
  size_t purged = purge_to(keep);
  supply.retention = (Retention){0};
  supply.refused = 0;
  leave();
  return purged;
}

void supply_shorten(void) {
  enter();
  pages_shorten(&supply_pages);
  leave();
}

void *supply_record(size_t size) {
  size = align_up(size, CACHE_LINE);
  enter();
  if ((size_t)(supply.records_end - supply.records) < size) {
    size_t step = align_up(size, 4 * LARGEST_PAGE);
    supply.records = os_map(step);
    supply.records_end = supply.records != NULL ? supply.records + step : NULL;
  }
  void *record = supply.records;
  supply.records = record != NULL ? supply.records + size : NULL;
  leave();
  return record;
}

SupplyFigures supply_figures(void) {
  lock_acquire(&supply_lock);
  SupplyFigures figures = {
      .space = space_size(&supply_pages.space),
      .used = supply_pages.used * PAGE,
      .idle = idle_bytes(),
      .mapped = supply.mapped,
      .peak = supply.peak,
      .purged = supply_pages.purged * PAGE,
      .visits = supply.visits,
  };
  leave();
  return figures;
}
