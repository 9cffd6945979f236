#include "pages/purge.h"

#include "pages/chunks.h"
#include "pages/huge.h"

#include <string.h>

enum {
  /* What goes between two looks at the clock: so many whole huge pages, or one chunk's runs. */
  BATCH_CHUNKS = 8,
  BATCH_RUNS = 8,
  SEARCH_CHUNKS = 1024,
};

/* Which idle pages are worth their system calls. A huge page that goes in part has to be split,
   which takes as long as fetching a new one. */
typedef struct PurgeLevel {
  size_t recalled; /* the shortest run that the owner is asked for */
  size_t run;      /* the shortest that goes */
  size_t in_huge;  /* the idle pages that a huge page must have */
} PurgeLevel;

typedef enum Thoroughness {
  WHOLE_CHUNKS,
  LONG_RUNS,
  MERGED_CHUNKS,
  WORTH_SPLITTING,
  EVERYTHING
} Thoroughness;

static const PurgeLevel levels[] = {
    [WHOLE_CHUNKS] = {CHUNK_PAGES, CHUNK_PAGES, CHUNK_PAGES},
    [LONG_RUNS] = {64, 8, CHUNK_PAGES},
    [MERGED_CHUNKS] = {1, CHUNK_PAGES, CHUNK_PAGES},
    [WORTH_SPLITTING] = {1, 8, CHUNK_PAGES / 2},
    [EVERYTHING] = {1, 1, 1},
};

/* A process that has never been this large does not read its limit. */
#define LIMIT_MATTERS_FROM (4 * MIB)

typedef struct PurgeGoal {
  size_t bytes;
  Thoroughness thoroughness;
  size_t in_full; /* bytes that go whatever the time */
  Deadline deadline;
  bool is_exchange; /* which is deep in a call's stack already */
} PurgeGoal;

typedef struct PurgeBatch {
  Run runs[BATCH_RUNS];
  size_t count, bytes;
} PurgeBatch;

static void claim(Pages *pages, PurgeBatch *batch, Run run) {
  run_set_remove(&pages->idle, run);
  run_set_remove(&pages->free, run);
  batch->runs[batch->count++] = run;
  batch->bytes += run_length(run) * PAGE;
}

/* Claims runs from the first chunk after *cursor that has enough, and moves the cursor on. */
static void claim_batch(Pages *pages, PurgeLevel level, size_t bytes, size_t *cursor,
                        PurgeBatch *batch) {
  const RunSet *idle = &pages->idle;
  size_t unit = os_page_size() / PAGE;
  size_t lowest = (level.run == CHUNK_PAGES ? run_set_find_aligned : run_set_find)(
      idle, max_size(level.recalled, level.run));
  *cursor = min_size(max_size(*cursor, lowest), run_set_end(idle));
  size_t end = min_size(*cursor + (size_t)SEARCH_CHUNKS * CHUNK_PAGES, run_set_end(idle));
  while (batch->count == 0 && (*cursor = run_set_next(idle, (Run){*cursor, end}, true)) < end) {
    Run chunk = {align_down(*cursor, CHUNK_PAGES), align_up(*cursor + 1, CHUNK_PAGES)};
    size_t count = run_set_count(idle, chunk);
    bool is_huge = chunk_has(pages, chunk.first, CHUNK_HUGE);
    if (count == CHUNK_PAGES && (bytes >= HUGE_PAGE || level.run > 1)) {
      size_t most =
          is_huge ? min_size(align_up(bytes, HUGE_PAGE) / PAGE, (size_t)BATCH_CHUNKS * CHUNK_PAGES)
                  : CHUNK_PAGES;
      most = level.run > 1 ? most : min_size(most, align_down(bytes, HUGE_PAGE) / PAGE);
      chunk.end = run_set_next(idle, (Run){chunk.first, min_size(chunk.first + most, end)}, false);
      claim(pages, batch,
            (Run){chunk.first, *cursor = max_size(align_down(chunk.end, CHUNK_PAGES),
                                                  chunk.first + CHUNK_PAGES)});
      return;
    }
    if (count < (is_huge ? level.in_huge : level.run)) {
      *cursor = chunk.end;
    }
    while (*cursor < chunk.end && batch->count < BATCH_RUNS &&
           (batch->bytes < bytes || level.run > 1)) {
      Run run = {run_set_next(idle, (Run){*cursor, chunk.end}, true), chunk.end};
      run.end = run_set_next(idle, run, false);
      if (level.run == 1) {
        run.end = min_size(run.end, align_up(run.first, unit) +
                                        align_up(bytes - batch->bytes, unit * PAGE) / PAGE);
      }
      *cursor = run.end;
      run = (Run){align_up(run.first, unit), align_down(run.end, unit)};
      if (run.end >= run.first + level.run) {
        claim(pages, batch, run);
      }
    }
  }
}

