/* A hole, like a block, may reach into the next page. It is listed under the page where it starts,
   and a page's list is only an upper bound on its holes. */
#include "alloc/arena/mixed.h"

#include "alloc/arena/mixed_bits.h"

ALWAYS_INLINE uint64_t taken_word(const Page *page, size_t granule) {
  uint64_t bits = *word_of(page, granule);
  return bits | bits << 1 | follows_set_bit(page, align_down(granule, 64));
}

/* Marks a block, or unmarks it. */
static void flip_block(Page *page, size_t first, size_t length) {
  size_t last = first + length - 1;
  if (first / GRANULES != last / GRANULES) {
    store_relaxed(&page[last / GRANULES].is_continued, !page[last / GRANULES].is_continued);
  }
  for (size_t count; first < last; first += count) {
    count = min_size(last - first, 64 - first % 64);
    store_relaxed(word_of(page, first), *word_of(page, first) ^ low_bits(count) << first % 64);
  }
}

/* The first granule from `from` that is taken (or is free), or else `end`. */
ALWAYS_INLINE size_t next_granule(const Page *page, size_t from, size_t end, bool taken) {
  for (; from < end; from = align_down(from, 64) + 64) {
    uint64_t found = (taken ? taken_word(page, from) : ~taken_word(page, from)) >> from % 64;
    if (found != 0) {
      return from + lowest_bit(found);
    }
  }
  return end;
}

/* The start, in this page, of the hole that ends at `end`. */
static size_t hole_start(const Page *page, size_t end) {
  for (; end > 0; end = align_down(end - 1, 64)) {
    uint64_t found = taken_word(page, end - 1) << (63 - (end - 1) % 64);
    if (found != 0) {
      return end - (63 - highest_bit(found));
    }
  }
  return 0;
}

/* Whether the page before or after a mixed one is mixed too, and this arena's. */
static bool is_joined(const SharedArena *shared, PageId id, int step) {
  const char *other = page_address(id) + (ptrdiff_t)step * PAGE;
  const Range *range = range_of(page_address(id));
  return range_contains(range, other) &&
         entry_class(entry_read(entry_in(range, other))) == CLASS_MIXED &&
         load_relaxed(&page_in(range, other)->arena) == shared->arena.id;
}

static size_t hole_end(const SharedArena *shared, PageId id, const Page *page, size_t first) {
  size_t end = next_granule(page, first, GRANULES, true);
  return end == GRANULES && is_joined(shared, id, 1) ? next_granule(page, end, 2 * end, true) : end;
}

/* The largest class that fits, or none. */
static SizeClass list_for(size_t granules) {
  size_t size = min_size(granules * ALIGNMENT, SLAB_MAX);
  return granules < MIXED_CLASS_LEAST ? CLASS_NONE
                                      : class_of(size) - (class_size(class_of(size)) > size);
}

static void move_to_list(SharedArena *shared, PageId id, Page *page, SizeClass list) {
  if (list == page->count) {
    return;
  }
  SizeClass lists[] = {page->count, list};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    if (lists[i] != CLASS_NONE) {
      (i == 0 ? page_list_remove : page_list_append)(&shared->mixed[lists[i]], id);
      uint64_t *filled = &shared->mixed_filled[lists[i] / 64];
      uint64_t bit = (uint64_t)1 << lists[i] % 64;
      store_relaxed(filled, shared->mixed[lists[i]] != 0 ? *filled | bit : *filled & ~bit);
    }
  }
  page->count = (uint16_t)list;
}

/* Sees to it that the hole around this free granule can be found. */
static void note_hole(SharedArena *shared, PageId id, size_t granule) {
  Page *page = page_at(id);
  size_t first = hole_start(page, granule);
  size_t length = hole_end(shared, id, page, granule) - first;
  if (first == 0 && is_joined(shared, id, -1)) {
    size_t before = GRANULES - hole_start(page - 1, GRANULES);
    move_to_list(shared, id - 1, page - 1,
                 max_size(page[-1].count, before != 0 ? list_for(before + length) : 0));
  }
  move_to_list(shared, id, page, max_size(page->count, list_for(length)));
}

static SizeClass first_list_from(const SharedArena *shared, SizeClass size_class) {
  for (size_t word = size_class / 64; word < COUNT_OF(shared->mixed_filled); word++) {
    uint64_t lists =
        load_relaxed(&shared->mixed_filled[word]) & UINT64_MAX << excess_of(size_class, word * 64);
    if (lists != 0) {
      return word * 64 + lowest_bit(lists);
    }
  }
  return CLASS_NONE;
}

bool mixed_may_fit(const SharedArena *shared, SizeClass size_class) {
  return size_class >= MIXED_CLASS_LEAST && first_list_from(shared, size_class) != CLASS_NONE;
}

