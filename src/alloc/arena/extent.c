#include "alloc/arena/extent.h"

#include "alloc/arena/growth.h"
#include "os/probe.h"
#include "pages/purge.h"

#include <string.h>

ALWAYS_INLINE void count_bytes(PageHeap *heap, SizeClass size_class, size_t change) {
  counter_add(&heap->extent_bytes[size_class - SLAB_CLASSES_END], change);
  counter_add(&heap->in_extents, change);
}

/* The lock of the arena's home is held. */
ALWAYS_INLINE char *describe(const Arena *arena, Extent extent) {
  size_t size = extent.end - extent.start;
  SizeClass size_class = size <= CLASS_MAX && !arena->is_private ? class_of(size) : CLASS_UNCACHED;
  Page *page = page_at(extent.start / PAGE);
  page_describe(page, arena->id, size_class);
  page->size = size;
  page->slack = 0;
  page_map_set(extent.start, 1, size_class);
  count_bytes(&arena->home->heap, size_class, size);
  return position_address(extent.start);
}

/* Under a limit, room matters more than a class that a cache would take. */
static size_t size_for(const Arena *arena, size_t size) {
  size = max_size(size, SLAB_MAX + 1);
  return unlikely(load_relaxed(&arena->limit) != 0) ? align_up(size, EXTENT_UNIT)
                                                    : rounded_size(size);
}

/* Free pages that their last holder never touched are not resident, and writing would make them so.
   Finding out costs a twentieth of writing a MiB. */
static void clear(char *start, size_t size) {
  enum { SAMPLES = 4 };
  size_t stride = size / SAMPLES;
  if (size >= MIB && probe_touched_pages(start + stride / 2, SAMPLES, stride) < SAMPLES) {
    pages_wipe(&alloc_pages, start, size);
  } else {
    memset(start, 0, size);
  }
}

/* The lock of the arena's home is held on entry, and is released. */
ALWAYS_INLINE char *cut_and_unlock(const Arena *arena, Request request) {
  Extent stale;
  Extent cut = growth_cut(arena->home, request, 1, false, &stale);
  char *block = likely(cut.start != cut.end) ? describe(arena, cut) : NULL;
  arena_unlock(&arena->home->arena);
  if (request.zeroed && block != NULL) {
    stale = (Extent){max_size(stale.start, cut.start), min_size(stale.end, cut.end)};
    clear(block + min_size(stale.start - cut.start, request.size), extent_length(stale));
  } else if (block != NULL && (request.size <= CLASS_MAX || arena->is_private)) {
    key_clear(block);
  }
  return block;
}

/* It starts on a page, whose descriptor's links are then its alone. */
static NOINLINE void *take_private(Arena *arena, Request request) {
  request.alignment_shift = max_size(request.alignment_shift, PAGE_SHIFT) % 64;
  if (!arena_charge(arena, request.size, request.replaces)) {
    return NULL;
  }
  arena_lock(&arena->home->arena);
  char *block = cut_and_unlock(arena, request);
  if (block == NULL) {
    arena_refund(arena, request.size);
    return NULL;
  }
  arena_lock(arena);
  page_list_append(&arena->full, (PageId)(position_of(block) / PAGE));
  arena_unlock(arena);
  return block;
}

void *extent_take(ArenaChoice *choice, Request request) {
  request.size = size_for(choice->arena, request.size);
  return unlikely(choice->arena->is_private) ? take_private(choice->arena, request)
                                             : cut_and_unlock(arena_lock_chosen(choice), request);
}

void extent_give(Arena *arena, Position start, const Page *page, Extent *joined) {
  ASSERT(lock_is_held(&arena->lock));
  PageHeap *heap = &arena->home->heap;
  Extent extent = {start, start + page->size};
  page_map_set(start, 1, CLASS_NONE);
  if (likely(!arena->is_private)) {
    count_bytes(heap, page->size_class, -page->size);
    page_heap_give_joined(heap, joined, extent);
    return;
  }
  page_list_remove(&arena->full, (PageId)(extent.start / PAGE));
  counter_add(&arena->out, -page->size);
  arena_lock(&arena->home->arena);
  count_bytes(heap, CLASS_UNCACHED, -page->size);
  page_heap_give(heap, extent);
  arena_unlock(&arena->home->arena);
}

static bool resize(const Arena *arena, Extent old, Position end) {
  SharedArena *home = arena->home;
  PageHeap *heap = &home->heap;
  if (!arena_try_lock(&home->arena, true)) {
    if (end > old.end) {
      return false; /* The block can move instead. */
    }
    arena_lock(&home->arena);
  }
  Extent free = page_heap_free_at(heap, old.end);
  if (free.end < end) {
    /* Fresh pages are worth it only where moving would need them too. */
    size_t size = end - old.start;
    bool can_move =
        page_heap_may_have(heap, size) || load_relaxed(&alloc_pages.longest_idle) * PAGE >= size;
    growth_extend(home, free.end, end - free.end, !can_move);
    free = page_heap_free_at(heap, old.end);
  }
  bool fits = end <= free.end;
  if (fits) {
    if (end > old.end) {
      page_heap_cut(heap, free, (Extent){old.end, end});
    } else if (end < old.end) {
      page_heap_give(heap, (Extent){end, old.end});
    }
    count_bytes(heap, page_at(old.start / PAGE)->size_class, -extent_length(old));
    describe(arena, (Extent){old.start, end});
  }
  arena_unlock(&home->arena);
  return fits;
}

bool extent_resize(void *block, size_t size) {
  const Page *page = page_of(block);
  Arena *arena = load_acquire(&arenas[page->arena]);
  Extent old = {position_of(block), position_of(block) + page->size};
  size = size_for(arena, size);
  size_t added = excess_of(size, page->size);
  if (!arena_charge(arena, added, 0)) {
    return false;
  }
  bool fits = resize(arena, old, old.start + size);
  arena_refund(arena, fits ? excess_of(extent_length(old), size) : added);
  return fits;
}
