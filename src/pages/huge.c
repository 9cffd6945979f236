#include "pages/huge.h"

#include "os/memory.h"
#include "os/options.h"

enum {
  CHUNK = HUGE_PAGE / PAGE,
  /* A heap this small stays on base pages, where rounding up costs 4 KiB and not 2 MiB. */
  START = 2 * CHUNK,
  /* Smaller runs are cut into blocks whose headers and links touch them anyway. */
  LARGE_RUN = 32,
  /* Untouched large runs can make this much resident before the first trial notices. */
  FIRST_TRIAL = 16 * CHUNK,
  /* Each window splits a mapping, and a process may have only so many of those. */
  MOST_WINDOWS = 2048,
};

/* Where the base page is larger, a huge page is 32 or 512 MiB: too much to round up to. */
static size_t mode(void) {
  return os_page_size() == PAGE ? load_relaxed(&options.huge) : CHOICE_OFF;
}

static void advise(const Space *space, Run run, bool wanted) {
  for (size_t i = 0; i < space->count; i++) {
    const Range *range = &space->ranges[i];
    size_t first = max_size(run.first, range->first_page);
    size_t end = min_size(run.end, range_end_page(range));
    if (first < end) {
      os_advise_huge(range_address(range, first), (end - first) * PAGE, wanted);
    }
  }
}

static void withdraw(HugePolicy *policy, const Space *space, size_t from) {
  advise(space, (Run){align_down(from, CHUNK), MAX_PAGES}, false);
  policy->window = (Run){0};
}

static void decide(HugePolicy *policy, bool on) {
  policy->on = on;
  policy->credit = 0;
  policy->trial = 0;
}

/* Asks for huge pages in the wholly free chunks that `run` is about to enter. */
static void open_window(HugePolicy *policy, const Space *space, const RunSet *free, Run run) {
  Run window = {.first = align_up(run.first, CHUNK)};
  if (window.first >= run.end ||
      (window.first >= policy->window.first && run.end <= policy->window.end)) {
    return;
  }
  size_t top = space_end_page(space);
  window.end = run_set_next(free, (Run){run.end, top}, false);
  window.end = window.end == top ? MAX_PAGES : align_down(window.end, CHUNK);
  if (run_length(window) <= top / MOST_WINDOWS) {
    return;
  }
  advise(space, window, true);
  if (policy->trial != 0) {
    advise(space, (Run){policy->trial, policy->trial + CHUNK}, false);
  }
  policy->window = window;
}

typedef enum Verdict { UNKNOWN, SPARSE, DENSE } Verdict;

/* Whether the program has touched what it holds of the chunk's worth of pages at `first`. */
static Verdict judge(const Space *space, const RunSet *free, size_t first) {
  if (first >= space_end_page(space)) {
    return UNKNOWN;
  }
  const Range *range = space_range_of_page(space, first);
  size_t length = min_size(CHUNK, range_end_page(range) - first);
  unsigned char resident[CHUNK];
  if (first < range->first_page ||
      !os_residency(range_address(range, first), length * PAGE, resident)) {
    return UNKNOWN;
  }
  size_t used = 0;
  size_t touched = 0;
  for (size_t i = 0; i < length; i++) {
    if (!run_set_has(free, first + i)) {
      used++;
      touched += resident[i] & 1;
    }
  }
  if (used < CHUNK / 2) {
    return UNKNOWN;
  }
  return touched < used / 2 ? SPARSE : DENSE;
}

/* Huge pages that exist already would look dense, so the evidence must come from above them. */
static void doubt(HugePolicy *policy, const Space *space) {
  if (policy->on) {
    withdraw(policy, space, 0);
    decide(policy, false);
    policy->doubted = align_up(policy->frontier, CHUNK);
  }
  policy->doubted = max_size(policy->doubted, 1);
  policy->credit = policy->proven = 0;
}

static void try_to_earn(HugePolicy *policy, const Space *space, const RunSet *free, Run run) {
  if (policy->credit < START || run.end <= START) {
    return;
  }
  Verdict verdict = policy->last_end >= policy->doubted + CHUNK
                        ? judge(space, free, policy->last_end - CHUNK)
                        : UNKNOWN;
  if (verdict == SPARSE || (verdict == UNKNOWN && policy->doubted != 0)) {
    doubt(policy, space);
  } else {
    policy->doubted = 0;
    decide(policy, true);
  }
}

static void keep_earning(HugePolicy *policy, const Space *space, const RunSet *free, Run run) {
  if (policy->trial != 0 && policy->frontier >= policy->trial + CHUNK) {
    if (judge(space, free, policy->trial) == SPARSE) {
      doubt(policy, space);
    } else {
      advise(space, (Run){policy->trial, policy->trial + CHUNK}, true);
    }
    policy->trial = 0;
  } else if (policy->trial == 0 && policy->credit >= max_size(FIRST_TRIAL, 4 * policy->proven)) {
    size_t trial = align_up(max_size(run.first, policy->frontier), CHUNK);
    if (trial + CHUNK <= space_end_page(space)) {
      advise(space, (Run){trial, trial + CHUNK}, false);
      policy->trial = trial;
      policy->proven += policy->credit;
      policy->credit = 0;
    }
  }
}

void huge_mapped(const HugePolicy *policy, const Space *space, Run run) {
  advise(space, run, mode() == CHOICE_AUTO ? policy->on : mode() == CHOICE_ON);
}

void huge_taking(HugePolicy *policy, const Space *space, const RunSet *free, Run run,
                 size_t fresh) {
  if (mode() != CHOICE_AUTO) {
    return;
  }
  if (!policy->on) {
    policy->credit += fresh;
    try_to_earn(policy, space, free, run);
  } else if (run.end > policy->frontier) {
    policy->credit += run_length(run) >= LARGE_RUN ? fresh : 0;
    keep_earning(policy, space, free, run);
  }
  if (policy->on) {
    open_window(policy, space, free, run);
  }
  policy->last_end = run.end;
  policy->frontier = max_size(policy->frontier, run.end);
}

void huge_split(HugePolicy *policy, const Space *space, size_t page) {
  if (mode() == CHOICE_AUTO && space_end_page(space) > START) {
    withdraw(policy, space, page);
  }
}

void huge_shrinking(HugePolicy *policy, const Space *space, size_t page) {
  if (mode() == CHOICE_AUTO && space_end_page(space) > START) {
    decide(policy, false);
    /* This heap has been large before, so it earns them back sooner. */
    policy->credit = START - CHUNK / 2;
    policy->last_end = policy->frontier = 0;
    policy->doubted = min_size(policy->doubted, page + 1);
  }
}