/* Fills the page's holes in order, and learns what room is left there. */
static void take_in_page(SharedArena *shared, PageId id, BlockBatch *batch) {
  Page *page = page_at(id);
  size_t length = class_size(batch->size_class) / ALIGNMENT;
  size_t longest = 0;
  for (size_t first, end = 0;
       end < GRANULES && (first = next_granule(page, end, GRANULES, false)) < GRANULES;) {
    end = hole_end(shared, id, page, first);
    if (end - first >= length && batch_has_room(batch)) {
      size_t count = min_size(min_size((end - first) / length, 64), batch->wanted);
      batch_add(batch, page_address(id) + first * ALIGNMENT, low_bits(count), count);
      for (; count != 0; count--, first += length) {
        flip_block(page, first, length);
      }
    }
    longest = max_size(longest, first < GRANULES ? end - first : 0);
  }
  move_to_list(shared, id, page, list_for(longest));
}

void mixed_take(SharedArena *shared, BlockBatch *batch) {
  size_t before = batch->taken;
  while (batch_has_room(batch) && mixed_may_fit(shared, batch->size_class)) {
    take_in_page(shared, shared->mixed[first_list_from(shared, batch->size_class)], batch);
  }
  arena_count_out(&shared->arena, batch->size_class, (ptrdiff_t)(batch->taken - before));
}

static void clear(const SharedArena *shared, Page *page) {
  page_describe(page, shared->arena.id, CLASS_MIXED);
  page->count = CLASS_NONE;
  store_relaxed(&page->is_continued, false);
  for (size_t granule = 0; granule < GRANULES; granule += 64) {
    store_relaxed(word_of(page, granule), 0);
  }
}

void mixed_add_page(SharedArena *shared, PageId id) {
  clear(shared, page_at(id));
  page_map_set((size_t)id * PAGE, 1, CLASS_MIXED);
  note_hole(shared, id, 0);
}

static bool is_empty(const Page *page) {
  return next_granule(page, 0, GRANULES, true) == GRANULES;
}

/* Other threads may be freeing its blocks, and go by the entries. So those change only when the
   bits are right, and no page is reused before all of them have. */
size_t mixed_absorb_slab(SharedArena *shared, PageId id) {
  Page *pages = page_at(id);
  const Page slab = {.bits = {pages->bits[0], pages->bits[1], pages->bits[2], pages->bits[3]}};
  ClassInfo info = class_info[pages->size_class];
  for (size_t i = 0; i < info.pages; i++) {
    clear(shared, &pages[i]);
  }
  for (size_t word = 0; word * 64 < info.blocks; word++) {
    uint64_t used = ~slab.bits[word] & low_bits(min_size(info.blocks - word * 64, 64));
    for (; used != 0; used &= used - 1) {
      flip_block(pages, (word * 64 + lowest_bit(used)) * info.size / ALIGNMENT,
                 info.size / ALIGNMENT);
    }
  }
  for (size_t i = 0; i < info.pages; i++) {
    page_map_set((id + i) * PAGE, 1, is_empty(&pages[i]) ? CLASS_NONE : CLASS_MIXED);
  }
  size_t emptied = 0;
  Extent joined = {0};
  for (PageId page = id; page < id + info.pages; page++) {
    if (entry_read(entry_at(page)).word == 0) {
      page_heap_give_joined(&shared->heap, &joined, extent_of_run((Run){page, page + 1}));
      emptied += PAGE;
    } else {
      take_in_page(shared, page, &(BlockBatch){.size_class = MIXED_CLASS_LEAST}); /* lists it */
    }
  }
  page_heap_give_joined(&shared->heap, &joined, (Extent){0});
  return emptied;
}

size_t mixed_size(const void *block) {
  size_t offset = (uintptr_t)block % PAGE;
  return offset % ALIGNMENT == 0 ? size_of_block_at(page_of(block), offset / ALIGNMENT) : 0;
}

static void note_freed(SharedArena *shared, PageId id, size_t granule) {
  Page *page = page_at(id);
  if (!is_empty(page)) {
    note_hole(shared, id, granule);
    return;
  }
  move_to_list(shared, id, page, CLASS_NONE);
  page_map_set((size_t)id * PAGE, 1, CLASS_NONE);
  page_heap_give(&shared->heap, extent_of_run((Run){id, id + 1}));
}

void mixed_give(SharedArena *shared, void *block) {
  size_t size = mixed_size(block);
  if (size == 0) {
    misuse_no_block(block, "free");
  }
  PageId id = (PageId)(position_of(block) / PAGE);
  size_t first = (uintptr_t)block % PAGE / ALIGNMENT;
  arena_count_out(&shared->arena, class_of(size), -1);
  flip_block(page_at(id), first, size / ALIGNMENT);
  if (first + size / ALIGNMENT > GRANULES) {
    note_freed(shared, id + 1, 0);
  }
  note_freed(shared, id, first);
}
