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
  SLABS_MAX = 64,
};

/* For each page of a slab: no free stretch that starts in it has more granules. */
typedef uint8_t Room __attribute__((vector_size(MIXED_SLAB_PAGES)));

/* The first arena's lock guards all of this. */
uint16_t mixed_blocks[SLAB_CLASSES_END];
static size_t slab_count;
static Tick warmth; /* ticks until the slabs count as unneeded */
static PageId slabs[SLABS_MAX];
static Room rooms[SLABS_MAX];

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

static void note_stretch(size_t place, size_t first, size_t end) {
  size_t page = first / PAGE_GRANULES;
  if (first < end && rooms[place][page] < end - first) {
    rooms[place][page] = (uint8_t)min_size(end - first, UINT8_MAX);
  }
}

/* Takes the first stretch that fits and starts in this page, and learns what room is left there. */
static void *take_in_page(size_t place, size_t page, size_t size) {
  Page *slab = page_at(slabs[place]);
  size_t needed = align_up(size, MIXED_GRANULE) / MIXED_GRANULE;
  size_t end = page != 0 ? next_granule(slab, page * PAGE_GRANULES - 1, true) : 0;
  void *block = NULL;
  rooms[place][page] = 0;
  for (size_t first; (first = next_granule(slab, end, false)) < (page + 1) * PAGE_GRANULES;) {
    end = next_granule(slab, first, true);
    if (block == NULL && end - first >= needed) {
      flip_block(slab, first, size);
      slab->count++;
      block = page_address(slabs[place]) + first * MIXED_GRANULE;
      first += needed;
    }
    note_stretch(place, first, end);
  }
  return block;
}

/* First fit. */
static void *take_in_slab(size_t place, size_t size) {
  union {
    __typeof__(rooms[0] > 0) pages;
    uint64_t words[2];
  } fit = {rooms[place] >= (uint8_t)(align_up(size, MIXED_GRANULE) / MIXED_GRANULE)};
  void *block = NULL;
  for (size_t page = 0; (fit.words[0] | fit.words[1]) != 0 && block == NULL; page++) {
    block = fit.pages[page] != 0 ? take_in_page(place, page, size) : NULL;
    fit.pages[page] = 0;
  }
  return block;
}

/* Adds an empty slab, with the lock released meanwhile. Returns its place, or else a greater one.
 */
static size_t add_slab(Arena *arena) {
  arena_unlock(arena);
  Request request = request_of(MIXED_SLAB_PAGES * PAGE, PAGE, false);
  char *start = growth_take(arena->heap, request, CLASS_NONE);
  PageId id = start != NULL ? (PageId)(position_of(start) / PAGE) : 0;
  arena_lock(arena);
  if (id == 0 || slab_count == SLABS_MAX) {
    store_relaxed(&mixed_blocks[0], MIXED_BLOCKS);
    if (id != 0) {
      page_at(id)->size_class = CLASS_MIXED;
      slab_dissolve(arena, id, MIXED_SLAB_PAGES);
    }
    return SLABS_MAX;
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
  slabs[slab_count] = id;
  rooms[slab_count] = (Room){UINT8_MAX};
  return slab_count++;
}

void *mixed_take(SizeClass size_class) {
  Arena *arena = arena_shared(0);
  size_t size = class_size(size_class);
  void *block = NULL;
  arena_lock(arena);
  for (size_t place = 0; block == NULL && place < slab_count; place++) {
    block = take_in_slab(place, size);
  }
  if (block == NULL) {
    size_t place = add_slab(arena);
    block = place < SLABS_MAX ? take_in_slab(place, size) : NULL;
  }
  if (block != NULL) {
    counter_add(&arena->classes[size_class].out, size);
    counter_add(&arena->out, size);
    counter_add(&mixed_blocks[size_class], 1);
    counter_add(&mixed_blocks[0], 1);
    warmth = RETENTION_TICKS + 1;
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
  while (slabs[place] != id) {
    place++;
  }
  flip_block(slab, first, size);
  note_stretch(place, stretch_start(slab, first), next_granule(slab, first, true));
  if (--slab->count == 0) {
    slabs[place] = slabs[--slab_count];
    rooms[place] = rooms[slab_count];
    slab_dissolve(arena, id, MIXED_SLAB_PAGES);
  }
}

void mixed_give(void *block) {
  uint32_t offset = entry_offset(entry_read(entry_of(block)), block);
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

bool mixed_may_purge(void) {
  Arena *arena = arena_shared(0);
  bool found = false;
  arena_lock(arena);
  for (size_t place = 0; place < slab_count; place++) {
    found = found || !page_at(slabs[place])->is_dormant;
  }
  arena_unlock(arena);
  return found;
}

size_t mixed_purge(Tick ticks) {
  Arena *arena = arena_shared(0);
  size_t purged = 0;
  arena_lock(arena);
  warmth = (Tick)excess_of(warmth, ticks);
  for (size_t place = 0; warmth == 0 && place < slab_count; place++) {
    purged += page_at(slabs[place])->is_dormant ? 0 : purge_slab(arena, slabs[place]);
  }
  arena_unlock(arena);
  return purged;
}
