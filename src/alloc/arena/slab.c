#include "alloc/arena/slab.h"

#include "alloc/arena/growth.h"
#include "alloc/base/misuse.h"
#include "os/memory.h"

enum { WORDS = SLAB_BLOCKS_MAX / 64 };

/* The list that a slab belongs on, or NULL: a shared arena's full slabs are on none. */
static PageId *list_of(Arena *arena, const Page *slab) {
  SlabClass *slabs = &arena->classes[slab->size_class];
  if (slab->count == 0) {
    return arena->is_private ? &arena->full : NULL;
  }
  return slab->is_dormant ? &slabs->dormant : &slabs->partial;
}

static void enlist(Arena *arena, PageId id, const Page *slab) {
  PageId *list = list_of(arena, slab);
  if (list != NULL) {
    page_list_append(list, id);
  }
}

static void delist(Arena *arena, PageId id, const Page *slab) {
  PageId *list = list_of(arena, slab);
  if (list != NULL) {
    page_list_remove(list, id);
  }
}

static void count_out(Arena *arena, SizeClass size_class, size_t blocks) {
  counter_add(&arena->classes[size_class].out, blocks * class_size(size_class));
  counter_add(&arena->out, blocks * class_size(size_class));
}

static void count_slab(Arena *arena, SizeClass size_class, size_t pages, int change) {
  if (class_has_slabs(size_class)) {
    __atomic_add_fetch(&arena->classes[size_class].count, (uint32_t)change, __ATOMIC_RELAXED);
  }
  if (unlikely(arena == &metadata_arena)) {
    __atomic_add_fetch(&arena->slab_bytes, (size_t)change * pages * PAGE, __ATOMIC_RELAXED);
  }
}

static PageId create(Arena *arena, SizeClass size_class) {
  ClassInfo info = class_info[size_class];
  char *start = growth_take(arena->heap, request_of(info.pages * PAGE, PAGE, false), CLASS_NONE);
  if (start == NULL) {
    return 0;
  }
  Page *slab = page_of(start);
  slab->arena = arena->id;
  slab->size_class = (uint8_t)size_class;
  slab->count = info.blocks;
  slab->is_dormant = slab->is_purged = false;
  for (size_t word = 0; word < WORDS; word++) {
    size_t left = excess_of(info.blocks, word * 64);
    slab->bits[word] = left >= 64 ? UINT64_MAX : ((uint64_t)1 << left) - 1;
  }
  count_slab(arena, size_class, info.pages, 1);
  page_map_set(start, info.pages, arena->is_private ? CLASS_INDIRECT : size_class);
  return (PageId)(position_of(start) / PAGE);
}

static void dissolve(Arena *arena, PageId id, size_t pages) {
  count_slab(arena, page_at(id)->size_class, pages, -1);
  page_map_set(page_address(id), pages, CLASS_NONE);
  page_heap_give(arena->heap, extent_of_run((Run){id, id + pages}));
}

void slab_dissolve(Arena *arena, PageId id, size_t pages) {
  page_heap_lock(arena->heap);
  dissolve(arena, id, pages);
  page_heap_unlock(arena->heap);
}

/* Moves free blocks to the array from `next` on, up to `end`. Returns where they end. */
static void **take_blocks(PageId id, Page *slab, void **next, void **end) {
  char *start = page_address(id);
  size_t size = class_size(slab->size_class);
  size_t taken = min_size(slab->count, (size_t)(end - next));
  end = next + taken;
  for (size_t word = 0; next < end; word++, start += 64 * size) {
    uint64_t bits = slab->bits[word];
    for (; bits != 0 && next < end; bits &= bits - 1) {
      *next++ = start + lowest_bit(bits) * size;
    }
    store_relaxed(&slab->bits[word], bits);
  }
  slab->count = (uint16_t)(slab->count - taken);
  return end;
}

static void wake(Arena *arena, PageId id, Page *slab) {
  delist(arena, id, slab);
  slab->is_dormant = false;
  enlist(arena, id, slab);
}

