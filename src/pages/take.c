#include "pages/take.h"

#include "pages/chunks.h"
#include "pages/purge.h"

/* Dense pages are faulted in together, a third faster, once the heap is too large for it to show.
 */
#define POPULATE_FROM (4 * MIB)

/* A heap that has not been growing gets no more than this beyond what it needs. */
#define STEP_WHEN_QUIET (128 * KIB)

/* Pages that have left the free set. */
typedef struct Claim {
  Taken taken;
  size_t end;   /* past the rest of a huge page that the run ends in */
  size_t fresh; /* how many were clean */
  Run tail;     /* the rest of a gap that they end in, which nobody may have until it is mapped */
  Run witness;
} Claim;

static Demand in_system_pages(const Pages *pages, Demand demand) {
  ASSERT(demand.least != 0);
  size_t unit = pages->splits_pages ? 1 : os_page_size() / PAGE;
  demand.least = align_up(demand.least, unit);
  demand.most = align_up(max_size(demand.most, demand.least), unit);
  return demand;
}

/* The members of `set` from `first` on, if they are enough for the demand. */
static Run run_from(const Pages *pages, const RunSet *set, size_t first, Demand demand) {
  /* The page before a named one may have been freed since, and their chunk unmapped. */
  if (first >= run_set_end(&pages->free) ||
      (demand.first != NO_PAGE && run_set_has(&pages->free, first - 1))) {
    return (Run){0};
  }
  Run run = {first, min_size(first + demand.most, run_set_end(&pages->free))};
  run.end = run_set_next(set, run, false);
  return run_length(run) >= demand.least ? run : (Run){0};
}

static Run take_idle_run(Pages *pages, Demand demand) {
  if (load_relaxed(&pages->longest_idle) < demand.least) {
    return (Run){0};
  }
  pages_lock(pages);
  size_t first = demand.first != NO_PAGE ? demand.first : run_set_find(&pages->idle, demand.least);
  Run run = run_from(pages, &pages->idle, first, demand);
  run_set_remove(&pages->idle, run);
  run_set_remove(&pages->free, run);
  if (pages_spare(pages) > load_relaxed(&pages->allowed)) {
    pages->allowance = allowance_after_reuse(pages->allowance, run_length(run) * PAGE);
  }
  pages->exchange =
      exchange_after_growth(pages->exchange, 0, pages_touched(pages, pages_used(pages)), 0);
  pages_unlock(pages);
  pages_park(pages, 0);
  return run;
}

Taken pages_take_idle(Pages *pages, Demand demand) {
  demand = in_system_pages(pages, demand);
  Run run = take_idle_run(pages, demand);
  if (run.first == run.end && demand.first == NO_PAGE && pages->recall != NULL &&
      pages->recall(demand.least * PAGE, demand.least, RECALL_FOR_REUSE) != 0) {
    run = take_idle_run(pages, demand);
  }
  return (Taken){run, run};
}

/* Clean pages in a chunk that is partly in use cost nothing, and would come back as base pages. So
   a small demand for huge pages passes them over, while that takes little address space. */
static bool wants_whole_chunk(const Pages *pages, Demand demand, HugePlan plan) {
  return demand.first == NO_PAGE && demand.least < CHUNK_PAGES && plan.chunks != 0 &&
         plan.rounds_up &&
         (load_relaxed(&pages->mapped) < 2 * load_relaxed(&pages->recent_peak) + HUGE_CREDIT ||
          run_set_find_aligned(&pages->free, CHUNK_PAGES) != NO_PAGE);
}

/* Marks the chunks that are to be huge pages: those that are wholly the caller's, and mostly not
   resident. Returns where the claim then ends. */
static size_t choose_chunks(Pages *pages, Run run, HugePlan plan) {
  size_t end = run.end;
  for (size_t first = align_up(run.first + plan.margin, CHUNK_PAGES);
       first < run.end && plan.chunks != 0; first += CHUNK_PAGES) {
    Run chunk = {first, first + CHUNK_PAGES};
    if ((chunk.end + plan.margin <= run.end ||
         (plan.rounds_up && run_set_next(&pages->free, chunk, false) == chunk.end)) &&
        run_set_count(&pages->idle, chunk) < CHUNK_PAGES / 2) {
      chunks_mark(pages, chunk, CHUNK_CHOSEN);
      plan.chunks--;
      end = max_size(end, chunk.end);
    }
  }
  return end;
}

/* False if the option `limit` refuses. */
static bool claim_run(Pages *pages, Run run, size_t least, HugePlan plan, Claim *claim) {
  Run claimed = {run.first, choose_chunks(pages, run, plan)};
  size_t fresh = run_length(claimed) - run_set_count(&pages->idle, claimed);
  if (!pages_charge(pages, fresh * PAGE)) {
    chunks_unmark(pages, claimed, CHUNK_CHOSEN);
    return false;
  }
  Run stale = {run_set_next(&pages->idle, run, true), run_set_previous(&pages->idle, run, true)};
  *claim = (Claim){{run, stale.first < stale.end ? stale : (Run){0}},
                   claimed.end,
                   fresh,
                   {0},
                   huge_account(pages, plan, claimed, least)};
  if (chunk_has(pages, claimed.end - 1, CHUNK_GAP)) {
    claim->tail = (Run){claimed.end, align_up(claimed.end, CHUNK_PAGES)};
  }
  run_set_remove(&pages->idle, claimed);
  run_set_remove(&pages->free, (Run){claimed.first, claimed.end + run_length(claim->tail)});
  return true;
}

