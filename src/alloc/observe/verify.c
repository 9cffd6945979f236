#include "alloc/observe/verify.h"

#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/thread/registry.h"
#include "os/message.h"
#include "pages/chunks.h"

/* What a walk over all pages finds, to be compared with what the counters say. */
typedef struct Totals {
  size_t idle, in_slabs, in_extents;
  size_t listed, spare; /* slabs that have free blocks, and those blocks */
} Totals;

static void require(bool holds, const void *address, const char *what) {
  if (!holds) {
    fatal("heap corrupted at %p: %s", address, what);
  }
}

static size_t check_mixed_page(const char *start, const Page *page, Totals *totals) {
  require(!page->is_continued || (entry_class(*entry_of(start - PAGE)) == CLASS_MIXED &&
                                  page[-1].bits[COUNT_OF(page->bits) - 1] >> 63),
          start, "a block starts in no mixed page");
  for (const char *block = start; block < start + PAGE; block += ALIGNMENT) {
    size_t size = mixed_size(block);
    require(size == 0 || (size <= SLAB_MAX && size == rounded_size(size)), block,
            "a block has no class's size");
    totals->in_slabs += size;
  }
  return 1;
}

static size_t check_slab(const char *start, const Page *slab, Totals *totals) {
  ClassInfo info = class_info[slab->size_class];
  size_t free = 0;
  for (size_t i = 0; i < COUNT_OF(slab->bits); i++) {
    free += (size_t)__builtin_popcountll(slab->bits[i]);
  }
  require(free == slab->count && free < info.blocks, start, "a slab has miscounted its blocks");
  totals->in_slabs += (info.blocks - free) * info.size;
  totals->listed += free != 0;
  totals->spare += free;
  return info.pages;
}

/* Checks the slab or extent that must start here, and returns its size. */
static size_t check_used(Position position, Totals *totals) {
  const char *start = position_address(position);
  const Page *page = page_of(start);
  const PageEntry *entries = entry_of(start);
  require(entries->word != 0 && entry_offset(*entries, start) == 0, start,
          "memory belongs to nothing");
  require(arenas[page->arena] != NULL, start, "memory belongs to no arena");
  if (!class_has_slabs(page->size_class) && page->size_class != CLASS_MIXED) {
    require(entry_class(*entries) == page->size_class && page->size >= PAGE, start,
            "the tables disagree about an extent");
    totals->in_extents += page->size;
    return page->size;
  }
  size_t pages =
      (page->size_class == CLASS_MIXED ? check_mixed_page : check_slab)(start, page, totals);
  for (size_t i = 0; i < pages; i++) {
    require(entries[i].word == entries->word && page[i].free_in == 0, start,
            "a slab overlaps something");
  }
  return pages * PAGE;
}

/* Every byte is the page layer's, or in a free extent, or in a slab or extent that is in use. */
static void check_range(const Range *range, Totals *totals) {
  size_t end = range_end_page(range);
  Position position = range->first_page != 0 ? range->first_page * PAGE : os_page_size();
  while (position < end * PAGE) {
    size_t id = position / PAGE;
    const Page *page = page_at(id);
    if (run_set_has(&alloc_pages.free, id)) {
      require(position % PAGE == 0, position_address(position), "a block reaches a free page");
      position = run_set_next(&alloc_pages.free, (Run){id, end}, false) * PAGE;
    } else if (chunk_has(&alloc_pages, id, CHUNK_GAP)) {
      position += HUGE_PAGE;
    } else if (page->free_in != 0 && page->free_start == position) {
      const Page *last = page_at((page->free_end - 1) / PAGE);
      require(last->free_in == page->free_in && last->free_start == position,
              position_address(position), "the ends of a free extent disagree");
      totals->idle += extent_idle_bytes((Extent){position, page->free_end});
      position = page->free_end;
    } else {
      position += check_used(position, totals);
    }
  }
}

static size_t count_list(const Arena *arena, PageId list, SizeClass size_class) {
  size_t count = 0;
  for (PageId id = list; id != 0; id = page_list_next(list, id), count++) {
    const Page *slab = page_at(id);
    require(slab->arena == arena->id && slab->size_class == size_class && slab->count != 0 &&
                page_at(slab->next)->previous == id,
            page_address(id), "a slab is on the wrong list");
  }
  return count;
}

static Totals read_counters(void) {
  Totals totals = {0};
  size_t parked = 0;
  FOR_EACH_SHARED_ARENA(shared) {
    totals.idle += shared->heap.idle;
    parked += shared->parked;
    for (size_t i = 0; i < COUNT_OF(shared->heap.extent_bytes); i++) {
      totals.in_extents += shared->heap.extent_bytes[i];
    }
  }
  require(parked == alloc_pages.parked, &alloc_pages, "the page heaps' reports do not add up");
  lock_acquire(&arenas_lock);
  for (size_t id = 0; id < arenas_end(); id++) {
    for (SizeClass size_class = 1; arenas[id] != NULL && size_class < SLAB_CLASSES_END;
         size_class++) {
      const SlabClass *slabs = &arenas[id]->classes[size_class];
      totals.in_slabs += slabs->out;
      totals.listed += slabs->listed;
      totals.spare += slabs->spare;
      require(slabs->listed == count_list(arenas[id], slabs->partial, size_class), slabs,
              "a list of slabs is miscounted");
    }
  }
  lock_release(&arenas_lock);
  return totals;
}

static void check_chain(Chain chain, SizeClass size_class) {
  for (const char *block = chain.head; chain.count-- != 0; block = block_checked_next(block)) {
    PageEntry entry = range_of(block) != NULL ? *entry_of(block) : (PageEntry){0};
    uint32_t offset = entry_offset(entry, block);
    if (entry_class(entry) == CLASS_MIXED) {
      require(mixed_size(block) == class_size(size_class), block, "no block is cached");
      continue;
    }
    require(entry.word != 0 && class_starts_block(size_class, offset), block, "no block is cached");
    const Page *page = page_of(block - offset);
    require(page->size_class == size_class &&
                (!class_has_slabs(size_class) ||
                 !slab_block_is_free(page, class_block_index(size_class, offset))),
            block, "a cached block is free in its slab too");
  }
}

/* Other threads' own lists may be changing. */
static void check_caches(void) {
  for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
    const Bin *bin = &local.cache->bins[size_class];
    check_chain((Chain){bin->head, bin_count(bin)}, size_class);
    FOR_EACH_SHARED_ARENA(shared) {
      for (size_t i = 0; i < TRANSFER_PLACES; i++) {
        check_chain(transfer_unpack(shared->transfer.places[size_class][i]), size_class);
      }
    }
  }
}

void verify_all(void) {
  registry_attach();
  bool was_closed = local.closed_gate;
  if (!was_closed) {
    registry_close_gate(GATE_CLOSED);
  }
  Totals found = {0};
  for (size_t i = 0; i < alloc_pages.space.count; i++) {
    check_range(&alloc_pages.space.ranges[i], &found);
  }
  Totals counted = read_counters();
  require(found.idle == counted.idle && found.in_slabs == counted.in_slabs &&
              found.in_extents == counted.in_extents && found.listed == counted.listed &&
              found.spare == counted.spare,
          &alloc_pages, "the counters disagree with the pages");
  check_caches();
  if (!was_closed) {
    gate_open();
  }
}
