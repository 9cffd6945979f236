#include "alloc/api/lookup.h"

#include "alloc/api/foreign.h"
#include "alloc/arena/mixed.h"
#include "alloc/arena/slab.h"
#include "alloc/observe/guard.h"
#include "alloc/thread/drain.h"
#include "alloc/thread/heap_cache.h"
#include "alloc/thread/registry.h"
#include "os/memory.h"

/* Another thread's list cannot be searched, so its blocks are sent back to where they show. */
static COLD void require_uncached(const void *block, Found found, const char *call) {
  if (gate_try_enter()) {
    const Cache *heaps = found.arena->is_private ? heap_cache((Heap *)found.arena) : NULL;
    registry_destroy_parked(UINT64_MAX);
    drain_others(UINT64_MAX);
    if (cache_holds(heaps != NULL ? heaps : local.cache, found.size_class, block) ||
        entry_read(entry_of(block)).word == 0) {
      misuse_freed_block(block, call);
    }
    gate_leave();
  }
}

static size_t size_in_mixed_slab(const void *block, const Page *slab, uint32_t offset,
                                 const char *call) {
  size_t size = mixed_size(slab, offset);
  if (size == 0) {
    misuse_no_block(block, call);
  }
  if (unlikely(mixed_may_be_inside(slab, offset)) && gate_try_enter()) {
    if (mixed_is_inside(slab, offset)) {
      misuse_inside_block(block, call);
    }
    gate_leave();
  }
  return size;
}

static Found lookup_in_pages(const void *block, PageEntry entry, const char *call) {
  uint32_t offset = entry_offset(entry, block);
  if ((uintptr_t)block % PAGE < entry.start % PAGE) { /* it lies before an extent */
    misuse_no_block(block, call);
  }
  const Page *page = page_of((const char *)block - offset);
  Found found = {.arena = load_acquire(&arenas[page->arena]), .size_class = page->size_class};
  if (found.arena == &metadata_arena) {
    misuse_no_block(block, call);
  }
  if (found.size_class == CLASS_MIXED) {
    return (Found){FORM_MIXED, CLASS_NONE, size_in_mixed_slab(block, page, offset, call),
                   found.arena, NULL};
  }
  if (found.size_class == CLASS_UNCACHED ? offset != 0
                                         : !class_starts_block(found.size_class, offset)) {
    misuse_inside_block(block, call);
  }
  if (found.size_class == CLASS_UNCACHED) {
    return (Found){FORM_EXTENT, CLASS_NONE, page->size, found.arena, NULL};
  }
  if (unlikely(key_is_set(block))) {
    require_uncached(block, found, call);
  }
  found.size = class_size(found.size_class);
  found.form = class_has_slabs(found.size_class) ? FORM_SLAB : FORM_EXTENT;
  if (found.form == FORM_SLAB &&
      slab_block_is_free(page, class_block_index(found.size_class, offset))) {
    misuse_freed_block(block, call);
  }
  return found;
}

static NOINLINE Found lookup_outside(const void *block, const char *call) {
  if (guard_owns(block)) {
    return (Found){FORM_GUARDED, CLASS_NONE, guard_usable_size(block), arenas[0], NULL};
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
    return (Found){FORM_MAPPING, CLASS_NONE, mapping->size, mapping->arena, mapping};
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
  if (range != NULL && !source_is_gap(&page_source, page_id_in(range, block))) {
    misuse_no_block(block, call);
  }
  return lookup_outside(block, call);
}