size_t slab_take(Arena *arena, SizeClass size_class, void **blocks, size_t wanted,
                 size_t replaced) {
  SlabClass *slabs = &arena->classes[size_class];
  void **next = blocks;
  arena_lock(arena);
  slabs->warmth = RETENTION_TICKS + 1;
  if (unlikely(arena->limit != 0)) {
    wanted = min_size(wanted, arena_room(arena, replaced) / class_size(size_class));
  }
  void **end = blocks + wanted;
  count_out(arena, size_class, wanted);
  bool may_create = slabs->partial == 0 && slabs->dormant == 0;
  while (next < end && (may_create || slabs->partial != 0 || slabs->dormant != 0)) {
    if (slabs->partial == 0 && slabs->dormant != 0) {
      wake(arena, slabs->dormant, page_at(slabs->dormant));
    }
    PageId id = slabs->partial;
    if (id != 0) {
      Page *slab = page_at(id);
      if (unlikely(slab->is_purged)) {
        slab->is_purged = false;
        page_map_set(page_address(id), class_info[size_class].pages, size_class);
      }
      next = take_blocks(id, slab, next, end);
      if (slab->count == 0) {
        page_list_remove(&slabs->partial, id);
        enlist(arena, id, slab);
      }
      continue;
    }
    arena_unlock(arena);
    id = create(arena, size_class);
    next = id != 0 ? take_blocks(id, page_at(id), next, end) : next;
    arena_lock(arena);
    if (id == 0) {
      break;
    }
    enlist(arena, id, page_at(id));
  }
  count_out(arena, size_class, -(size_t)(end - next));
  arena_unlock(arena);
  return (size_t)(next - blocks);
}

/* Counts `freed` more blocks as free. A slab that is then empty joins the chain `*emptied`. */
ALWAYS_INLINE void count_free(Arena *arena, PageId id, Page *slab, size_t freed, size_t blocks,
                              PageId *emptied) {
  if (likely(slab->count != 0 && slab->count + freed != blocks && !slab->is_dormant)) {
    slab->count = (uint16_t)(slab->count + freed);
    return;
  }
  delist(arena, id, slab);
  slab->count = (uint16_t)(slab->count + freed);
  slab->is_dormant = false;
  if (slab->count != blocks) {
    enlist(arena, id, slab);
  } else {
    slab->next = *emptied;
    *emptied = id;
  }
}

static void dissolve_chain(Arena *arena, PageId id, size_t pages) {
  page_heap_lock(arena->heap);
  while (id != 0) {
    PageId next = page_at(id)->next;
    dissolve(arena, id, pages);
    id = next;
  }
  page_heap_unlock(arena->heap);
}

/* Frees the blocks from `next` on, up to `end`, for as long as they lie in this slab, and returns
   where that stops. */
ALWAYS_INLINE void **give_blocks(Page *slab, const char *start, void **next, void **end) {
  SizeClass size_class = slab->size_class;
  size_t bytes = (size_t)class_info[size_class].blocks * class_size(size_class);
  for (size_t offset; next < end && (offset = (uintptr_t)*next - (uintptr_t)start) < bytes;
       next++) {
    size_t index = class_block_index(size_class, (uint32_t)offset);
    if (unlikely(slab_block_is_free(slab, index))) {
      misuse_freed_block(*next, "free");
    }
    counter_add(&slab->bits[index / 64], (uint64_t)1 << index % 64);
  }
  return next;
}

/* Frees the blocks of the first one's arena. The others move to the front, and are counted. */
static size_t give_to_one_arena(SizeClass size_class, void **blocks, size_t count) {
  ClassInfo info = class_info[size_class];
  Arena *arena = NULL;
  PageId emptied = 0;
  size_t others = 0;
  void **next = blocks;
  do {
    char *block = *next;
    const Range *range = range_of(block);
    PageEntry entry = entry_read(entry_in(range, block));
    uint32_t offset = entry_offset(entry, block);
    Page *slab = entry.word != 0 ? page_in(range, block - offset) : NULL;
    if (unlikely(slab == NULL || slab->size_class != size_class ||
                 offset >= info.blocks * info.size)) {
      misuse_no_block(block, "free");
    }
    if (arena == NULL) {
      arena = load_acquire(&arenas[slab->arena]);
      arena_lock(arena);
    } else if (unlikely(slab->arena != arena->id)) {
      blocks[others++] = *next++;
      continue;
    }
    void **first = next;
    next = give_blocks(slab, block - offset, first, blocks + count);
    count_free(arena, page_id_in(range, block - offset), slab, (size_t)(next - first), info.blocks,
               &emptied);
  } while (next < blocks + count);
  count_out(arena, size_class, -(count - others));
  arena_unlock(arena);
  if (emptied != 0) {
    dissolve_chain(arena, emptied, info.pages);
  }
  return others;
}

