#include "alloc/arena/refill.h"

#include "alloc/arena/growth.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"

enum {
  /* A smaller class fills its one-page slab soon, and is too common to serve slowly. */
  FIRST_SIZE_LEAST = 144,
  /* Blocks that are packed in all, at a millisecond's cost: about what their slabs' page faults
     would be. */
  FIRST_BLOCKS = 16 << 10,
  /* In a larger heap the slabs' free space no longer shows. */
  FIRST_BYTES = 4 << 20,
  /* Each look at another arena may be a cache miss. */
  NEIGHBOURS = 3,
};

/* The first arena's lock: how many have been, in all and then by class. Anyone may read it. */
static uint16_t first_blocks[SLAB_CLASSES_END];

ALWAYS_INLINE void start_batch(BlockBatch *batch, Request request, size_t wanted) {
  batch->size_class = class_of(request.size);
  batch->wanted = wanted;
  /* A thread that goes on reusing its first small block must not be sharing a line with another. */
  batch->wants_lines = request.is_first && request.size < FIRST_SIZE_LEAST && !os_single_threaded();
  batch->taken = batch->run_count = 0;
}

/* Only the first arena packs them: a process with more is no small one. A class goes on until it
   has had a block for each four bytes of its size, since the slabs of a larger one cost more. */
void *refill_take_first(ArenaChoice *choice, Request request) {
  SizeClass size_class = class_of(request.size);
  Arena *arena = choice->arena;
  if (likely(load_relaxed(&first_blocks[0]) >= FIRST_BLOCKS) || arena->id != 0 ||
      pages_held(&alloc_pages) > FIRST_BYTES || request.size < FIRST_SIZE_LEAST ||
      request_alignment(request) > ALIGNMENT ||
      load_relaxed(&first_blocks[size_class]) >= class_size(size_class) / 4 ||
      !arena_try_lock(arena, false)) {
    return NULL;
  }
  BlockBatch batch;
  start_batch(&batch, request, 1);
  mixed_take(arena->home, &batch);
  if (batch.taken == 0) {
    Request page = {.size = PAGE, .alignment_shift = PAGE_SHIFT, .may_grow = true};
    Extent cut = growth_cut(arena->home, page, 1, true, &(Extent){0});
    mixed_take(arena->home, &batch); /* A hole may have come while the lock was released. */
    if (cut.start != cut.end && batch.taken != 0) {
      page_heap_give(&arena->home->heap, cut);
    } else if (cut.start != cut.end) {
      mixed_add_page(arena->home, (PageId)(cut.start / PAGE));
      mixed_take(arena->home, &batch);
    }
  }
  counter_add(&first_blocks[size_class], batch.taken);
  counter_add(&first_blocks[0], batch.taken);
  arena_unlock(arena);
  return batch.taken != 0 ? batch.runs[0].first : NULL;
}

/* Looks at this many other arenas, for spare blocks in slabs or else for holes. */
static NOINLINE void borrow(const Arena *own, BlockBatch *batch, size_t others, bool may_mix) {
  SizeClass size_class = batch->size_class;
  size_t end = load_acquire(&shared_arenas_end);
  for (size_t i = 1; i <= others && i < end && batch->taken == 0; i++) {
    Arena *other = load_acquire(&arenas[(own->id + i) % end]);
    bool has_slabs = other != NULL && load_relaxed(&other->classes[size_class].spare) >
                                          2U * class_info[size_class].blocks;
    if ((has_slabs || (other != NULL && may_mix && mixed_may_fit(other->home, size_class))) &&
        arena_try_lock(other, false)) {
      has_slabs ? slab_take(other, batch) : mixed_take(other->home, batch);
      arena_unlock(other);
    }
  }
}

Chain refill_take(ArenaChoice *choice, Request request, size_t wanted) {
  BlockBatch batch;
  Arena *arena = arena_lock_chosen(choice);
  if (unlikely(arena->limit != 0)) {
    wanted = min_size(wanted, arena_room(arena, request.replaces) / rounded_size(request.size));
  }
  start_batch(&batch, request, wanted);
  do {
    slab_take(arena, &batch);
  } while (batch.taken == 0 && !arena->is_private && growth_wait_for_crowd(arena->home));
  bool may_mix =
      request_alignment(request) <= ALIGNMENT && (!batch.wants_lines || request.may_grow);
  if (batch.taken == 0 && !arena->is_private && arena->home->heap.idle <= HUGE_PAGE) {
    borrow(arena, &batch, NEIGHBOURS,
           false); /* Its last free pages may be needed for other sizes. */
  }
  if (batch.taken == 0 && wanted != 0) {
    /* Other threads must not take the same room under a limit while the lock is released. */
    size_t promised = arena->is_private ? wanted * rounded_size(request.size) : 0;
    counter_add(&arena->out, promised);
    slab_take_new(arena, &batch, request.may_grow);
    counter_add(&arena->out, -promised);
  }
  bool goes_on = unlikely(batch.taken == 0) && !arena->is_private;
  if (goes_on && may_mix) {
    mixed_take(arena->home, &batch);
  }
  arena_unlock(arena);
  if (goes_on) {
    borrow(arena, &batch, SHARED_ARENAS_MAX, may_mix);
  }
  for (size_t i = 0; i < batch.run_count; i++) {
    run_link(batch.runs[i], class_size(batch.size_class),
             i + 1 < batch.run_count ? batch.runs[i + 1].first : NULL);
  }
  return (Chain){batch.taken != 0 ? batch.runs[0].first : NULL, batch.taken};
}