/* Returns how many free pages the top of the heap must have before it is worth trying again, or
   zero if it is not. */
static size_t claim_pages(Pages *pages, Demand demand, bool may_round_up, Claim *claim) {
  pages_lock(pages);
  HugePlan plan = huge_plan(pages, demand.density, demand.least * PAGE);
  plan.rounds_up &= may_round_up;
  bool is_whole = wants_whole_chunk(pages, demand, plan);
  size_t first = demand.first != NO_PAGE ? demand.first
                 : is_whole              ? run_set_find_aligned(&pages->free, CHUNK_PAGES)
                                         : run_set_find(&pages->free, demand.least);
  if (is_whole && first != NO_PAGE) { /* It goes on from what is left of the last one. */
    first = run_set_previous(&pages->idle, (Run){excess_of(first, demand.least - 1), first}, false);
  }
  Run run = run_from(pages, &pages->free, first, demand);
  if (run.first < run.end && !claim_run(pages, run, demand.least, plan, claim)) {
    claim_run(pages, (Run){run.first, run.first + demand.least}, demand.least, (HugePlan){0},
              claim);
  }
  pages->was_dense = run.first < run.end ? demand.density == DENSITY_FULL : pages->was_dense;
  pages_unlock(pages);
  return run.first < run.end ? 0 : is_whole ? CHUNK_PAGES : demand.least;
}

/* Which of the pages were idle is no longer known, so all that are mapped count as that. */
static void abandon(Pages *pages, Claim claim, Run lost) {
  Run claimed = {claim.taken.run.first, claim.end};
  size_t kept = 0;
  pages_lock(pages);
  for (size_t page = claimed.first; page < claimed.end;) {
    Run part = {page, min_size(align_up(page + 1, CHUNK_PAGES), claimed.end)};
    chunks_unmark(pages, part, CHUNK_CHOSEN);
    run_set_add(&pages->free, part);
    kept += run_set_add(&pages->idle, chunk_has(pages, page, CHUNK_GAP) ? (Run){0} : part);
    page = part.end;
  }
  if (claim.witness.first < claim.witness.end) {
    store_relaxed(&pages->witness.start, NULL);
  }
  run_set_add(&pages->free, claim.tail);
  run_set_remove(&pages->free, lost);
  pages_refund(pages, (run_length(claimed) - kept) * PAGE);
  pages_unlock(pages);
  pages_reconsider(pages);
}

static void release_tail(Pages *pages, Run tail) {
  if (tail.first < tail.end) {
    pages_lock(pages);
    run_set_add(&pages->free, tail);
    pages_unlock(pages);
  }
}

/* The claim is empty if there is no memory. */
static NOINLINE Claim claim_mapped(Pages *pages, Demand demand) {
  for (bool may_round_up = true;;) {
    Claim claim = {0};
    size_t needed = claim_pages(pages, demand, may_round_up, &claim);
    bool may_succeed = needed != 0 && chunks_grow(pages, demand.first, needed);
    if (needed == 0) {
      Run gap = chunks_fill_gaps(pages, (Run){claim.taken.run.first, claim.end}, &may_succeed);
      if (gap.first == gap.end) {
        release_tail(pages, claim.tail);
        return claim;
      }
      abandon(pages, claim, may_succeed ? gap : (Run){0});
    }
    if (!may_succeed && !may_round_up) {
      return (Claim){0};
    }
    may_round_up &= may_succeed; /* A fragment may do where a whole chunk cannot be had. */
  }
}

static Taken take_fresh(Pages *pages, Demand demand) {
  Claim claim = claim_mapped(pages, demand);
  Run run = claim.taken.run;
  if (run.first == run.end) {
    return (Taken){0};
  }
  if (run_length(chunks_next(pages, run, CHUNK_STALE, true)) != 0) {
    claim.taken.stale = run;
  }
  pages_make_way(pages, claim.fresh * PAGE, demand.least * PAGE, demand.density == DENSITY_UNKNOWN);
  huge_apply(pages, (Run){run.first, claim.end}, claim.witness);
  if (claim.end > run.end) {
    pages_give(pages, (Run){run.end, claim.end});
  } else if (demand.density == DENSITY_FULL && !chunk_has(pages, run.end - 1, CHUNK_HUGE) &&
             load_relaxed(&pages->dense) > POPULATE_FROM + run_length(run) * PAGE) {
    os_populate(pages_address(pages, run.first), run_length(run) * PAGE, true);
  }
  return claim.taken;
}

Taken pages_take(Pages *pages, Demand demand) {
  Taken taken = pages_take_idle(pages, demand);
  if (taken.run.first == taken.run.end) {
    demand.most = min_size(demand.most, (load_relaxed(&pages->grown) + STEP_WHEN_QUIET) / PAGE);
    __atomic_add_fetch(&pages->growing, 1, __ATOMIC_RELAXED);
    taken = take_fresh(pages, in_system_pages(pages, demand));
    __atomic_sub_fetch(&pages->growing, 1, __ATOMIC_RELAXED);
  }
  return taken;
}
