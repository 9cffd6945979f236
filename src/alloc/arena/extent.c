#include "alloc/arena/extent.h"

#include "alloc/arena/growth.h"
#include "alloc/base/misuse.h"

static SizeClass class_for(const Arena *arena, size_t size) {
  return size <= CLASS_MAX && !arena->is_private ? class_of(size) : CLASS_UNCACHED;
}

static void describe(void *block, const Arena *arena, size_t size) {
  Page *page = page_of(block);
  page->arena = arena->id;
  page->size_class = (uint8_t)class_for(arena, size);
  page->size = size;
  page_map_set(block, 1, page->size_class);
}

/* A private arena's extents start on a page, whose descriptor's links are then theirs alone. They
   are rounded to no class, since no cache takes them. */
static void *take_private(Arena *arena, Request request) {
  request.size = align_up(max_size(request.size, PAGE), EXTENT_UNIT);
  request.alignment_shift = max_size(request.alignment_shift, PAGE_SHIFT) % 64;
  if (!arena_charge(arena, request.size, request.replaces)) {
    return NULL;
  }
  char *block = growth_take(arena->heap, request, CLASS_UNCACHED);
  if (block == NULL) {
    arena_refund(arena, request.size);
    return NULL;
  }
  describe(block, arena, request.size);
  arena_lock(arena);
  page_list_append(&arena->full, (PageId)(position_of(block) / PAGE));
  arena_unlock(arena);
  return block;
}

void *extent_take(Arena *arena, Request request) {
  if (unlikely(arena->is_private)) {
    return take_private(arena, request);
  }
  request.size = rounded_size(max_size(request.size, SLAB_MAX + 1));
  SizeClass size_class = class_for(arena, request.size);
  char *block = growth_take(arena->heap, request, size_class);
  if (likely(block != NULL)) {
    describe(block, arena, request.size);
    if (size_class != CLASS_UNCACHED && !request.zeroed) {
      key_clear(block);
    }
  }
  return block;
}

static void count_bytes(PageHeap *heap, SizeClass size_class, size_t change) {
  counter_add(&heap->extent_bytes[size_class - SLAB_CLASSES_END], change);
}

static void leave_private_arena(Arena *arena, Position start, size_t size) {
  arena_lock(arena);
  page_list_remove(&arena->full, (PageId)(start / PAGE));
  counter_add(&arena->out, -size);
  arena_unlock(arena);
}

static void clear_entry(void *block) {
  PageEntry *entry = entry_of(block);
  if (unlikely(entry_offset(*entry, block) != 0 || entry_class(*entry) < SLAB_CLASSES_END ||
               entry_class(*entry) > CLASS_UNCACHED)) {
    misuse_no_block(block, "free");
  }
  store_relaxed(&entry->word, 0);
}

/* Frees the blocks of the first one's arena. The others move to the front, and are counted. Blocks
   that were cut out together tend to return together, so neighbours are joined first. */
static size_t give_to_one_arena(void **blocks, size_t count) {
  const Page *first = page_of(blocks[0]);
  Arena *arena = load_acquire(&arenas[first->arena]);
  Extent joined = {position_of(blocks[0]), position_of(blocks[0])};
  size_t others = 0;
  if (unlikely(arena->is_private)) {
    ASSERT(count == 1);
    leave_private_arena(arena, joined.start, first->size);
  }
  page_heap_lock(arena->heap);
  for (size_t i = 0; i < count; i++) {
    const Page *page = page_of(blocks[i]);
    if (page->arena != arena->id) {
      blocks[others++] = blocks[i];
      continue;
    }
    clear_entry(blocks[i]);
    count_bytes(arena->heap, page->size_class, -page->size);
    Extent extent = {position_of(blocks[i]), position_of(blocks[i]) + page->size};
    if (extent.start == joined.end) {
      joined.end = extent.end;
    } else if (extent.end == joined.start) {
      joined.start = extent.start;
    } else {
      page_heap_give(arena->heap, joined);
      joined = extent;
    }
  }
  page_heap_give(arena->heap, joined);
  page_heap_unlock(arena->heap);
  return others;
}

void extent_give(void **blocks, size_t count) {
  while (count != 0) {
    count = give_to_one_arena(blocks, count);
  }
}

bool extent_resize(void *block, size_t size) {
  const Page *page = page_of(block);
  const Arena *arena = load_acquire(&arenas[page->arena]);
  PageHeap *heap = arena->heap;
  size = rounded_size(size);
  Position end = position_of(block) + page->size;
  Position new_end = position_of(block) + size;
  page_heap_lock(heap);
  Extent free = page_heap_free_at(heap, end);
  /* Fresh pages are worth it only where moving would need them too. */
  if (free.end < new_end && heap->idle - extent_idle_bytes(free) < size) {
    page_heap_unlock(heap);
    if (!growth_extend(heap, free.end, new_end - free.end)) {
      return false;
    }
    page_heap_lock(heap);
    free = page_heap_free_at(heap, end);
  }
  bool fits = new_end <= free.end;
  if (fits) {
    if (new_end > end) {
      page_heap_take_at(heap, free, end, new_end - end);
    } else if (new_end < end) {
      page_heap_give(heap, (Extent){new_end, end});
    }
    count_bytes(heap, page->size_class, -page->size);
    describe(block, arena, size);
    count_bytes(heap, page->size_class, size);
  }
  page_heap_unlock(heap);
  return fits;
}
