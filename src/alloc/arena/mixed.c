/* Each page's descriptor has two bits for each of its granules. `body` is set for all granules of
   a block, and `last` for its last one. Where the block takes only half of that, `body` is clear.
 */
#include "alloc/arena/mixed.h"

#include "alloc/arena/growth.h"
#include "alloc/arena/slab.h"
#include "alloc/base/misuse.h"
#include "os/memory.h"

enum {
  PAGE_GRANULES = PAGE / MIXED_GRANULE,
  GRANULES = MIXED_SLAB_PAGES * PAGE_GRANULES,
};

typedef enum Plane { BODY = 0, LAST = 2 } Plane;

static uint64_t *word_of(const Page *slab, Plane plane, size_t granule) {
  return (uint64_t *)&slab[granule / PAGE_GRANULES].bits[plane + granule / 64 % 2];
}

static uint64_t read_word(const Page *slab, Plane plane, size_t granule) {
  return load_relaxed(word_of(slab, plane, granule));
}

static bool has(const Page *slab, Plane plane, size_t granule) {
  return read_word(slab, plane, granule) >> granule % 64 & 1;
}

static void flip(Page *slab, Plane plane, size_t first, size_t end) {
  while (first < end) {
    size_t count = min_size(end - first, 64 - first % 64);
    uint64_t *word = word_of(slab, plane, first);
    store_relaxed(word, *word ^ UINT64_MAX >> (64 - count) << first % 64);
    first += count;
  }
}

/* Marks a block, or unmarks it. */
static void flip_block(Page *slab, size_t first, size_t size) {
  size_t last = first + (size - 1) / MIXED_GRANULE;
  flip(slab, BODY, first, first + size / MIXED_GRANULE);
  flip(slab, LAST, last, last + 1);
}

static uint64_t taken_word(const Page *slab, size_t granule) {
  return read_word(slab, BODY, granule) | read_word(slab, LAST, granule);
}

/* The first granule from `from` that is taken (or is free), or else GRANULES. */
static size_t next_granule(const Page *slab, size_t from, bool taken) {
  for (; from < GRANULES; from = align_down(from, 64) + 64) {
    uint64_t found = (taken ? taken_word(slab, from) : ~taken_word(slab, from)) >> from % 64;
    if (found != 0) {
      return from + lowest_bit(found);
    }
  }
  return GRANULES;
}

/* The start of the free stretch that ends at `end`. */
static size_t stretch_start(const Page *slab, size_t end) {
  for (; end > 0; end = align_down(end - 1, 64)) {
    uint64_t found = taken_word(slab, end - 1) << (63 - (end - 1) % 64);
    if (found != 0) {
      return end - (63 - highest_bit(found));
    }
  }
  return 0;
}

/* First fit. A search that fails learns how much room the slab really has. */
static void *take_from(Arena *arena, size_t place, size_t size) {
  Page *slab = page_at(arena->mixed[place]);
  size_t needed = align_up(size, MIXED_GRANULE) / MIXED_GRANULE;
  size_t longest = 0;
  for (size_t first = next_granule(slab, 0, false); first < GRANULES;) {
    size_t end = next_granule(slab, first, true);
    if (end - first >= needed) {
      flip_block(slab, first, size);
      slab->count++;
      return page_address(arena->mixed[place]) + first * MIXED_GRANULE;
    }
    longest = max_size(longest, end - first);
    first = next_granule(slab, end, false);
  }
  arena->mixed_room[place] = (uint16_t)longest;
  return NULL;
}

/* Adds an empty slab, with the lock released meanwhile. Returns its place, or else a greater one.
 */
static size_t add_slab(Arena *arena) {
  arena_unlock(arena);
  Request request = {MIXED_SLAB_PAGES * PAGE, PAGE, false, 0};
  char *start = growth_take(arena->heap, request, CLASS_NONE);
  PageId id = start != NULL ? (PageId)(position_of(start) / PAGE) : 0;
  arena_lock(arena);
  if (id == 0 || arena->mixed_count == MIXED_SLABS_MAX) {
    store_relaxed(&arena->mixed_blocks, MIXED_BLOCKS);
    if (id != 0) {
      slab_dissolve(arena, id, MIXED_SLAB_PAGES);
    }
    return MIXED_SLABS_MAX;
  }
  Page *slab = page_at(id);
  for (size_t granule = 0; granule < GRANULES; granule += 64) {
    *word_of(slab, BODY, granule) = *word_of(slab, LAST, granule) = 0;
  }
  slab->arena = arena->id;
  slab->size_class = CLASS_MIXED;
  slab->count = 0;
  slab->is_dormant = false;
  page_map_set(start, MIXED_SLAB_PAGES, CLASS_MIXED);
  arena->mixed[arena->mixed_count] = id;
  arena->mixed_room[arena->mixed_count] = GRANULES;
  return arena->mixed_count++;
}

