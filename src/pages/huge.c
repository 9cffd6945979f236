#include "pages/huge.h"

#include "os/probe.h"
#include "pages/chunks.h"

#include <pthread.h>

enum {
  /* A heap this small stays on base pages, where rounding up costs 4 KiB and not 2 MiB. So does one
     whose limit is this many times as near. */
  HUGE_FROM = 2 * HUGE_PAGE,
  NEAR_LIMIT = 8,
  WITNESS_PAGES = 8,
  /* At each end of a block that is not trusted, as much stays on base pages as a reserve is likely
     to use. In a small process, where a huge page would show, a whole chunk does. */
  HEAD_PAGES = 128,
  /* Adjoining advice is remembered as one run, up to this length. */
  ADVICE_PAGES = 16 * CHUNK_PAGES,
};

/* The witness is taken away under the lock, which is released for the look. */
static void look_at_witness(Pages *pages) {
  Witness witness = pages->witness;
  store_relaxed(&pages->witness.start, NULL);
  pages_unlock(pages);
  bool is_dense = 4 * probe_touched_pages(witness.start, witness.pages, PAGE) >= 3 * witness.pages;
  pages_lock(pages);
  pages->trust = trust_after_verdict(pages->trust, witness.block, is_dense);
}

void huge_look_before_losing(Pages *pages, const char *start, size_t size, bool may_look) {
  if ((uintptr_t)load_relaxed(&pages->witness.start) - (uintptr_t)start < size) {
    pages_lock(pages);
    if (pages->witness.start != NULL && may_look) {
      look_at_witness(pages);
    } else {
      store_relaxed(&pages->witness.start, NULL);
    }
    pages_unlock(pages);
  }
}

/* A thread that comes for more has had time to use its last block. Another's is given longer. */
static HugePlan plan_by_trust(Pages *pages, size_t block) {
  bool is_overdue = pages->unwitnessed >= trust_interval(pages_held(pages));
  if (pages->witness.start != NULL &&
      (pages->witness.thread == (uintptr_t)pthread_self() || is_overdue)) {
    look_at_witness(pages);
  }
  size_t bytes = trust_grant(pages->trust, block, load_relaxed(&pages_huge_mode) == HUGE_ALWAYS);
  bool is_trusted = trust_confidence(pages->trust, block) > 0 && bytes >= block;
  bool is_small = pages->exchange.peak_held < (size_t)2 * HUGE_FROM &&
                  trust_confidence(pages->trust, block) <= 0;
  return (HugePlan){.chunks = bytes / HUGE_PAGE,
                    .margin = is_trusted ? 0
                              : is_small ? CHUNK_PAGES
                                         : HEAD_PAGES,
                    .rounds_up = is_trusted,
                    .is_on_credit = true,
                    .wants_witness =
                        is_overdue || !is_trusted || bytes < HUGE_PAGE || block >= LARGE_BLOCK};
}

HugePlan huge_plan(Pages *pages, Density density, size_t block) {
  ASSERT(lock_is_held(&pages->lock));
  size_t option = load_relaxed(&options.huge);
  const HugePlan all = {.chunks = SIZE_MAX, .rounds_up = true};
  /* Where the base page is larger, a huge page is 32 or 512 MiB: too much to round up to. */
  if (option == CHOICE_OFF || os_page_size() != PAGE ||
      load_relaxed(&pages_huge_mode) == HUGE_NEVER) {
    return (HugePlan){0};
  }
  if (option == CHOICE_ON) {
    return all;
  }
  size_t held = pages_held(pages);
  if (density == DENSITY_IGNORED || held + block < HUGE_FROM / 2 ||
      pages_headroom(pages) / NEAR_LIMIT < HUGE_FROM) {
    return (HugePlan){0};
  }
  /* Larger blocks would share a huge page with the small ones, unless those come alone. */
  HugePlan plan = density == DENSITY_UNKNOWN ? plan_by_trust(pages, block)
                  : pages->was_dense || trust_confidence(pages->trust, block) >= 0 ? all
                                                                                   : (HugePlan){0};
  /* A crowd of threads must not each bring in a huge page for a few blocks, while the others
     are fetching theirs or once one of those has come. */
  size_t others = excess_of(load_relaxed(&pages->growing), 1);
  plan.rounds_up &= load_relaxed(&pages->grown) + block >= HUGE_PAGE / 8; /* nor a quiet heap */
  plan.rounds_up &= pages->dense >= (density == DENSITY_FULL ? HUGE_FROM / 2 : 2 * HUGE_FROM) &&
                    held + block >= HUGE_FROM && others * others * HUGE_PAGE <= held / 2;
  plan.rounds_up &= load_relaxed(&pages->longest_idle) * PAGE < max_size(block, HUGE_PAGE / 2);
  return plan;
}