/* Returns the bytes that went. */
static size_t purge_batch(Pages *pages, PurgeLevel level, size_t bytes, size_t *cursor,
                          bool may_look) {
  PurgeBatch batch;
  batch.count = batch.bytes = 0;
  pages_lock(pages);
  claim_batch(pages, level, bytes, cursor, &batch);
  *cursor = *cursor < run_set_end(&pages->idle) ? *cursor : NO_PAGE;
  counter_add(&pages->purging, batch.count != 0);
  pages_unlock(pages);
  if (batch.count == 0) {
    return 0;
  }
  Run hull = {batch.runs[0].first, batch.runs[batch.count - 1].end};
  huge_look_before_losing(pages, pages_address(pages, hull.first), run_length(hull) * PAGE,
                          may_look);
  bool is_zero =
      huge_purge(pages, batch.runs, batch.count) && os_purge_works(pages_address(pages, 0));
  pages_refund(pages, batch.bytes);
  __atomic_add_fetch(&pages->purged, batch.bytes, __ATOMIC_RELAXED);
  pages_lock(pages);
  for (size_t i = 0; i < batch.count; i++) {
    if (!is_zero) {
      chunks_mark(pages, batch.runs[i], CHUNK_STALE);
    }
    chunks_free_purged(pages, batch.runs[i], !is_zero);
  }
  pages->untouched = excess_of(pages->untouched, batch.bytes);
  counter_add(&pages->purging, SIZE_MAX);
  pages_unlock(pages);
  return batch.bytes;
}

static bool must_stop(Pages *pages, PurgeGoal goal, size_t gone) {
  if (gone < goal.bytes && gone >= goal.in_full && deadline_has_passed(goal.deadline)) {
    pages_reconsider(pages);
    return true;
  }
  return gone >= goal.bytes;
}

/* Parked runs come down first, so that they can merge. Returns the bytes that went. */
static size_t purge(Pages *pages, PurgeGoal goal) {
  size_t gone = 0;
  for (Thoroughness stage = 0; stage <= goal.thoroughness && !must_stop(pages, goal, gone);
       stage++) {
    PurgeLevel level = levels[stage];
    if (stage < EVERYTHING && goal.in_full == SIZE_MAX && goal.bytes - gone < HUGE_PAGE) {
      continue; /* A trim leaves what it was asked to. */
    }
    size_t wanted = level.recalled > 1 ? goal.bytes - gone : load_relaxed(&pages->parked);
    /* An exchange leaves the owner the gaps that it works in, or they would be wanted straight
     * back. */
    RecallReason reason = goal.in_full == SIZE_MAX                    ? RECALL_FOR_TRIM
                          : goal.is_exchange && stage != WHOLE_CHUNKS ? RECALL_FOR_REUSE
                                                                      : RECALL_FOR_PURGE;
    for (size_t got = 1;
         pages->recall != NULL && wanted != 0 && got != 0 && !must_stop(pages, goal, gone);) {
      got = pages->recall(wanted, level.recalled, reason);
      wanted = excess_of(wanted, got);
    }
    for (size_t cursor = 0; cursor != NO_PAGE && load_relaxed(&pages->longest_idle) >=
                                                     max_size(level.recalled, level.run);) {
      gone += purge_batch(pages, level, goal.bytes - gone, &cursor, !goal.is_exchange);
      if (must_stop(pages, goal, gone)) {
        break;
      }
    }
  }
  return gone;
}

