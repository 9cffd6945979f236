#include "pages/source.h"

#include "os/memory.h"
#include "os/options.h"

enum {
  /* A heap this small stays on base pages, where rounding up costs 4 KiB and not 2 MiB. */
  HUGE_FROM = 2 * HUGE_PAGE,
  /* Huge pages that one dense trial earns. It bounds what a change to sparse blocks can waste. */
  HUGE_CREDIT = 16,
  /* Each gap splits a mapping, of which a process may have only so many. So free chunks are
     unmapped only when this many lie in a row, unless address space is limited. */
  GAP_CHUNKS = 16,
  ADVICE_MAX = 256,
};

typedef enum ChunkState {
  CHUNK_MAPPED,
  CHUNK_STALE,    /* a purge has failed here, so its free pages may not be zero */
  CHUNK_UNMAPPED, /* and all free; or lost to someone else's mapping, and never free again */
} ChunkState;

static uint8_t *chunk_state(const Source *source, size_t page) {
  const Range *range = space_range_of_page(&source->space, page);
  return (uint8_t *)range->table[TABLE_CHUNKS] + (page - range->first_page) / CHUNK_PAGES;
}

static void set_chunks(Source *source, Run run, ChunkState state) {
  for (size_t page = align_down(run.first, CHUNK_PAGES); page < run.end; page += CHUNK_PAGES) {
    store_relaxed(chunk_state(source, page), (uint8_t)state);
  }
}

bool source_is_gap(const Source *source, size_t page) {
  return load_relaxed(chunk_state(source, page)) == CHUNK_UNMAPPED;
}

/* The first stretch of chunks in `run` that are gaps, or are not. It may be empty. */
static Run next_chunks(const Source *source, Run run, bool gaps) {
  while (run.first < run.end && source_is_gap(source, run.first) != gaps) {
    run.first += CHUNK_PAGES;
  }
  size_t end = run.first;
  while (end < run.end && source_is_gap(source, end) == gaps) {
    end += CHUNK_PAGES;
  }
  return (Run){run.first, end};
}

static void lock(Source *source) {
  lock_acquire(&source->lock);
  counter_add(&source->visits, 1);
}

static void add_free(Source *source, Run run) {
  if (run.first < run.end) {
    lock(source);
    run_set_add(&source->free, run);
    lock_release(&source->lock);
  }
}

