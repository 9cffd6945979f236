#include "alloc/arena/give.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"

/* Runs for one visit to an arena, and blocks between two looks at the clock. */
enum { RUNS_A_VISIT = 24, BLOCKS_A_STEP = 256 };

bool give_has_waiting;

/* Takes the chain's first blocks for as long as they lie in one word of one slab's bitmap. */
ALWAYS_INLINE BlockRun gather_run(Chain *chain, size_t end) {
  char *block = chain->head;
  const Range *range = range_of(block);
  PageEntry entry = likely(range != NULL) ? entry_read(entry_in(range, block)) : (PageEntry){0};
  if (unlikely(entry.word == 0)) {
    misuse_no_block(block, "free");
  }
  uint32_t offset = entry_offset(entry, block);
  SizeClass size_class = entry_class(entry);
  size_class =
      size_class == CLASS_INDIRECT ? page_in(range, block - offset)->size_class : size_class;
  char *next = block_checked_next(block);
  size_t count = chain->count - 1;
  BlockRun run = {block, 1, 0, 1};
  if (class_has_slabs(size_class) && count != end &&
      (uintptr_t)next - (uintptr_t)block + UINT16_MAX < 2 * UINT16_MAX) {
    ClassInfo info = class_info[size_class];
    size_t index = class_block_index(size_class, offset);
    char *base = block - index % 64 * info.size;
    size_t span = min_size(64, info.blocks - align_down(index, 64)) * info.size;
    uint64_t bits = (uint64_t)1 << index % 64;
    for (size_t place; count != end && (place = (uintptr_t)next - (uintptr_t)base) < span;
         count--) {
      uint64_t bit = (uint64_t)1 << class_block_index(size_class, (uint32_t)place);
      if (unlikely((bits & bit) != 0)) {
        misuse_freed_block(next, "free");
      }
      bits |= bit;
      next = block_checked_next(next);
    }
    run = (BlockRun){base + (size_t)lowest_bit(bits) * info.size, bits >> lowest_bit(bits),
                     info.size, (uint32_t)(chain->count - count)};
  }
  *chain = (Chain){next, count};
  return run;
}

/* The slab that a run was gathered from may have become mixed pages since, each with its own entry.
 */
ALWAYS_INLINE void give_run(Arena *arena, BlockRun run, PageEntry entry, Extent *joined) {
  SizeClass size_class = entry_class(entry);
  if (likely(class_has_slabs(size_class) || size_class == CLASS_INDIRECT)) {
    uint32_t offset = entry_offset(entry, run.first);
    const Range *range = range_of(run.first);
    Page *slab = page_in(range, run.first - offset);
    if (unlikely(!class_starts_block(slab->size_class, offset))) {
      misuse_no_block(run.first, "free");
    }
    slab_give(arena, page_id_in(range, run.first - offset), slab,
              class_block_index(slab->size_class, offset), run, joined);
  } else if (size_class == CLASS_MIXED) {
    for (; run.bits != 0; run.bits &= run.bits - 1) {
      mixed_give(arena->home, run.first + (size_t)lowest_bit(run.bits) * run.size);
    }
  } else {
    extent_give(arena, run.first, joined);
  }
}

static NOINLINE void leave_in_inbox(SharedArena *shared, BlockRun run) {
  void *next = load_relaxed(&shared->inbox[0]);
  char *last = run_link(run, next);
  while (!__atomic_compare_exchange_n(&shared->inbox[0], &next, run.first, true, __ATOMIC_SEQ_CST,
                                      __ATOMIC_RELAXED)) {
    block_link(last, next);
  }
  if (!__atomic_load_n(&give_has_waiting, __ATOMIC_SEQ_CST)) {
    store_relaxed(&give_has_waiting, true);
  }
}

ALWAYS_INLINE bool lock_to_give(Arena *arena, bool must) {
  if (unlikely(must || arena->is_private)) {
    arena_lock(arena);
    return true;
  }
  return likely(arena_try_lock(arena, false)) ||
         (load_relaxed(&arena->home->inbox[0]) == NULL && arena_try_lock(arena, true));
}

