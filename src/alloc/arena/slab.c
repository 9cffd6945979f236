#include "alloc/arena/slab.h"

#include "alloc/arena/growth.h"

enum { WORDS = SLAB_BLOCKS_MAX / 64 };

/* A shared arena's full slabs are on no list. */
static void enlist(Arena *arena, PageId id, Page *slab) {
  SlabClass *slabs = &arena->classes[slab->size_class];
  if (slab->count != 0) {
    page_list_append(&slabs->partial, id);
    slabs->listed++;
    store_relaxed(&slab->listed_in, arena->is_private ? 0 : arena->home->heap.tag);
  } else if (unlikely(arena->is_private)) {
    page_list_append(&arena->full, id);
  }
}

static void leave_partial(SlabClass *slabs, PageId id, Page *slab) {
  page_list_remove(&slabs->partial, id);
  slabs->listed--;
  store_relaxed(&slab->listed_in, 0);
}

static void delist(Arena *arena, PageId id, Page *slab) {
  if (slab->count != 0) {
    leave_partial(&arena->classes[slab->size_class], id, slab);
  } else if (unlikely(arena->is_private)) {
    page_list_remove(&arena->full, id);
  }
}

/* Four blocks from a multiple of four make whole cache lines. */
static uint64_t whole_lines(uint64_t bits) {
  bits &= bits >> 1;
  return (bits & bits >> 2 & 0x1111111111111111) * 15;
}

/* Takes the lowest of the `offered` bits of a word, as far as they are wanted. */
ALWAYS_INLINE void take_bits(BlockBatch *batch, char *start, Page *slab, size_t word,
                             uint64_t offered) {
  uint64_t left = offered;
  size_t count = 0;
  uint64_t from_lowest = offered >> lowest_bit(offered);
  if ((from_lowest & (from_lowest + 1)) == 0) { /* all in a row */
    count = min_size(highest_bit(from_lowest) + 1, batch->wanted);
    left ^= low_bits(count) << lowest_bit(offered);
  } else {
    for (; left != 0 && count < batch->wanted; left &= left - 1) {
      count++;
    }
  }
  store_relaxed(&slab->bits[word], slab->bits[word] ^ offered ^ left);
  slab->count = (uint16_t)(slab->count - count);
  size_t index = word * 64 + lowest_bit(offered);
  batch_add(batch, start + index * class_size(batch->size_class),
            (offered ^ left) >> lowest_bit(offered), count);
}

/* A thread that takes only a part of a slab gets cache lines to itself, where there are any. */
static void take_from_slab(BlockBatch *batch, char *start, Page *slab) {
  bool is_part = slab->count > batch->wanted && batch->wanted % 4 == 0;
  for (size_t word = 0; (is_part || batch->wants_lines) && batch_has_room(batch) && word < WORDS;
       word++) {
    if (whole_lines(slab->bits[word]) != 0) {
      take_bits(batch, start, slab, word, whole_lines(slab->bits[word]));
    }
  }
  for (size_t word = 0; !batch->wants_lines && slab->count != 0 && batch_has_room(batch); word++) {
    if (slab->bits[word] != 0) {
      take_bits(batch, start, slab, word, slab->bits[word]);
    }
  }
}

/* Refills go on in address order where they can, so that what a program builds in the holes is
   read in the order that processors prefetch. */
static void go_on_after(Arena *arena, PageId id, SizeClass size_class) {
  PageId next = id + class_info[size_class].pages;
  if (!arena->is_private && next < range_end_page(space_range_of_page(&alloc_pages.space, id)) &&
      load_relaxed(&page_at(next)->listed_in) == arena->home->heap.tag &&
      page_at(next)->size_class == size_class) {
    arena->classes[size_class].partial = next;
  }
}

