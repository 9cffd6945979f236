#include "alloc/arena/idle.h"

#include "os/options.h"
#include "os/quota.h"

enum {
  /* Runs that go back between two visits to a page heap's lock. */
  RELEASE_BATCH = 32,
  /* Giving back a shorter run costs more for the system call than for the pages. */
  RUN_WORTH_A_CALL = 128 << 10,
  /* The least that the limit is taken to leave, and so the growth after which it is read again. */
  HEADROOM_MIN = 4 << 20,
  /* Where there is no limit, it is looked for again only every eight seconds. */
  UNLIMITED_TICKS = 8 * RETENTION_TICKS,
};

static struct {
  Lock lock;
  Allowance allowance; /* the lock; anyone may read it */
  size_t ceiling;      /* anyone, atomically: `held` at which the limit is reached; zero if none */
  size_t read_at;      /* anyone, atomically: `held` when that was read */
  Tick ticks;          /* whoever lets time pass: since then */
} state;

size_t idle_bytes(void) {
  size_t total = 0;
  FOR_EACH_PAGE_HEAP(heap) {
    total += load_relaxed(&heap->idle);
  }
  return total;
}

static size_t used_bytes(void) {
  return excess_of(load_relaxed(&page_source.held), idle_bytes());
}

size_t idle_headroom(void) {
  size_t ceiling = load_relaxed(&state.ceiling);
  return ceiling != 0 ? max_size(excess_of(ceiling, used_bytes()), HEADROOM_MIN) : SIZE_MAX;
}

void idle_reconsider(void) {
  FOR_EACH_PAGE_HEAP(heap) {
    store_relaxed(&heap->quota, 0);
  }
  store_relaxed(&page_heap_is_over_quota, true);
}

/* The last `added` bytes are yet to be touched, so the group has not counted them. Older pages that
   are still untouched are taken to stay so. */
static void read_limit(size_t added) {
  size_t held = load_relaxed(&page_source.held);
  store_relaxed(&state.read_at, held);
  size_t headroom = quota_headroom(idle_bytes());
  store_relaxed(&state.ceiling, headroom != SIZE_MAX ? excess_of(held, added) + headroom + 1 : 0);
  if (headroom != SIZE_MAX) {
    idle_reconsider();
  }
}

/* A small process never reads the limit. A growing one does each time that it has doubled, or has
   used an eighth of the room that was left. */
static void watch_limit(size_t added) {
  size_t read_at = load_relaxed(&state.read_at);
  size_t ceiling = load_relaxed(&state.ceiling);
  size_t step = ceiling != 0 ? excess_of(ceiling, read_at) / 8 : read_at;
  if (load_relaxed(&page_source.held) > read_at + max_size(step, HEADROOM_MIN)) {
    read_limit(added);
  }
}

static Allowance read_allowance(void) {
  return (Allowance){load_relaxed(&state.allowance.earned), load_relaxed(&state.allowance.returned),
                     load_relaxed(&state.allowance.turns)};
}

static void write_allowance(Allowance allowance) {
  store_relaxed(&state.allowance.earned, allowance.earned);
  store_relaxed(&state.allowance.returned, allowance.returned);
  store_relaxed(&state.allowance.turns, allowance.turns);
}

static void update_allowance(void (*note)(Allowance *, size_t, bool), size_t bytes,
                             bool one_block) {
  lock_acquire(&state.lock);
  Allowance allowance = read_allowance();
  note(&allowance, bytes, one_block);
  write_allowance(allowance);
  lock_release(&state.lock);
}

static size_t allowed_bytes(void) {
  size_t retain = load_relaxed(&options.retain);
  size_t headroom = idle_headroom();
  if (retain == OPTION_AUTO) {
    return allowance_bytes(read_allowance(), used_bytes(), headroom);
  }
  /* With less, a page heap would give back the pages that it has only just grown by. */
  return min_size(max_size(retain, HEADROOM_MIN / 8), headroom / 16);
}

/* Gives back about `bytes` in runs of at least `least`, the largest first. It cuts none shorter
   than `cut`. Returns how many went. */
static size_t release(PageHeap *heap, size_t bytes, size_t least, size_t cut) {
  size_t gone = 0;
  for (size_t count = RELEASE_BATCH; count == RELEASE_BATCH && gone < bytes;) {
    Run runs[RELEASE_BATCH];
    page_heap_lock(heap);
    for (count = 0; count < RELEASE_BATCH && gone < bytes; count++) {
      runs[count] = page_heap_take_idle(heap, least, max_size(bytes - gone, cut));
      if (run_length(runs[count]) == 0) {
        break;
      }
      gone += run_length(runs[count]) * PAGE;
    }
    page_heap_unlock(heap);
    source_release(&page_source, runs, count);
  }
  return gone;
}

