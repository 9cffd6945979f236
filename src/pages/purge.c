#include "pages/purge.h"

#include "pages/chunks.h"
#include "pages/huge.h"

#include <string.h>

enum {
  /* What goes between two looks at the clock. A huge page counts for an eighth of its pages. */
  BATCH_RUNS = 8,
  BATCH_PAGES = CHUNK_PAGES,
  /* Runs are taken in order of length, each level this much shorter than the one before. */
  LEVEL_STEP = 8,
  /* An exchange leaves shorter runs: their system calls would cost more than their pages. */
  EXCHANGE_LEAST = 8,
};

/* A process that has never been this large does not read its limit. */
#define LIMIT_MATTERS_FROM (4 * MIB)

typedef struct PurgeGoal {
  size_t bytes;
  size_t least;   /* pages in a run; CHUNK_PAGES means whole chunks */
  size_t in_full; /* bytes that go whatever the time */
  Deadline deadline;
} PurgeGoal;

/* Takes idle pages out of both sets: about `wanted`, if *effort allows. The run may be empty. */
static Run claim_idle(Pages *pages, size_t least, size_t wanted, size_t *effort) {
  bool is_whole = least == CHUNK_PAGES;
  size_t unit = is_whole ? CHUNK_PAGES : os_page_size() / PAGE;
  size_t margin = pages->splits_pages && !is_whole ? unit - 1 : 0; /* to find an aligned one in */
  size_t first = (is_whole ? run_set_find_aligned : run_set_find)(&pages->idle,
                                                                  max_size(least, unit) + margin);
  if (first == NO_PAGE) {
    return (Run){0};
  }
  first = align_up(first, unit);
  size_t ease = is_whole && chunk_has(pages, first, CHUNK_HUGE) ? 8 : 1;
  size_t length = align_up(min_size(max_size(wanted, least), *effort * ease), unit);
  Run run = {first, min_size(first + length, run_set_end(&pages->idle))};
  run.end = align_down(run_set_next(&pages->idle, run, false), unit);
  run_set_remove(&pages->idle, run);
  run_set_remove(&pages->free, run);
  *effort = excess_of(*effort,
                      run_length(run) / ease +
                          (!is_whole && chunk_has(pages, first, CHUNK_HUGE) ? BATCH_PAGES / 2 : 0));
  return run;
}

static size_t purge_batch(Pages *pages, size_t least, size_t bytes) {
  Run runs[BATCH_RUNS];
  size_t count = 0;
  size_t gone = 0;
  if (load_relaxed(&pages->longest_idle) < least) {
    return 0;
  }
  pages_lock(pages);
  for (size_t effort = BATCH_PAGES; count < BATCH_RUNS && gone < bytes && effort != 0; count++) {
    runs[count] = claim_idle(pages, least, align_up(bytes - gone, PAGE) / PAGE, &effort);
    if (run_length(runs[count]) == 0) {
      break;
    }
    gone += run_length(runs[count]) * PAGE;
  }
  pages_unlock(pages);
  if (count == 0) {
    return 0;
  }
  bool is_zero = true;
  for (size_t i = 0; i < count; i++) {
    huge_withdraw(pages, runs[i]);
    is_zero &= os_purge(pages_address(pages, runs[i].first), run_length(runs[i]) * PAGE);
  }
  is_zero = is_zero && os_purge_works(pages_address(pages, 0));
  pages_refund(pages, gone);
  __atomic_add_fetch(&pages->purged, gone, __ATOMIC_RELAXED);
  pages_lock(pages);
  for (size_t i = 0; i < count; i++) {
    if (!is_zero) {
      chunks_mark(pages, runs[i], CHUNK_STALE);
    }
    chunks_free_purged(pages, runs[i], !is_zero);
  }
  pages_unlock(pages);
  return gone;
}

/* Returns the bytes that went. Parked runs are recalled a level early, since they may merge. */
static size_t purge(Pages *pages, PurgeGoal goal) {
  size_t gone = 0;
  for (size_t least = CHUNK_PAGES; least >= goal.least && gone < goal.bytes;) {
    size_t left = goal.bytes - gone;
    bool suits = left >= least * PAGE / 2 || least == goal.least;
    size_t went = suits ? purge_batch(pages, least, left) : 0;
    gone += went;
    if (went == 0 && (!suits || pages->recall == NULL ||
                      pages->recall(left, least == CHUNK_PAGES ? least / LEVEL_STEP : least,
                                    goal.in_full == SIZE_MAX) == 0)) {
      least /= LEVEL_STEP;
    } else if (gone >= goal.in_full && deadline_has_passed(goal.deadline)) {
      pages_reconsider(pages);
      break;
    }
  }
  return gone;
}