void slab_take(Arena *arena, BlockBatch *batch) {
  SlabClass *slabs = &arena->classes[batch->size_class];
  size_t before = batch->taken;
  for (PageId id; (id = slabs->partial) != 0 && batch_has_room(batch);) {
    Page *slab = page_at(id);
    take_from_slab(batch, page_address(id), slab);
    if (slab->count == 0) {
      leave_partial(slabs, id, slab);
      enlist(arena, id, slab);
      go_on_after(arena, id, batch->size_class);
    } else if (batch->wants_lines) {
      break;
    }
  }
  store_relaxed(&slabs->warmth, RETENTION_TICKS + 1);
  counter_add(&slabs->spare, before - batch->taken);
  arena_count_out(arena, batch->size_class, (ptrdiff_t)(batch->taken - before));
}

static void create(Arena *arena, PageId id, BlockBatch *batch) {
  ClassInfo info = class_info[batch->size_class];
  char *start = page_address(id);
  Page *slab = page_at(id);
  page_describe(slab, arena->id, batch->size_class);
  slab->count = info.blocks;
  for (size_t word = 0; word < WORDS; word++) {
    store_relaxed(&slab->bits[word],
                  info.blocks > word * 64 ? low_bits(min_size(info.blocks - word * 64, 64)) : 0);
  }
  page_map_set((size_t)id * PAGE, info.pages,
               arena->is_private ? CLASS_INDIRECT : batch->size_class);
  take_from_slab(batch, start, slab);
  enlist(arena, id, slab);
  if (batch->wants_lines && slab->count != 0) {
    arena->classes[batch->size_class].partial = id; /* The next such batch looks only there. */
  }
  counter_add(&arena->classes[batch->size_class].spare, slab->count);
  counter_add(&arena->slab_bytes, (size_t)info.pages * PAGE);
  arena_count_out(arena, batch->size_class, info.blocks - slab->count);
}

/* Several slabs are cut at once, where the free extent that best fits one has room for them. */
void slab_take_new(Arena *arena, BlockBatch *batch, bool may_grow) {
  ClassInfo info = class_info[batch->size_class];
  Request request = request_of((size_t)info.pages * PAGE, PAGE, false);
  request.may_grow = may_grow;
  size_t most = min_size(batch->wanted / info.blocks,
                         (BATCH_RUNS_MAX - batch->run_count) / ((info.blocks + 63U) / 64));
  if (unlikely(arena->is_private)) {
    arena_unlock(arena);
    arena_lock(&arena->home->arena);
  }
  Extent cut = growth_cut(arena->home, request, most, true, &(Extent){0});
  if (unlikely(arena->is_private)) {
    arena_unlock(&arena->home->arena);
    arena_lock(arena);
  }
  for (size_t id = cut.start / PAGE; id < cut.end / PAGE; id += info.pages) {
    create(arena, (PageId)id, batch);
  }
}

void slab_remove(Arena *arena, PageId id, Page *slab) {
  delist(arena, id, slab);
  counter_add(&arena->classes[slab->size_class].spare, -slab->count);
  counter_add(&arena->slab_bytes, -(size_t)class_info[slab->size_class].pages * PAGE);
}

void slab_dissolve(Arena *arena, PageId id, Extent *joined) {
  Page *slab = page_at(id);
  Run run = {id, id + class_info[slab->size_class].pages};
  slab_remove(arena, id, slab);
  page_map_set((size_t)id * PAGE, run_length(run), CLASS_NONE);
  if (likely(!arena->is_private)) {
    page_heap_give_joined(&arena->home->heap, joined, extent_of_run(run));
    return;
  }
  arena_lock(&arena->home->arena);
  page_heap_give(&arena->home->heap, extent_of_run(run));
  arena_unlock(&arena->home->arena);
}

void slab_relist(Arena *arena, PageId id, Page *slab, size_t freed, Extent *joined) {
  if (slab->count + freed == class_info[slab->size_class].blocks) {
    counter_add(&arena->classes[slab->size_class].spare, -freed);
    slab_dissolve(arena, id, joined);
  } else {
    delist(arena, id, slab);
    slab->count = (uint16_t)freed;
    enlist(arena, id, slab);
  }
}