static size_t release_from_all(size_t bytes, size_t least, size_t cut) {
  size_t gone = 0;
  FOR_EACH_PAGE_HEAP(heap) {
    gone += release(heap, excess_of(bytes, gone), least, cut);
  }
  return gone;
}

size_t idle_trim(size_t keep) {
  size_t wanted = excess_of(idle_bytes(), keep);
  size_t gone =
      wanted >= RUN_WORTH_A_CALL ? release_from_all(wanted, RUN_WORTH_A_CALL, RUN_WORTH_A_CALL) : 0;
  return gone + (gone < wanted ? release_from_all(wanted - gone, 1, 1) : 0);
}

/* Quotas let a page heap fill and drain without looking at the others. Together they stay within
   the allowance: one that needs more gets half of what is unclaimed, and if that is too little,
   the others first lose what they are not using. */
static void share_out(size_t allowed) {
  size_t claimed = 0;
  FOR_EACH_PAGE_HEAP(heap) {
    claimed += max_size(load_relaxed(&heap->idle), load_relaxed(&heap->quota));
  }
  bool is_tight = claimed + allowed / 32 > allowed;
  size_t spare = excess_of(allowed, is_tight ? idle_bytes() : claimed);
  FOR_EACH_PAGE_HEAP(heap) {
    size_t idle = load_relaxed(&heap->idle);
    if (is_tight || idle > load_relaxed(&heap->quota)) {
      size_t added = spare / (is_tight ? load_relaxed(&page_heap_count) : 2);
      store_relaxed(&heap->quota, idle + added);
      spare -= is_tight ? 0 : added;
    }
  }
}

bool idle_enforce(void) {
  size_t allowed = allowed_bytes();
  /* After a burst of over twice the allowance, keeping it all would spare few of the faults. */
  if (load_relaxed(&options.retain) == OPTION_AUTO && read_allowance().returned > allowed) {
    allowed /= 2;
  }
  bool is_over = idle_bytes() > allowed;
  if (is_over) {
    /* Short runs stay as far as they may: in a shrinking heap they will soon have merged. Others
       go whole or in huge pages, since a sliver left behind would keep its chunk mapped. */
    size_t keep = min_size(allowed - allowed / 4, used_bytes() / 8 + read_allowance().earned);
    size_t gone = release_from_all(excess_of(idle_bytes(), keep), RUN_WORTH_A_CALL, HUGE_PAGE);
    gone += idle_trim(allowed - allowed / 4);
    update_allowance(allowance_note_return, gone, false);
  }
  share_out(allowed);
  return is_over;
}

void idle_advance(Tick ticks) {
  size_t retain = load_relaxed(&options.retain);
  size_t high = 0;
  FOR_EACH_PAGE_HEAP(heap) {
    page_heap_lock(heap);
    high += heap->retention.high;
    store_relaxed(&heap->debt, 0);
    size_t going = retention_advance(&heap->retention, heap->idle, ticks);
    page_heap_unlock(heap);
    release(heap, retain == OPTION_AUTO ? going : 0, 1, 1);
  }
  lock_acquire(&state.lock);
  Allowance allowance = read_allowance();
  allowance_advance(&allowance, high, ticks);
  write_allowance(allowance);
  state.ticks += ticks;
  bool is_due = load_relaxed(&state.ceiling) != 0 || state.ticks >= UNLIMITED_TICKS;
  state.ticks = is_due ? 0 : state.ticks;
  lock_release(&state.lock);
  if (is_due && load_relaxed(&state.read_at) != 0) {
    read_limit(0);
  }
  idle_enforce();
}

void idle_note_growth(size_t bytes) {
  if (read_allowance().returned != 0) {
    update_allowance(allowance_note_demand, bytes, false);
  }
  watch_limit(bytes);
}

void idle_note_mapping(size_t bytes) {
  watch_limit(bytes);
}

void idle_note_unmapping(size_t bytes) {
  update_allowance(allowance_note_return, bytes, true);
}

bool idle_expects_reuse(const PageHeap *heap, size_t size) {
  Allowance allowance = read_allowance();
  if (load_relaxed(&heap->idle) + allowance.returned < size / 4) {
    return false;
  }
  if (allowance.returned != 0 || allowance.earned < size) {
    update_allowance(allowance_note_demand, size, true);
  }
  return size <= allowed_bytes();
}