bool source_charge(Source *source, size_t bytes) {
  size_t limit = load_relaxed(&options.limit);
  size_t held = load_relaxed(&source->held);
  do {
    if (limit != 0 && bytes > excess_of(limit, held)) {
      return false;
    }
  } while (!__atomic_compare_exchange_n(&source->held, &held, held + bytes, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  if (held + bytes > load_relaxed(&source->peak)) {
    store_relaxed(&source->peak, held + bytes);
  }
  return true;
}

void source_refund(Source *source, size_t bytes) {
  __atomic_sub_fetch(&source->held, bytes, __ATOMIC_RELAXED);
}

/* Growing. Huge pages are forbidden until they are asked for, whatever the system's setting. */

static void note_mapped(Source *source, Run run) {
  os_advise_huge(space_address(&source->space, run.first), run_length(run) * PAGE, false);
  __atomic_add_fetch(&source->mapped, run_length(run) * PAGE, __ATOMIC_RELAXED);
}

static bool add_space(Source *source, size_t first, size_t count, bool (*map)(Space *, size_t)) {
  /* Page 0 stands for none, and is where purging is tried out. */
  size_t reserved = first == 0 ? os_page_size() / PAGE : 0;
  Run run = {first, first + align_up(count + reserved, CHUNK_PAGES)};
  if (run.end >= MAX_PAGES || !run_set_reserve_under(&source->free, run.end, &source->lock) ||
      !map(&source->space, run_length(run) * PAGE)) {
    return false;
  }
  note_mapped(source, run);
  add_free(source, (Run){first + reserved, run.end});
  return true;
}

/* Sees to it that the free pages at the top would meet the demand. */
static bool grow(Source *source, Demand demand) {
  Space *space = &source->space;
  lock_acquire(&source->growth);
  source->space.table_bytes[TABLE_CHUNKS] = 1;
  size_t top = space_end_page(space);
  lock(source);
  size_t first = run_set_previous(&source->free, (Run){excess_of(top, demand.least), top}, false);
  lock_release(&source->lock);
  size_t missing = demand.least - (top - first);
  bool grown = false;
  if (demand.first != NO_PAGE) {
    grown = demand.first == first && missing != 0 && add_space(source, top, missing, space_extend);
  } else {
    /* A few chunks at a time spare the locks and the kernel; just enough may still fit a limit. */
    size_t ample = max_size(missing, min_size(top, (size_t)4 * CHUNK_PAGES));
    grown = missing == 0 ||
            (top != 0 && (add_space(source, top, ample, space_extend) ||
                          add_space(source, top, missing, space_extend))) ||
            add_space(source, space_next_first_page(space), demand.least, space_open);
  }
  lock_release(&source->growth);
  return grown;
}

/* Huge pages. */

bool source_looks_dense(const void *start, size_t size) {
  size_t examined = align_down(min_size(size, HUGE_PAGE), PAGE);
  const char *from = (const char *)start + size - examined;
  return os_resident_pages(from, examined) * 3 > examined / os_page_size() * 2;
}

/* How many of `wanted` huge pages large blocks have earned. When their credit is spent they go on
   base pages, which is a trial: if the program touches those, the credit is renewed. */
static size_t spend_credit(Source *source, size_t wanted) {
  size_t credit = load_relaxed(&source->credit);
  Run trial = {load_relaxed(&source->trial.first), load_relaxed(&source->trial.end)};
  if (credit == 0 && trial.end >= trial.first + CHUNK_PAGES / 2) {
    store_relaxed(&source->trial.end, 0);
    const char *start = space_address(&source->space, trial.first);
    credit = source_looks_dense(start, run_length(trial) * PAGE) ? HUGE_CREDIT : 0;
  }
  store_relaxed(&source->credit, excess_of(credit, wanted));
  return min_size(wanted, credit);
}

static void note_trial(Source *source, Run run) {
  if (load_relaxed(&source->trial.end) != run.first) {
    store_relaxed(&source->trial.first, run.first);
  }
  store_relaxed(&source->trial.end, run.end);
}

static size_t huge_pages_for(Source *source, Density density, size_t chunks) {
  size_t mode = load_relaxed(&options.huge);
  /* Where the base page is larger, a huge page is 32 or 512 MiB: too much to round up to. */
  if (chunks == 0 || mode == CHOICE_OFF || os_page_size() != PAGE) {
    return 0;
  }
  if (mode == CHOICE_ON) {
    return chunks;
  }
  if (density == DENSITY_IGNORED || load_relaxed(&source->held) < HUGE_FROM) {
    return 0;
  }
  return density == DENSITY_FULL ? chunks : spend_credit(source, chunks);
}

/* The kernel refills purged pages where huge ones are asked for, and each stretch of advice splits
   a mapping. So the advice stands only until pages next go back, or there is much of it. The huge
   pages themselves stay. */
static void withdraw_advice(Source *source) {
  if (load_relaxed(&source->advice_count) == 0) {
    return;
  }
  lock(source);
  Run advised = source->advised;
  source->advised = (Run){0};
  store_relaxed(&source->advice_count, 0);
  lock_release(&source->lock);
  while (advised.first < advised.end) {
    const Range *range = space_range_of_page(&source->space, advised.first);
    Run part = {max_size(advised.first, range->first_page),
                min_size(advised.end, range_end_page(range))};
    os_advise_huge(range_address(range, part.first), run_length(part) * PAGE, false);
    advised.first = part.end;
  }
}

static void ask_for_huge_pages(Source *source, Run run) {
  if (load_relaxed(&source->advice_count) >= ADVICE_MAX) {
    withdraw_advice(source);
  }
  os_advise_huge(space_address(&source->space, run.first), run_length(run) * PAGE, true);
  lock(source);
  source->advised.first =
      source->advice_count != 0 ? min_size(source->advised.first, run.first) : run.first;
  source->advised.end = max_size(source->advised.end, run.end);
  counter_add(&source->advice_count, 1);
  lock_release(&source->lock);
}

/* Taking. */

/* Takes a run out of the free set. *claim_end is where it ends with the rest of its last chunk, if
   that was all free. */
static Run claim(Source *source, Demand demand, size_t *claim_end) {
  RunSet *free = &source->free;
  lock(source);
  Run run = {demand.first != NO_PAGE ? demand.first : run_set_find(free, demand.least), 0};
  /* The page before a named one may have been freed since, and their chunk unmapped. */
  if (run.first < space_end_page(&source->space) &&
      (demand.first == NO_PAGE || !run_set_has(free, run.first - 1))) {
    size_t reach = align_up(run.first + demand.most, CHUNK_PAGES);
    reach = run_set_next(free, (Run){run.first, min_size(reach, free->words * 64)}, false);
    run.end = min_size(reach, run.first + demand.most);
    size_t chunk_end = align_up(run.end, CHUNK_PAGES);
    *claim_end = chunk_end <= reach && chunk_end >= run.first + CHUNK_PAGES ? chunk_end : run.end;
  }
  if (run.first < run.end && run_length(run) >= demand.least) {
    run_set_remove(free, (Run){run.first, *claim_end});
  } else {
    run = (Run){0};
  }
  lock_release(&source->lock);
  return run;
}

/* Maps the gaps in a claim. On failure it gives the claim up, and sets *is_lost if the cause is
   somebody else's mapping, whose chunks then stay out of the free set. */
static bool fill_gaps(Source *source, Run claimed, bool *is_lost) {
  Run gap = {0, align_up(claimed.first, CHUNK_PAGES)};
  while (gap = next_chunks(source, (Run){gap.end, claimed.end}, true), gap.first < gap.end) {
    size_t size = run_length(gap) * PAGE;
    if (!os_map_at(space_address(&source->space, gap.first), size)) {
      void *elsewhere = os_map(size);
      *is_lost = elsewhere != NULL && os_unmap(elsewhere, size);
      add_free(source, (Run){claimed.first, gap.first});
      add_free(source, (Run){*is_lost ? gap.end : gap.first, claimed.end});
      return false;
    }
    set_chunks(source, gap, CHUNK_MAPPED);
    note_mapped(source, gap);
  }
  return true;
}

static bool is_zeroed(const Source *source, Run run) {
  size_t page = align_down(run.first, CHUNK_PAGES);
  while (page < run.end && load_relaxed(chunk_state(source, page)) == CHUNK_MAPPED) {
    page += CHUNK_PAGES;
  }
  return page >= run.end;
}

/* Settles how much of a claim is given out, and on what kind of page. */
static Run grant(Source *source, Demand demand, Run run, size_t claim_end) {
  size_t entered = align_up(run.first, CHUNK_PAGES);
  size_t huge = huge_pages_for(source, demand.density, excess_of(claim_end, entered) / CHUNK_PAGES);
  size_t ample = max_size(run.end, huge != 0 ? entered + huge * CHUNK_PAGES : 0);
  if (source_charge(source, (ample - run.first) * PAGE)) {
    run.end = ample;
  } else {
    huge = 0;
    run.end = run.first + (source_charge(source, demand.least * PAGE) ? demand.least : 0);
  }
  add_free(source, (Run){run.end, claim_end});
  if (huge != 0) {
    ask_for_huge_pages(source, (Run){entered, entered + huge * CHUNK_PAGES});
  } else if (demand.density == DENSITY_UNKNOWN) {
    note_trial(source, run);
  }
  return run;
}

Run source_take(Source *source, Demand demand, bool *zeroed) {
  demand.least = align_up(demand.least, os_page_size() / PAGE);
  demand.most = align_up(max_size(demand.most, demand.least), os_page_size() / PAGE);
  for (bool may_succeed = true; may_succeed;) {
    size_t claim_end = 0;
    Run run = claim(source, demand, &claim_end);
    may_succeed = false;
    if (run.first == run.end) {
      may_succeed = grow(source, demand);
    } else if (fill_gaps(source, (Run){run.first, claim_end}, &may_succeed)) {
      run = grant(source, demand, run, claim_end);
      *zeroed = is_zeroed(source, run);
      return run;
    }
  }
  return (Run){0};
}

/* Giving back. */

static void unmap_chunks(Source *source, Run chunks) {
  Run run = {0, chunks.first};
  while (run = next_chunks(source, (Run){run.end, chunks.end}, false), run.first < run.end) {
    /* They must stop being ours before the kernel can give them to somebody else. */
    set_chunks(source, run, CHUNK_UNMAPPED);
    if (os_unmap(space_address(&source->space, run.first), run_length(run) * PAGE)) {
      __atomic_sub_fetch(&source->mapped, run_length(run) * PAGE, __ATOMIC_RELAXED);
    } else {
      set_chunks(source, run, CHUNK_STALE);
    }
  }
}

static void purge_tables(const Space *space, Run chunks) {
  const Range *range = space_range_of_page(space, chunks.first);
  for (size_t i = FIRST_OWNER_TABLE; i < RANGE_TABLES; i++) {
    size_t from = (chunks.first - range->first_page) * space->table_bytes[i];
    size_t start = align_up(from, os_page_size());
    size_t end = align_down(from + run_length(chunks) * space->table_bytes[i], os_page_size());
    if (start < end) {
      os_purge((char *)range->table[i] + start, end - start);
    }
  }
}

/* The whole chunks of the free stretch around `run`, no further than `reach` chunks from it. */
static Run free_chunks_around(const Source *source, Run run, size_t reach) {
  Run below = {excess_of(run.first, reach * CHUNK_PAGES), run.first};
  Run above = {run.end, min_size(run.end + reach * CHUNK_PAGES, source->free.words * 64)};
  return (Run){align_up(run_set_previous(&source->free, below, false), CHUNK_PAGES),
               align_down(run_set_next(&source->free, above, false), CHUNK_PAGES)};
}

/* Frees a run, and retires the chunks that it leaves wholly free. The lock is held on entry. */
static void free_and_retire(Source *source, Run run, bool must_unmap) {
  run_set_add(&source->free, run);
  Run wide = free_chunks_around(source, run, GAP_CHUNKS);
  bool is_wide = wide.end >= wide.first + GAP_CHUNKS * CHUNK_PAGES;
  Run chunks = is_wide ? wide : free_chunks_around(source, run, 2);
  if (chunks.first >= min_size(chunks.end, run.end) || chunks.end <= run.first) {
    lock_release(&source->lock);
    return;
  }
  run_set_remove(&source->free, chunks);
  lock_release(&source->lock);
  if ((is_wide || must_unmap || os_address_space_is_limited()) &&
      !space_range_of_page(&source->space, chunks.first)->reserved) {
    unmap_chunks(source, chunks);
  }
  purge_tables(&source->space, chunks);
  add_free(source, chunks);
}

void source_release(Source *source, const Run *runs, size_t count) {
  if (count == 0) {
    return;
  }
  withdraw_advice(source);
  bool purged = true;
  for (size_t i = 0; i < count; i++) {
    purged &= os_purge(space_address(&source->space, runs[i].first), run_length(runs[i]) * PAGE);
  }
  purged = purged && os_purge_works(space_address(&source->space, 0));
  for (size_t i = 0; i < count; i++) {
    if (!purged) {
      set_chunks(source, runs[i], CHUNK_STALE);
    }
    lock(source);
    free_and_retire(source, runs[i], !purged);
    source_refund(source, run_length(runs[i]) * PAGE);
    __atomic_add_fetch(&source->purged, run_length(runs[i]) * PAGE, __ATOMIC_RELAXED);
  }
}

void source_unmap_free(Source *source) {
  for (Run run = {0};;) {
    lock(source);
    Run rest = {run.end, source->free.words * 64};
    run.first = run_set_next(&source->free, rest, true);
    run.end = run_set_next(&source->free, (Run){run.first, rest.end}, false);
    if (run.first == run.end) {
      lock_release(&source->lock);
      return;
    }
    free_and_retire(source, run, true);
  }
}