void slab_give(SizeClass size_class, void **blocks, size_t count) {
  while (count != 0) {
    count = give_to_one_arena(size_class, blocks, count);
  }
}

/* Purges the system pages that lie wholly in the blocks of `free`, and returns their bytes. */
static size_t purge_free_blocks(char *start, const Page *free, ClassInfo info) {
  size_t purged = 0;
  for (size_t first = 0, end = 0; first < info.blocks; first = ++end) {
    while (end < info.blocks && slab_block_is_free(free, end)) {
      end++;
    }
    uintptr_t from = align_up((uintptr_t)start + first * info.size, os_page_size());
    uintptr_t to =
        (uintptr_t)start + (end < info.blocks ? end * info.size : (size_t)info.pages * PAGE);
    to = align_down(to, os_page_size());
    purged += from < to && os_purge((void *)from, to - from) ? to - from : 0;
  }
  return purged;
}

/* The slab's free blocks are taken while the lock is released. Purging wipes their keys, so the
   slab's frees go by the slow path, which reads the bitmap, until it is used again. */
static size_t purge_slab(Arena *arena, PageId id) {
  Page *slab = page_at(id);
  ClassInfo info = class_info[slab->size_class];
  Page free = {.count = slab->count};
  delist(arena, id, slab);
  slab->count = 0;
  for (size_t word = 0; word < WORDS; word++) {
    free.bits[word] = slab->bits[word];
    store_relaxed(&slab->bits[word], 0);
  }
  arena_unlock(arena);
  size_t purged = purge_free_blocks(page_address(id), &free, info);
  arena_lock(arena);
  for (size_t word = 0; word < WORDS; word++) {
    counter_add(&slab->bits[word], free.bits[word]);
  }
  if (purged != 0) {
    slab->is_purged = true;
    page_map_set(page_address(id), info.pages, CLASS_INDIRECT);
  }
  PageId emptied = 0;
  count_free(arena, id, slab, free.count, info.blocks, &emptied);
  if (emptied == 0) {
    delist(arena, id, slab);
    slab->is_dormant = true;
    enlist(arena, id, slab);
  } else {
    arena_unlock(arena);
    slab_dissolve(arena, id, info.pages);
    arena_lock(arena);
  }
  return purged;
}

/* A class's first slab is about to be used, so it is spared. */
static PageId purge_candidate(const Arena *arena, SizeClass size_class) {
  PageId first = arena->classes[size_class].partial;
  return first != 0 && class_info[size_class].pages > 1 ? page_list_next(first, first) : 0;
}

size_t slab_purge(Arena *arena, Tick ticks, size_t most) {
  size_t purged = 0;
  arena_lock(arena);
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    SlabClass *slabs = &arena->classes[size_class];
    slabs->warmth = (uint8_t)excess_of(slabs->warmth, ticks);
    for (PageId id; most != 0 && slabs->warmth == 0 && (id = purge_candidate(arena, size_class));) {
      purged += purge_slab(arena, id);
      most--;
    }
  }
  arena_unlock(arena);
  return purged;
}

bool slab_may_purge(Arena *arena) {
  SizeClass size_class = 1;
  arena_lock(arena);
  while (size_class < SLAB_CLASSES_END && purge_candidate(arena, size_class) == 0) {
    size_class++;
  }
  arena_unlock(arena);
  return size_class < SLAB_CLASSES_END;
}