size_t pages_trim(Pages *pages, size_t keep) {
  return purge(pages, (PurgeGoal){excess_of(pages_free(pages), keep), 1, SIZE_MAX, NO_DEADLINE});
}

/* A quarter more goes than must, so that the next free does not start it all again. */
static size_t purge_excess(Pages *pages, size_t allowed, size_t least, size_t in_full,
                           Deadline deadline) {
  size_t spare = pages_spare(pages);
  return spare > allowed
             ? purge(pages, (PurgeGoal){spare - allowed + min_size(allowed, ALLOWANCE_FLOOR) / 4,
                                        least, in_full, deadline})
             : 0;
}

bool pages_settle(Pages *pages, Deadline deadline) {
  store_relaxed(&pages->is_due, false);
  size_t freed = __atomic_exchange_n(&pages->just_freed, 0, __ATOMIC_RELAXED);
  Circumstances now = pages_circumstances(pages);
  pages_lock(pages);
  size_t allowed = allowance_bytes(pages->allowance, now);
  size_t expired = min_size(pages->expired, pages_spare(pages));
  store_relaxed(&pages->expired, 0);
  pages_unlock(pages);
  size_t over = purge_excess(pages, allowed, CHUNK_PAGES, freed, deadline);
  if (over < freed || !deadline_has_passed(deadline)) {
    over += purge_excess(pages, max_size(allowed, allowance_for_scattered(now)), 1,
                         excess_of(freed, over), deadline);
  }
  expired = excess_of(expired, over);
  if (!deadline_has_passed(deadline)) {
    expired -= min_size(expired, purge(pages, (PurgeGoal){expired, 1, 0, deadline}));
  }
  bool is_cut_short = deadline_has_passed(deadline);
  if (over != 0 || is_cut_short) {
    pages_lock(pages);
    pages->allowance = allowance_after_return(pages->allowance, over, false);
    counter_add(&pages->expired, is_cut_short ? expired : 0);
    pages_unlock(pages);
  }
  if (is_cut_short) {
    pages_reconsider(pages);
  }
  return over != 0;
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
  pages->exchange =
      exchange_after_ticks(pages->exchange, pages_held(pages), pages_used(pages), ticks);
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

/* This takes time in proportion to the page faults that the caller is about to take. */
void pages_make_way(Pages *pages, size_t fresh, size_t block) {
  watch_limit(pages, fresh);
  pages_lock(pages);
  if (block != 0) {
    pages->allowance = allowance_after_demand(pages->allowance, fresh, block);
  }
  size_t due = exchange_due(pages->exchange, pages_held(pages), pages_free(pages),
                            load_relaxed(&options.retain));
  size_t moved = 0;
  if (due != 0) {
    pages_unlock(pages);
    moved = purge(pages, (PurgeGoal){min_size(due, fresh), EXCHANGE_LEAST, 0, NO_DEADLINE});
    pages_lock(pages);
  }
  pages->exchange =
      exchange_after_growth(pages->exchange, pages_held(pages), pages_used(pages), moved);
  store_relaxed(&pages->peak, max_size(pages->peak, pages_held(pages)));
  pages_unlock(pages);
  if (pages_spare(pages) > load_relaxed(&pages->allowed) && pages_headroom(pages) != SIZE_MAX) {
    __atomic_add_fetch(&pages->just_freed, fresh, __ATOMIC_RELAXED);
    pages_reconsider(pages);
  }
}

void pages_note_unmapped(Pages *pages, size_t bytes) {
  pages_refund(pages, bytes);
  __atomic_add_fetch(&pages->purged, bytes, __ATOMIC_RELAXED);
  pages_lock(pages);
  pages->allowance = allowance_after_return(pages->allowance, bytes, true);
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
  if (first != 0 && !chunk_has(pages, first, CHUNK_GAP)) {
    huge_withdraw(pages, (Run){first, first + size / PAGE});
  }
  return os_purge(start, size) && os_purge_works(pages_address(pages, 0));
}

void pages_wipe(Pages *pages, char *start, size_t size) {
  size_t head = min_size(align_up((uintptr_t)start, os_page_size()) - (uintptr_t)start, size);
  size_t whole = align_down(size - head, os_page_size());
  whole = whole != 0 && wipe(pages, start + head, whole) ? whole : 0;
  memset(start, 0, head);
  memset(start + head + whole, 0, size - head - whole);
}