/* Each pass serves the first run's arena, and moves the others' runs to the front. */
static void give_runs(BlockRun *runs, size_t count, bool must) {
  while (count != 0) {
    PageEntry entry;
    Arena *arena = arena_of(runs[0].first, &entry);
    bool is_locked = lock_to_give(arena, must);
    Extent joined = {0};
    size_t others = 0;
    for (size_t i = 0; i < count; i++) {
      if (unlikely(arena_of(runs[i].first, &entry) != arena)) {
        runs[others++] = runs[i];
      } else if (likely(is_locked)) {
        give_run(arena, runs[i], entry, &joined);
      } else {
        leave_in_inbox(arena->home, runs[i]);
      }
    }
    if (likely(is_locked)) {
      page_heap_give_joined(&arena->home->heap, &joined, (Extent){0});
      arena_unlock(arena);
    }
    count = others;
  }
}

static Chain give_some(Chain chain, size_t count, bool must) {
  size_t end = excess_of(chain.count, count);
  while (chain.count != end && chain.head != NULL) {
    BlockRun runs[RUNS_A_VISIT];
    size_t gathered = 0;
    do {
      runs[gathered++] = gather_run(&chain, end);
    } while (gathered < RUNS_A_VISIT && chain.count != end && chain.head != NULL);
    give_runs(runs, gathered, must);
  }
  return chain;
}

Chain give_chain(Chain chain, size_t count) {
  return give_some(chain, count, false);
}

void give_block(void *block) {
  give_runs(&(BlockRun){block, 1, 0, 1}, 1, false);
}

bool give_to_transfer(SizeClass size_class, Chain chain) {
  Arena *arena = load_relaxed(&shared_arenas_end) > 1 ? arena_of(chain.head, &(PageEntry){0})
                                                      : load_relaxed(&arenas[0]);
  Transfer *transfer = &arena->home->transfer;
  TransferAnswer answer = transfer_put(transfer, size_class, chain);
  if (answer == TRANSFER_TAKEN) {
    return true;
  }
  give_chain(chain, SIZE_MAX);
  for (size_t i = 0; answer == TRANSFER_CLOSED && i < TRANSFER_PLACES; i++) {
    give_chain(transfer_remove(transfer, size_class), SIZE_MAX);
  }
  return false;
}

/* What the deadline leaves of a chain waits in the second place, since its last block is unknown.
 */
static bool give_inbox(SharedArena *shared, Deadline deadline) {
  bool must = deadline == NO_DEADLINE;
  for (size_t i = COUNT_OF(shared->inbox); i-- > 0;) {
    if (__atomic_load_n(&shared->inbox[i], __ATOMIC_SEQ_CST) == NULL) {
      continue;
    }
    if (!must && lock_is_held(&shared->arena.lock)) {
      return false;
    }
    Chain chain = {__atomic_exchange_n(&shared->inbox[i], NULL, __ATOMIC_ACQUIRE), SIZE_MAX};
    while ((chain = give_some(chain, BLOCKS_A_STEP, must)).head != NULL) {
      void *none = NULL;
      if (deadline_has_passed(deadline) &&
          __atomic_compare_exchange_n(&shared->inbox[1], &none, chain.head, false, __ATOMIC_SEQ_CST,
                                      __ATOMIC_RELAXED)) {
        return false;
      }
    }
  }
  return true;
}

bool give_inboxes(Deadline deadline) {
  bool is_done = true;
  if (deadline == NO_DEADLINE || load_relaxed(&give_has_waiting)) {
    __atomic_store_n(&give_has_waiting, false, __ATOMIC_SEQ_CST);
    FOR_EACH_SHARED_ARENA(shared) {
      is_done &= give_inbox(shared, deadline);
    }
  }
  if (!is_done) {
    store_relaxed(&give_has_waiting, true);
  }
  return is_done;
}

bool give_transfers(Deadline deadline) {
  FOR_EACH_SHARED_ARENA(shared) {
    /* Other threads may be adding chains all the while. */
    for (size_t left = (size_t)CLASSES_END * TRANSFER_PLACES;
         left != 0 && load_relaxed(&shared->transfer.weight) != 0; left--) {
      if (deadline_has_passed(deadline)) {
        return false;
      }
      Chain chain = transfer_remove_any(&shared->transfer);
      left = chain.count != 0 ? left : 1;
      give_some(chain, SIZE_MAX, deadline == NO_DEADLINE);
    }
  }
  return give_inboxes(deadline);
}

ALWAYS_INLINE void give_list(Arena *arena, PageId *list) {
  for (PageId id; (id = *list) != 0;) {
    if (page_at(id)->size_class == CLASS_UNCACHED) {
      give_block(page_address(id));
    } else {
      slab_dissolve(arena, id, NULL);
    }
  }
}

void give_whole_arena(Arena *arena) {
  give_list(arena, &arena->full);
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    give_list(arena, &arena->classes[size_class].partial);
  }
}
