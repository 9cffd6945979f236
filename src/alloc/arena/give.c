#include "alloc/arena/give.h"

#include "alloc/arena/extent.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"

/* Blocks for one visit to an arena. */
enum { BLOCKS_A_VISIT = 256 };

bool give_has_waiting;

/* Cuts the first `count` blocks off a list that has so many, or else all. *last is their last. */
static Chain split(Chain *list, size_t count, void **last) {
  Chain front = {list->head, 0};
  void *next = list->head;
  do {
    next = block_checked_next(*last = next);
  } while (++front.count != count && next != NULL);
  *list = (Chain){next, list->count - front.count};
  block_link(*last, NULL);
  return front;
}

static NOINLINE void leave_in_inbox(SharedArena *shared, Chain *chain, size_t count) {
  void *last = NULL;
  void *first = split(chain, count, &last).head;
  void *next = load_relaxed(&shared->inbox[0]);
  do {
    block_link(last, next);
  } while (!__atomic_compare_exchange_n(&shared->inbox[0], &next, first, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED));
  if (!__atomic_load_n(&give_has_waiting, __ATOMIC_SEQ_CST)) {
    store_relaxed(&give_has_waiting, true);
  }
}

ALWAYS_INLINE bool lock_to_give(Arena *arena, bool must) {
  if (likely(arena_try_lock(arena, false))) {
    return true;
  }
  if (must || arena->is_private) {
    arena_lock(arena);
    return true;
  }
  return load_relaxed(&arena->home->inbox[0]) == NULL && arena_try_lock(arena, true);
}

/* Frees those of the chain's blocks, but the last `kept`, that are this locked arena's. Returns the
   others. Another arena's slab may become mixed pages meanwhile, and its descriptor be purged. */
ALWAYS_INLINE Chain give_to_arena(Arena *arena, Chain *chain, size_t kept) {
  Chain others = {0};
  Extent joined = {0};
  do {
    char *block = chain->head;
    Position position = position_of(block);
    const PageEntry *place = entry_at(position / PAGE);
    PageEntry entry = entry_read(place);
    uint32_t offset = entry_offset(entry, block);
    SizeClass size_class = entry_class(entry);
    if (unlikely(!entry_may_lead_to_block(entry, offset))) {
      misuse_no_block(block, "free");
    }
    PageId id = (PageId)((position - offset) / PAGE);
    Page *page = page_at(id);
    bool is_own = load_acquire(&page->arena) == arena->id && entry_read(place).word == entry.word;
    if (likely(is_own && (class_has_slabs(size_class) || size_class == CLASS_INDIRECT))) {
      slab_give(arena, id, page, block - offset, chain, kept, &joined);
      continue;
    }
    *chain = (Chain){block_checked_next(block), chain->count - 1};
    if (!is_own) {
      block_link(block, others.head);
      others = (Chain){block, others.count + 1};
    } else if (size_class == CLASS_MIXED) {
      mixed_give(arena->home, block);
    } else {
      extent_give(arena, position, page, &joined);
    }
  } while (chain->count != kept && chain->head != NULL);
  page_heap_give_joined(&arena->home->heap, &joined, (Extent){0});
  return others;
}

static Chain give_some(Chain chain, size_t count, bool must) {
  size_t kept = excess_of(chain.count, count);
  for (Chain others = {0}; others.count != 0 || (chain.count != kept && chain.head != NULL);) {
    bool is_rest = others.count != 0;
    Chain part = is_rest ? others : chain;
    size_t left = is_rest ? 0 : max_size(kept, excess_of(chain.count, BLOCKS_A_VISIT));
    Arena *arena = arena_of(part.head, &(PageEntry){0});
    others = (Chain){0};
    if (likely(lock_to_give(arena, must))) {
      others = give_to_arena(arena, &part, left);
      arena_unlock(arena);
    } else {
      leave_in_inbox(arena->home, &part, part.count - left);
    }
    chain = is_rest ? chain : part;
  }
  return chain;
}

Chain give_chain(Chain chain, size_t count) {
  return give_some(chain, count, false);
}

/* An extent goes without being touched, if it can. */
void give_block(void *block) {
  PageEntry entry;
  Arena *arena = arena_of(block, &entry);
  if (entry_class(entry) >= SLAB_CLASSES_END && entry_class(entry) <= CLASS_UNCACHED) {
    Position position = position_of(block);
    Page *page = page_at(position / PAGE);
    if (likely(lock_to_give(arena, false))) {
      Extent joined = {0};
      extent_give(arena, position, page, &joined);
      page_heap_give_joined(&arena->home->heap, &joined, (Extent){0});
      arena_unlock(arena);
      return;
    }
    page->slack = SLACK_FREED;
  }
  block_link(block, NULL);
  give_some((Chain){block, 1}, 1, false);
}

bool give_to_transfer(SizeClass size_class, Chain *list, size_t count) {
  Arena *arena = load_relaxed(&shared_arenas_end) > 1 ? arena_of(list->head, &(PageEntry){0})
                                                      : load_relaxed(&arenas[0]);
  Transfer *transfer = &arena->home->transfer;
  if (transfer_is_closed(transfer, size_class)) {
    *list = give_chain(*list, count);
    return false;
  }
  Chain chain = split(list, count, &(void *){0});
  if (transfer_put(transfer, size_class, chain, arena_in_use(arena->home))) {
    return true;
  }
  for (size_t i = 0; i <= TRANSFER_PLACES && chain.count != 0; i++) {
    give_chain(chain, SIZE_MAX);
    chain = i < TRANSFER_PLACES ? transfer_remove(transfer, size_class) : chain;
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
    while ((chain = give_some(chain, BLOCKS_A_VISIT, must)).head != NULL) {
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
