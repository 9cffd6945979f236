#include "alloc/api/lookup.h"

#include "alloc/api/foreign.h"
#include "alloc/arena/extent.h"
#include "alloc/arena/give.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/observe/guard.h"
#include "alloc/thread/drain.h"
#include "alloc/thread/heap_cache.h"
#include "alloc/thread/registry.h"
#include "pages/chunks.h"

/* Whether the arena has the block among its free ones. */
static bool is_free_in_arena(const void *block) {
  if (entry_read(entry_of(block)).word == 0) {
    return true;
  }
  PageEntry entry;
  Arena *arena = arena_of(block, &entry);
  arena_lock(arena);
  entry = entry_read(entry_of(block));
  uint32_t offset = entry_offset(entry, block);
  const Page *page = page_of((const char *)block - offset);
  bool is_free = entry_class(entry) == CLASS_MIXED
                     ? mixed_size(block) == 0
                     : class_has_slabs(page->size_class) &&
                           slab_block_is_free(page, class_block_index(page->size_class, offset));
  arena_unlock(arena);
  return is_free;
}

/* Another thread's list cannot be searched, so its blocks are sent back to where they show. */
static COLD void require_in_use(const void *block, Found found, const char *call) {
  if (gate_try_enter()) {
    const Cache *heaps = found.arena->is_private ? heap_cache((Heap *)found.arena) : NULL;
    registry_destroy_parked(UINT64_MAX, NO_DEADLINE);
    drain_others();
    give_transfers(NO_DEADLINE);
    if (cache_holds(heaps != NULL ? heaps : local.cache, class_of(found.size), block) ||
        is_free_in_arena(block)) {
      misuse_freed_block(block, call);
    }
    gate_leave();
  }
}

/* A shared arena's slab may become mixed pages at any time, so its descriptor is not read. */
static Found lookup_in_pages(const void *block, PageEntry entry, const char *call) {
  uint32_t offset = entry_offset(entry, block);
  if ((uintptr_t)block % PAGE < entry.start % PAGE) { /* it lies before an extent */
    misuse_no_block(block, call);
  }
  Found found = {.arena = load_relaxed(&arenas[0]), .size_class = entry_class(entry)};
  Page *page = NULL;
  if (found.size_class == CLASS_INDIRECT || found.size_class == CLASS_UNCACHED) {
    page = page_of((const char *)block - offset);
    found = (Found){.arena = load_acquire(&arenas[page->arena]), .size_class = page->size_class};
    found.size_class = found.size_class == CLASS_UNCACHED ? extent_class(page) : found.size_class;
  }
  if (found.size_class == CLASS_MIXED) {
    found = (Found){.form = FORM_MIXED, .size = mixed_size(block), .arena = found.arena};
  } else if (found.size_class == CLASS_UNCACHED ? offset != 0
                                                : !class_starts_block(found.size_class, offset)) {
    misuse_inside_block(block, call);
  } else if (found.size_class == CLASS_UNCACHED) {
    found = (Found){
        .form = FORM_EXTENT, .size = page->size, .arena = found.arena, .slack = &page->slack};
  } else {
    found.size = class_size(found.size_class);
    found.form = class_has_slabs(found.size_class) ? FORM_SLAB : FORM_EXTENT;
  }
  if (found.slack != NULL && *found.slack == SLACK_FREED) {
    misuse_freed_block(block, call);
  }
  if (found.size == 0 || found.arena == &metadata_arena) {
    misuse_no_block(block, call);
  }
  if (found.slack == NULL && unlikely(key_is_set(block))) {
    require_in_use(block, found, call);
  }
  return found;
}

static NOINLINE Found lookup_outside(const void *block, const char *call) {
  if (guard_owns(block)) {
    return (Found){.form = FORM_GUARDED, .size = guard_usable_size(block), .arena = arenas[0]};
  }
  Mapping *mapping = NULL;
  if (gate_try_enter()) {
    mapping = mapping_find(block);
    gate_leave();
  } else {
    mapping = mapping_find_unlocked(block);
  }
  if (mapping != NULL) {
    if (mapping_block(mapping) != block) {
      misuse_inside_block(block, call);
    }
    return (Found){FORM_MAPPING,   CLASS_NONE, mapping->size,
                   mapping->arena, mapping,    &mapping->slack};
  }
  /* It may have been Croft's, if it starts a page or lies in a gap. */
  uintptr_t page = align_down((uintptr_t)block, os_page_size());
  if ((page == (uintptr_t)block || range_of(block) != NULL) && os_is_unmapped((void *)page)) {
    misuse_no_block(block, call);
  }
  return (Found){.form = FORM_FOREIGN};
}

Found lookup(const void *block, const char *call) {
  if (unlikely(foreign_is_inside(block))) {
    return (Found){.form = FORM_FOREIGN};
  }
  const Range *range = range_of(block);
  PageEntry entry = range != NULL ? entry_read(entry_in(range, block)) : (PageEntry){0};
  if (likely(entry.word != 0)) {
    return lookup_in_pages(block, entry, call);
  }
  if (range != NULL && !chunk_has(&alloc_pages, page_id_in(range, block), CHUNK_GAP)) {
    misuse_no_block(block, call);
  }
  return lookup_outside(block, call);
}
