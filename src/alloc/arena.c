#include "alloc/arena.h"

Arena *arenas[ARENA_IDS];
bool arenas_have_collapsed;

/* A smaller fall leaves too little behind to go looking for. */
enum { COLLAPSE_MIN = 8 << 20 };

/* A depot holds this much, and a share of what its arena has in use. */
enum { DEPOT_BASE = 256 << 10, DEPOT_SHARE_DIVISOR = 32 };

/* Threads that take turns on a processor trade blocks in bursts, and need more. All depots
   together can earn this much by bursts, and the first part of it by any overflow. */
enum { DEPOT_EXTRA_TOTAL = 5 << 20, DEPOT_EXTRA_EASY = 2 << 20, DEPOT_EXTRA_STEP = 512 << 10 };
static size_t depot_extra_granted; /* anyone, atomically */

static size_t depot_room(const Arena *arena) {
  return DEPOT_BASE + arena->depot.extra + arena->used / DEPOT_SHARE_DIVISOR;
}

/* The arena's threads want batches after all. If a whole burst was refused, the next will fit. */
static void reopen(Arena *arena) {
  Depot *depot = &arena->depot;
  size_t granted = load_relaxed(&depot_extra_granted);
  size_t more = min_size(depot->refused + DEPOT_EXTRA_STEP, DEPOT_EXTRA_TOTAL - granted);
  if ((granted < DEPOT_EXTRA_EASY || depot->refused > depot_room(arena)) &&
      __atomic_compare_exchange_n(&depot_extra_granted, &granted, granted + more, false,
                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    depot->extra += more;
  }
  depot->refused = 0;
}

static void forfeit_extra(Depot *depot) {
  __atomic_sub_fetch(&depot_extra_granted, depot->extra, __ATOMIC_RELAXED);
  depot->extra = 0;
}

static void enter(Arena *arena) {
  lock_acquire(&arena->lock);
  arena->visits++;
}

static void leave(Arena *arena) {
  lock_release(&arena->lock);
}

static void add_used(Arena *arena, size_t bytes) {
  store_relaxed(&arena->used, arena->used + bytes);
}

/* After blocks have gone back to the slabs or the plot. */
static void settle(Arena *arena, size_t freed) {
  arena->high = max_size(arena->high, arena->used);
  store_relaxed(&arena->used, arena->used - freed);
  if (unlikely(arena->high > 2 * arena->used + COLLAPSE_MIN) && !arena->is_annex &&
      !arena->is_private) {
    arena->high = 0;
    store_relaxed(&arenas_have_collapsed, true);
  }
  plot_settle(&arena->plot, arena->used);
}

void arena_init(Arena *arena, ArenaId id) {
  arena->plot.owner = id;
  if (id > SHARED_ARENAS_MAX) {
    arena->is_private = true;
    arena->slabs.first_kind = KIND_PRIVATE;
  }
  store_release(&arenas[id], arena);
}

static Batch cut_batch(Arena *arena, size_t size, size_t wanted) {
  Block head;
  Block *last = &head;
  uint32_t count = 0;
  while (count < wanted) {
    Span row = plot_take_row(&arena->plot, size, wanted - count);
    if (row.start == NULL) {
      break;
    }
    for (char *block = row.start; block < row.end; block += size, count++) {
      block_link(last, (Block *)block);
      last = (Block *)block;
    }
  }
  block_link(last, LIST_END);
  return (Batch){block_next(&head), count, (uint32_t)size};
}

Batch arena_take_batch(Arena *arena, SizeClass size_class, size_t size, size_t wanted) {
  enter(arena);
  if (unlikely(arena->depot.refused != 0)) {
    reopen(arena);
  }
  Batch waiting = depot_take(&arena->depot, size_class);
  if (waiting.size >= size) {
    leave(arena);
    return waiting;
  }
  Batch batch = size_class <= SMALL_CLASSES
                    ? slabs_take(&arena->slabs, &arena->plot, size_class, wanted)
                    : cut_batch(arena, size, wanted);
  add_used(arena, batch_bytes(batch));
  leave(arena);
  if (waiting.count != 0) {
    arena_dissolve(size_class, waiting); /* from before the class's size last grew */
  }
  return batch;
}

/* A link that leads outside every arena has been overwritten. */
static const Range *range_of_free_block(const Block *block) {
  const Range *range = supply_range(block);
  if (unlikely(is_misaligned(block) || range == NULL || owner_at(range, block) == 0)) {
    block_damaged(block);
  }
  return range;
}

/* Frees the list's blocks that belong to `arena`, and returns a list of the others. */
static Block *dissolve_own(Arena *arena, SizeClass size_class, Block *block) {
  Block *others = LIST_END;
  size_t freed = 0;
  while (block != LIST_END) {
    const Range *range = range_of_free_block(block);
    Block *next = block_next(block);
    if (unlikely(owner_at(range, block) != arena->plot.owner)) {
      block_link(block, others);
      others = block;
    } else if (size_class > SMALL_CLASSES) {
      freed += header_size(header_of(block));
      fit_free(&arena->plot.fit, block);
    } else {
      Block *last = block;
      size_t count = 1;
      /* The count ends a list that a double free has made into a loop. */
      for (; ((uintptr_t)next ^ (uintptr_t)block) < SLAB && count <= SLAB / ALIGNMENT; count++) {
        last = next;
        next = block_next(next);
      }
      freed += count * small_size(size_class);
      slabs_give(&arena->slabs, &arena->plot, range, block, last, count);
    }
    block = next;
  }
  settle(arena, freed);
  return others;
}

static Arena *home_of(const Block *block) {
  return arena_at(range_of_free_block(block), block);
}

void arena_dissolve(SizeClass size_class, Batch batch) {
  for (Block *block = batch.first; block != LIST_END;) {
    Arena *arena = home_of(block);
    enter(arena);
    block = dissolve_own(arena, size_class, block);
    leave(arena);
  }
}

void arena_empty_depot(Arena *arena) {
  for (SizeClass size_class = 1; size_class < CLASSES;) {
    enter(arena);
    while (size_class < CLASSES - 1 && arena->depot.waiting[size_class] == 0) {
      size_class++;
    }
    Batch batch = depot_take(&arena->depot, size_class);
    leave(arena);
    arena_dissolve(size_class, batch);
    size_class += batch.count == 0;
  }
}

bool arena_give_batch(const Arena *from, SizeClass size_class, Batch batch) {
  Arena *home = home_of(batch.first);
  if (home != from && load_relaxed(&home->threads) != 0) {
    enter(home);
    Depot *depot = &home->depot;
    bool was_closed = depot->refused != 0;
    bool kept =
        !was_closed && depot->bytes < depot_room(home) && depot_put(depot, size_class, batch);
    depot->refused += kept ? 0 : batch_bytes(batch);
    if (depot->refused > 4 * DEPOT_EXTRA_TOTAL && depot->extra != 0) {
      forfeit_extra(depot);
    }
    leave(home);
    if (kept) {
      return true;
    }
    if (!was_closed) {
      /* Nobody is collecting, and scattered blocks would pin far more than their own size. */
      arena_empty_depot(home);
    }
  }
  arena_dissolve(size_class, batch);
  return false;
}

void *arena_take_medium(Arena *arena, size_t size, size_t alignment, Span *zero) {
  enter(arena);
  Block *block = plot_take(&arena->plot, size, alignment, zero);
  if (block != NULL) {
    block->key = 0;
    add_used(arena, size);
  }
  leave(arena);
  return block;
}

bool arena_resize_medium(Arena *arena, void *block, size_t least, size_t wanted) {
  enter(arena);
  size_t before = header_size(header_of(block));
  bool resized = plot_resize(&arena->plot, block, least, wanted);
  add_used(arena, header_size(header_of(block)));
  settle(arena, before);
  leave(arena);
  return resized;
}

void arena_give_medium(Arena *arena, void *block) {
  enter(arena);
  size_t size = header_size(header_of(block));
  fit_free(&arena->plot.fit, block);
  settle(arena, size);
  leave(arena);
}

bool arena_holds_free(Arena *arena, SizeClass size_class, const Block *block) {
  const Range *range = supply_range(block);
  enter(arena);
  bool held = depot_holds(&arena->depot, size_class, block);
  if (!held && size_class <= SMALL_CLASSES && arena_at(range, block) == arena) {
    const Slab *slab = slab_at(range, block);
    held = list_contains(slab_first_free(slab, slab_start(block)), slab->free, block);
  }
  leave(arena);
  return held;
}

void arena_trim(Arena *arena) {
  enter(arena);
  forfeit_extra(&arena->depot);
  slabs_trim(&arena->slabs, &arena->plot);
  plot_trim(&arena->plot);
  leave(arena);
}