size_t pages_trim(Pages *pages, size_t keep) {
  return purge(pages, (PurgeGoal){excess_of(pages_free(pages), keep), EVERYTHING, SIZE_MAX,
                                  NO_DEADLINE, false});
}

/* A little more goes than must, so that the next free does not start it all again. */
static size_t purge_excess(Pages *pages, size_t allowed, Thoroughness thoroughness, size_t in_full,
                           Deadline deadline) {
  size_t spare = pages_spare(pages);
  size_t bytes = spare > allowed ? spare - allowed + min_size(allowed, ALLOWANCE_FLOOR) / 4 : 0;
  return purge(pages, (PurgeGoal){bytes, thoroughness, in_full, deadline, false});
}

void pages_settle(Pages *pages, size_t own, Deadline deadline) {
  store_relaxed(&pages->is_due, false);
  Circumstances now = pages_circumstances(pages);
  pages_lock(pages);
  size_t allowed = allowance_bytes(pages->allowance, now);
  size_t scattered = allowance_for_scattered(pages->allowance, now);
  size_t expired = min_size(pages->expired, pages_spare(pages));
  store_relaxed(&pages->expired, 0);
  pages_unlock(pages);
  size_t over = purge_excess(pages, allowed, WHOLE_CHUNKS, own, deadline);
  if (pages_spare(pages) > max_size(allowed, scattered) &&
      (over < own || !deadline_has_passed(deadline))) {
    if (pages->unpin != NULL) {
      pages->unpin(deadline);
    }
    over += purge_excess(pages, max_size(allowed, scattered), EVERYTHING, excess_of(own, over),
                         deadline);
  }
  expired = excess_of(expired, over);
  if (!deadline_has_passed(deadline)) {
    expired -=
        min_size(expired, purge(pages, (PurgeGoal){expired, EVERYTHING, 0, deadline, false}));
  }
  bool is_cut_short =
      (expired != 0 || pages_spare(pages) > allowed) && deadline_has_passed(deadline);
  if (over != 0 || is_cut_short) {
    pages_lock(pages);
    pages->allowance = allowance_after_return(pages->allowance, over, false);
    counter_add(&pages->expired, is_cut_short ? expired : 0);
    pages_unlock(pages);
  }
  if (is_cut_short) {
    pages_reconsider(pages);
  } else if (over == 0 && pages_spare(pages) > allowed &&
             pages_spare(pages) + HUGE_PAGE < scattered) {
    store_relaxed(&pages->allowed,
                  pages_spare(pages) + HUGE_PAGE); /* No chunk is whole before then. */
  }
}

void pages_advance(Pages *pages, Tick ticks) {
  if (load_relaxed(&pages->read_at) != 0) {
    pages_read_limit(pages, 0);
  }
  size_t retain = load_relaxed(&options.retain);
  size_t kept = retain != OPTION_AUTO ? retain : 0;
  pages_lock(pages);
  size_t spare = pages_spare(pages);
  size_t going = min_size(pages->expired, spare);
  size_t least = min_size(load_relaxed(&pages->least_free), spare - going);
  going +=
      expiry_advance(&pages->expiry, excess_of(least, kept), excess_of(spare - going, kept), ticks);
  store_relaxed(&pages->expired, going);
  pages->allowance =
      allowance_after_ticks(pages->allowance, load_relaxed(&pages->most_free), ticks);
  pages->exchange = exchange_after_ticks(pages->exchange, pages_touched(pages, pages_held(pages)),
                                         pages_touched(pages, pages_used(pages)), ticks);
  store_relaxed(&pages->grown, pages->grown >> min_size((size_t)2 * ticks, 63));
  store_relaxed(&pages->least_free, spare - going);
  store_relaxed(&pages->most_free, spare - going);
  pages_unlock(pages);
  if (going != 0 || spare > load_relaxed(&pages->allowed)) {
    pages_reconsider(pages);
  }
}

/* A growing process reads its limit each time that it has doubled, or has used an eighth of the
   room that was left. */
static void watch_limit(Pages *pages, size_t fresh) {
  size_t read_at = load_relaxed(&pages->read_at);
  size_t ceiling = load_relaxed(&pages->ceiling);
  size_t step = ceiling != 0 ? excess_of(ceiling, read_at) / 8 : read_at;
  if (pages_held(pages) > read_at + max_size(step, LIMIT_MATTERS_FROM)) {
    pages_read_limit(pages, fresh);
  }
}