void *mixed_take(Arena *arena, SizeClass size_class) {
  size_t size = class_size(size_class);
  SlabClass *slabs = &arena->classes[size_class];
  void *block = NULL;
  arena_lock(arena);
  for (size_t place = 0; block == NULL && place < arena->mixed_count; place++) {
    block = arena->mixed_room[place] * MIXED_GRANULE >= size ? take_from(arena, place, size) : NULL;
  }
  if (block == NULL) {
    size_t place = add_slab(arena);
    block = place < MIXED_SLABS_MAX ? take_from(arena, place, size) : NULL;
  }
  if (block != NULL) {
    counter_add(&slabs->out, size);
    counter_add(&arena->out, size);
    store_relaxed(&slabs->mixed, (uint16_t)(slabs->mixed + 1));
    counter_add(&arena->mixed_blocks, 1);
    arena->mixed_warmth = RETENTION_TICKS + 1;
  }
  arena_unlock(arena);
  return block;
}

/* It reads only the block's own bits, which do not change while it is in use. */
size_t mixed_size(const Page *slab, uint32_t offset) {
  size_t first = offset / MIXED_GRANULE;
  if (offset % MIXED_GRANULE != 0 || !has(slab, BODY, first)) {
    return 0;
  }
  for (size_t last = first; last < GRANULES; last = align_down(last, 64) + 64) {
    uint64_t found = read_word(slab, LAST, last) >> last % 64;
    if (found != 0) {
      last += lowest_bit(found);
      return (last - first) * MIXED_GRANULE + (has(slab, BODY, last) ? MIXED_GRANULE : ALIGNMENT);
    }
  }
  return 0;
}

static bool follows_body(const Page *slab, size_t granule) {
  return granule != 0 && has(slab, BODY, granule - 1) && !has(slab, LAST, granule - 1);
}

bool mixed_may_be_inside(const Page *slab, uint32_t offset) {
  return follows_body(slab, offset / MIXED_GRANULE);
}

bool mixed_is_inside(const Page *slab, uint32_t offset) {
  Arena *arena = load_acquire(&arenas[slab->arena]);
  arena_lock(arena);
  bool inside = follows_body(slab, offset / MIXED_GRANULE);
  arena_unlock(arena);
  return inside;
}

/* Frees granules, and the slab if they were its last. */
static void release(Arena *arena, PageId id, size_t first, size_t size) {
  Page *slab = page_at(id);
  size_t place = 0;
  while (arena->mixed[place] != id) {
    place++;
  }
  flip_block(slab, first, size);
  size_t room = next_granule(slab, first, true) - stretch_start(slab, first);
  arena->mixed_room[place] = (uint16_t)max_size(arena->mixed_room[place], room);
  if (--slab->count == 0) {
    arena->mixed[place] = arena->mixed[--arena->mixed_count];
    arena->mixed_room[place] = arena->mixed_room[arena->mixed_count];
    slab_dissolve(arena, id, MIXED_SLAB_PAGES);
  }
}

void mixed_give(void *block) {
  uint32_t offset = entry_offset(load_relaxed(entry_of(block)), block);
  PageId id = (PageId)(position_of((char *)block - offset) / PAGE);
  Arena *arena = load_acquire(&arenas[page_at(id)->arena]);
  arena_lock(arena);
  size_t size = mixed_size(page_at(id), offset);
  if (size == 0) {
    misuse_no_block(block, "free");
  }
  counter_add(&arena->classes[class_of(size)].out, -size);
  counter_add(&arena->out, -size);
  page_at(id)->is_dormant = false;
  release(arena, id, offset / MIXED_GRANULE, size);
  arena_unlock(arena);
}

/* Each stretch of free pages is taken as a block while the lock is released. */
static size_t purge_slab(Arena *arena, PageId id) {
  Page *slab = page_at(id);
  uintptr_t start = (uintptr_t)page_address(id);
  size_t purged = 0;
  slab->is_dormant = true;
  for (size_t end = 0, first; (first = next_granule(slab, end, false)) < GRANULES;) {
    end = next_granule(slab, first, true);
    uintptr_t from = align_up(start + first * MIXED_GRANULE, os_page_size());
    size_t size = excess_of(align_down(start + end * MIXED_GRANULE, os_page_size()), from);
    if (size != 0) {
      flip_block(slab, (from - start) / MIXED_GRANULE, size);
      slab->count++;
      arena_unlock(arena);
      purged += os_purge((void *)from, size) ? size : 0;
      arena_lock(arena);
      bool was_last = slab->count == 1;
      release(arena, id, (from - start) / MIXED_GRANULE, size);
      end = was_last ? GRANULES : end;
    }
  }
  return purged;
}

bool mixed_may_purge(Arena *arena) {
  bool found = false;
  arena_lock(arena);
  for (size_t place = 0; place < arena->mixed_count; place++) {
    found = found || !page_at(arena->mixed[place])->is_dormant;
  }
  arena_unlock(arena);
  return found;
}

size_t mixed_purge(Arena *arena, Tick ticks) {
  size_t purged = 0;
  arena_lock(arena);
  arena->mixed_warmth = (uint8_t)excess_of(arena->mixed_warmth, ticks);
  for (size_t place = 0; arena->mixed_warmth == 0 && place < arena->mixed_count; place++) {
    purged += page_at(arena->mixed[place])->is_dormant ? 0 : purge_slab(arena, arena->mixed[place]);
  }
  arena_unlock(arena);
  return purged;
}