static void forbid(Pages *pages, Run chunks) {
  FOR_EACH_STRETCH(mapped, pages, chunks, CHUNK_GAP, false) {
    os_advise_huge(pages_address(pages, mapped.first), run_length(mapped) * PAGE, false);
  }
}

/* Each stretch of advice splits a mapping, so only the newest stand. The huge pages themselves
   stay. */
static void ask(Pages *pages, Run chunks) {
  Run oldest = {0};
  pages_lock(pages);
  Run *newest = &pages->advised[pages->newest_advice];
  if (newest->end == chunks.first && run_length(*newest) < ADVICE_PAGES) {
    newest->end = chunks.end;
  } else {
    pages->newest_advice = (pages->newest_advice + 1) % ADVISED_RUNS;
    oldest = pages->advised[pages->newest_advice];
    pages->advised[pages->newest_advice] = chunks;
  }
  pages_unlock(pages);
  forbid(pages, oldest);
  os_advise_huge(pages_address(pages, chunks.first), run_length(chunks) * PAGE, true);
}

/* Counts what a block has been given, and says whether it is to have the witness. */
static bool account(Pages *pages, HugePlan plan, size_t huge, size_t given, Witness witness) {
  if (!plan.is_on_credit) {
    return false;
  }
  pages->trust.spent = min_size(pages->trust.spent + huge, HUGE_CREDIT);
  bool is_placed = plan.wants_witness && pages->witness.start == NULL;
  pages->unwitnessed = is_placed ? 0 : pages->unwitnessed + given;
  if (is_placed) {
    pages->witness.pages = witness.pages;
    pages->witness.block = witness.block;
    pages->witness.thread = (uintptr_t)pthread_self();
    store_relaxed(&pages->witness.start, witness.start);
  }
  return is_placed;
}

/* A witness lies early in the block, since the end of an array that grows is still untouched when
   the next one is asked for. */
Run huge_account(Pages *pages, HugePlan plan, Run claimed, size_t block) {
  size_t huge = 0;
  FOR_EACH_STRETCH(chosen, pages, claimed, CHUNK_CHOSEN, true) {
    huge += run_length(chosen) * PAGE;
  }
  size_t count = clamp_size(block / 2, 1, WITNESS_PAGES);
  size_t first =
      claimed.first + min_size(block / 4, plan.margin != 0 ? HEAD_PAGES - count : CHUNK_PAGES);
  Witness witness = {pages_address(pages, first), count, block * PAGE, 0};
  return account(pages, plan, huge, run_length(claimed) * PAGE, witness)
             ? (Run){first, first + count}
             : (Run){0};
}

/* A witness in a huge page is a hole that is punched in it. That takes a few faults, where leaving
   the whole chunk on base pages would take 512. */
