#include "alloc/walk.h"

#include "alloc/cache.h"
#include "alloc/process.h"
#include "os/message.h"

#define CHECK(condition, address)                                                                  \
  ((condition) ? (void)0                                                                           \
               : fatal("heap corrupted at %p: expected %s", (void *)(address), #condition))

typedef struct Walk {
  const Arena *arena;
  BlockVisitor *visit;
  void *context;
  bool stopped;
  /* What has been seen so far, to compare with the arena's books. */
  size_t used, size, holes, wide_bytes, roomy_bytes, spares;
  size_t partial[SMALL_CLASSES + 1];
} Walk;

static void report(Walk *walk, void *block, size_t size, size_t usable) {
  walk->used += size;
  walk->stopped = walk->stopped || !walk->visit(block, usable, walk->context);
}

static void walk_slab(Walk *walk, const Range *range, char *start) {
  Kind kind = *kind_at(range, start);
  CHECK((kind > KIND_PRIVATE) == walk->arena->is_private, start);
  size_t size = small_size(kind_class(kind));
  size_t capacity = slab_capacity(kind_class(kind));
  const Slab *slab = slab_at(range, start);
  bool is_free[SLAB / ALIGNMENT] = {false};
  const Block *block = slab_first_free(slab, start);
  for (size_t left = slab->free; left > 0; left--, block = block_next(block)) {
    size_t offset = (uintptr_t)block - (uintptr_t)start;
    CHECK(offset % size == 0 && offset / size < capacity && !is_free[offset / size], start);
    CHECK(left > 1 || offset == (size_t)slab->last * ALIGNMENT, start);
    is_free[offset / size] = true;
  }
  walk->partial[kind_class(kind)] += slab->free != 0;
  for (size_t i = 0; i < capacity; i++) {
    if (!is_free[i]) {
      report(walk, start + i * size, size, size);
    }
  }
}

static void walk_stretch(Walk *walk, Span stretch) {
  uint32_t place = HEADER_FIRST;
  for (char *block = stretch.start + STRETCH_OVERHEAD;;) {
    const Header *header = header_of(block);
    size_t size = header_size(header);
    CHECK(fit_is_sealed(&walk->arena->plot.fit, block), header);
    CHECK((header->word & HEADER_PLACE) == place, header);
    CHECK(size <= (size_t)(stretch.end - block) && (size == 0) == (block == stretch.end), header);
    if (size == 0) {
      return;
    }
    if (header->word & HEADER_FREE) {
      CHECK(place != HEADER_AFTER_FREE, header);
      CHECK(*((uint64_t *)header_of(block + size) - 1) == size, header);
      walk->holes += size >= MEDIUM_MIN;
      walk->wide_bytes += size >= WIDE_HOLE ? size : 0;
      walk->roomy_bytes += size >= ROOMY_HOLE ? size : 0;
    } else {
      report(walk, block, size, size - HEADER);
    }
    place = header->word & HEADER_FREE ? HEADER_AFTER_FREE : 0;
    block += size;
  }
}

static void walk_pages(Walk *walk, Span pages) {
  const Range *range = supply_range(pages.start);
  walk->size += span_size(pages);
  for (char *start = pages.start; start < pages.end && !walk->stopped;) {
    Kind kind = *kind_at(range, start);
    char *end = start + SLAB;
    if (kind == KIND_MEDIUM) {
      while (end < pages.end && *kind_at(range, end) == KIND_MEDIUM) {
        end += SLAB;
      }
      walk_stretch(walk, (Span){start, end});
    } else if (kind == KIND_SPARE) {
      walk->spares++;
    } else {
      walk_slab(walk, range, start);
    }
    start = end;
  }
}

static void compare_with_books(const Walk *walk) {
  const Arena *arena = walk->arena;
  const Fit *fit = &arena->plot.fit;
  CHECK(walk->used == arena->used && walk->size == arena->plot.size, arena);
  CHECK(walk->wide_bytes == fit->wide_bytes && walk->spares == arena->slabs.spares, arena);
  CHECK(walk->roomy_bytes == fit->roomy_bytes, arena);
  size_t binned = 0;
  for (const Hole *hole = fit_first_from(fit, MEDIUM_MIN); hole; hole = fit_after(fit, hole)) {
    CHECK(++binned <= walk->holes && fit_is_sealed(fit, hole), hole);
    CHECK(header_of(hole)->word & HEADER_FREE, hole);
  }
  CHECK(binned == walk->holes, arena);
  for (SizeClass size_class = 1; size_class <= SMALL_CLASSES; size_class++) {
    CHECK(slabs_ring_length(&arena->slabs, size_class) == walk->partial[size_class], arena);
  }
}

bool walk_arena(const Arena *arena, BlockVisitor *visit, void *context) {
  Walk walk = {.arena = arena, .visit = visit, .context = context};
  size_t from = 0;
  for (Span pages; !walk.stopped && span_size(pages = plot_next_pages(&arena->plot, &from)) != 0;) {
    walk_pages(&walk, pages);
  }
  if (!walk.stopped) {
    compare_with_books(&walk);
  }
  return !walk.stopped;
}

static void verify_batch(SizeClass size_class, Batch batch) {
  const Block *block = batch.first;
  for (size_t i = 0; i < batch.count; i++, block = block_next(block)) {
    const Range *range = supply_range(block);
    CHECK(!is_misaligned(block) && range != NULL && arena_at(range, block) != NULL, block);
    if (size_class <= SMALL_CLASSES) {
      CHECK(*kind_at(range, block) == size_class, block);
    } else {
      size_t size = header_size(header_of(block));
      CHECK(header_of(block)->seal == seal_for(block, size, 0), block);
      CHECK(size >= batch.size && medium_class(size) == size_class, block);
    }
  }
  CHECK(block == LIST_END, batch.first);
}

static void verify_cache(const Cache *cache) {
  size_t reserved = 0;
  for (SizeClass size_class = 1; size_class < CLASSES; size_class++) {
    verify_batch(size_class,
                 (Batch){cache->first[size_class], (uint32_t)stock_count(cache, size_class),
                         cache->size[size_class]});
    reserved += (size_t)cache->capacity[size_class] * cache->size[size_class];
  }
  CHECK(reserved == cache->reserved, cache);
}

static bool ignore_block(void *block, size_t usable_size, void *context) {
  (void)block, (void)usable_size, (void)context;
  return true;
}

/* Adds the arena's pages to the total in `context`. */
static void verify_arena(Arena *arena, void *context) {
  walk_arena(arena, ignore_block, NULL);
  const Depot *depot = &arena->depot;
  for (SizeClass size_class = 1; size_class < CLASSES; size_class++) {
    for (DepotSlot slot = depot->waiting[size_class]; slot != 0; slot = depot->below[slot]) {
      verify_batch(size_class, depot->batches[slot]);
    }
  }
  *(size_t *)context += arena->plot.size / PAGE;
}

void walk_verify_all(void) {
  size_t owned = 0;
  process_lock_all();
  process_each_arena(verify_arena, &owned);
  verify_cache(thread_cache);
  const Pages *pages = &supply_pages;
  CHECK(owned == pages->used && pages->idle.count <= pages->free.count, pages);
  CHECK(pages->used + pages->free.count == space_size(&pages->space) / PAGE, pages);
  process_unlock_all();
}