static void note_peak(Pages *pages, Exchange before, size_t peak_before, size_t moved) {
  pages->exchange = exchange_after_growth(before, pages_touched(pages, pages_held(pages)),
                                          pages_touched(pages, pages_used(pages)), moved);
  store_relaxed(&pages->peak, max_size(peak_before, pages_held(pages)));
}

/* This takes time in proportion to the page faults that the caller is about to take. */
void pages_make_way(Pages *pages, size_t fresh, size_t block, bool may_be_sparse) {
  watch_limit(pages, fresh);
  pages_lock(pages);
  if (block != 0) {
    pages->allowance = allowance_after_demand(pages->allowance, fresh, block);
  }
  pages->untouched += may_be_sparse && pages->trust.has_been_wrong ? fresh - fresh / 8 : 0;
  Exchange exchange = exchange_after_growth(
      pages->exchange, 0, pages_touched(pages, excess_of(pages_used(pages), fresh)), 0);
  size_t held = pages_touched(pages, pages_held(pages));
  size_t due =
      min_size(may_be_sparse && trust_is_lost(pages->trust) ? 0 : fresh,
               exchange_due(exchange, held, pages_free(pages), load_relaxed(&options.retain)));
  size_t peak = pages->peak;
  counter_add(&pages->grown, fresh);
  counter_add(&pages->dense, !may_be_sparse || pages->trust.dense[0] != 0 ? fresh : 0);
  note_peak(pages, exchange, peak, 0);
  size_t noted = pages->peak;
  pages_unlock(pages);
  if (due != 0) {
    size_t moved = purge(pages, (PurgeGoal){due, LONG_RUNS, 0, NO_DEADLINE, true});
    due = min_size(excess_of(due, moved),
                   exchange_due_scattered(exchange, pages_held(pages), pages_free(pages)));
    moved += purge(pages, (PurgeGoal){due, WORTH_SPLITTING, 0, NO_DEADLINE, true});
    if (moved != 0) {
      pages_lock(pages);
      bool is_alone = pages->peak == noted; /* Otherwise another thread's higher peak stands. */
      note_peak(pages, is_alone ? exchange : pages->exchange, is_alone ? peak : pages->peak, moved);
      pages_unlock(pages);
    }
  }
}

void pages_note_unmapped(Pages *pages, size_t bytes) {
  pages_refund(pages, bytes);
  __atomic_add_fetch(&pages->purged, bytes, __ATOMIC_RELAXED);
  pages_lock(pages);
  pages->allowance = allowance_after_return(pages->allowance, bytes, true);
  pages->untouched = excess_of(pages->untouched, bytes);
  pages_unlock(pages);
}

bool pages_expect_reuse(Pages *pages, size_t size) {
  pages_lock(pages);
  Allowance allowance = pages->allowance;
  pages_unlock(pages);
  return size <= pages_free(pages) + allowance.returned &&
         size <= allowance_bytes(allowance_after_demand(allowance, size, size),
                                 pages_circumstances(pages));
}

bool pages_would_peak(const Pages *pages, size_t size) {
  return pages_held(pages) + size > load_relaxed(&pages->recent_peak);
}

static bool wipe(Pages *pages, char *start, size_t size) {
  size_t first = space_find(&pages->space, start) != NULL ? space_page(&pages->space, start) : 0;
  bool is_own = first != 0 && !chunk_has(pages, first, CHUNK_GAP);
  return (is_own ? huge_purge(pages, &(Run){first, first + size / PAGE}, 1)
                 : os_purge(start, size)) &&
         os_purge_works(pages_address(pages, 0));
}

void pages_wipe(Pages *pages, char *start, size_t size) {
  size_t head = min_size(align_up((uintptr_t)start, os_page_size()) - (uintptr_t)start, size);
  size_t whole = align_down(size - head, os_page_size());
  whole = whole != 0 && wipe(pages, start + head, whole) ? whole : 0;
  memset(start, 0, head);
  memset(start + head + whole, 0, size - head - whole);
}