void huge_apply(Pages *pages, Run claimed, Run witness) {
  FOR_EACH_STRETCH(base, pages, claimed, CHUNK_CHOSEN, false) {
    chunks_mark(pages, base, CHUNK_TABLED);
  }
  FOR_EACH_STRETCH(chosen, pages, claimed, CHUNK_CHOSEN, true) {
    FOR_EACH_STRETCH(tabled, pages, chosen, CHUNK_TABLED, true) {
      chunks_renew(pages, tabled);
    }
    ask(pages, chosen);
    chunks_mark(pages, chosen, CHUNK_HUGE);
    chunks_unmark(pages, chosen, CHUNK_CHOSEN);
  }
  if (witness.first < witness.end) {
    char *start = pages_address(pages, witness.first);
    if (run_length(chunks_next(pages, witness, CHUNK_HUGE, true)) != 0) {
      store_relaxed(start, 0);
      store_relaxed(start + (run_length(witness) - 1) * PAGE, 0);
    }
    chunks_mark(pages, witness, CHUNK_TABLED);
    os_purge(start, run_length(witness) * PAGE);
  }
}

/* The kernel would refill purged pages where huge ones are asked for. A split comes last, when it
   has fewer pages to map anew. */
bool huge_purge(Pages *pages, const Run *runs, size_t count) {
  Run hull = {runs[0].first, runs[count - 1].end};
  size_t ends[] = {align_down(hull.first, CHUNK_PAGES), align_down(hull.end - 1, CHUNK_PAGES)};
  ASSERT(count == 1 || ends[0] == ends[1]);
  bool was_huge[] = {chunk_has(pages, ends[0], CHUNK_HUGE),
                     ends[1] != ends[0] && chunk_has(pages, ends[1], CHUNK_HUGE)};
  FOR_EACH_STRETCH(chunks, pages, hull, CHUNK_HUGE, true) {
    chunks_unmark(pages, chunks, CHUNK_HUGE);
    forbid(pages, chunks);
    pages_lock(pages); /* Huge pages that have gone back are no longer a risk. */
    pages->trust.spent = excess_of(pages->trust.spent, run_length(chunks) * PAGE);
    pages_unlock(pages);
  }
  bool is_purged = true;
  for (size_t i = 0; i < count; i++) {
    is_purged &= os_purge(pages_address(pages, runs[i].first), run_length(runs[i]) * PAGE);
  }
  for (size_t i = 0; i < COUNT_OF(ends); i++) {
    size_t page = hull.first > ends[i]                  ? hull.first - 1
                  : runs[0].end < ends[i] + CHUNK_PAGES ? runs[0].end
                                                        : NO_PAGE;
    if (was_huge[i] && page != NO_PAGE) {
      os_split_huge(pages_address(pages, page));
      chunks_mark(pages, (Run){page, page + 1}, CHUNK_TABLED);
    }
  }
  return is_purged;
}

/* The head is the witness. A block that grows has it looked at again, each time in another place.
 */
void huge_advise_mapping(Pages *pages, char *block, size_t filled, size_t size) {
  pages_lock(pages);
  HugePlan plan = huge_plan(pages, DENSITY_UNKNOWN, size);
  size_t head = plan.is_on_credit ? max_size(plan.margin, HEAD_PAGES) * PAGE : 0;
  uintptr_t start = align_up((uintptr_t)block + head, HUGE_PAGE);
  start = max_size(start, align_down((uintptr_t)block + filled, HUGE_PAGE));
  size_t chunks = min_size(
      plan.chunks, excess_of((uintptr_t)block + size, start + plan.margin * PAGE) / HUGE_PAGE);
  size_t place =
      HEAD_PAGES / 2 + (highest_bit(size) + size / HUGE_PAGE) * WITNESS_PAGES % (HEAD_PAGES / 2);
  plan.wants_witness = size >= head;
  account(pages, plan, chunks * HUGE_PAGE, size - filled,
          (Witness){block + place * PAGE, WITNESS_PAGES, size, 0});
  pages_unlock(pages);
  if (chunks != 0) {
    os_advise_huge((void *)start, chunks * HUGE_PAGE, true);
  }
}
