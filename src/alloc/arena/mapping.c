#include "alloc/arena/mapping.h"

#include "alloc/base/misuse.h"
#include "pages/huge.h"
#include "pages/purge.h"

MappingTotals mapping_totals;

/* A treap by address, whose priorities are hashes of the addresses. */
static Lock tree_lock;
Mapping *mapping_tree;

/* Anyone, atomically: mappings that were made without the lock, linked by `next`. */
static Mapping *unlisted;

/* The last word before a block is the key of its mapping. */
static uintptr_t *seal_of(const void *block) {
  return (uintptr_t *)block - 1;
}

void *mapping_block(const Mapping *mapping) {
  return (char *)mapping + os_page_size();
}

static uint64_t priority(const Mapping *mapping) {
  uint64_t bits = (uintptr_t)mapping * 0x9e3779b97f4a7c15;
  return (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
}

static void insert(Mapping *added) {
  Mapping **place = &mapping_tree;
  while (*place != NULL && priority(*place) > priority(added)) {
    place = &(*place)->child[(uintptr_t)added > (uintptr_t)*place];
  }
  Mapping **ends[2] = {&added->child[0], &added->child[1]};
  for (Mapping *node = *place; node != NULL;) {
    bool is_above = (uintptr_t)node > (uintptr_t)added;
    *ends[is_above] = node;
    ends[is_above] = &node->child[!is_above];
    node = node->child[!is_above];
  }
  *ends[0] = *ends[1] = NULL;
  *place = added;
}

static void lock_tree(void) {
  lock_acquire(&tree_lock);
  counter_add(&mapping_totals.visits, 1);
  Mapping *mapping = load_relaxed(&unlisted) != NULL
                         ? __atomic_exchange_n(&unlisted, NULL, __ATOMIC_ACQUIRE)
                         : NULL;
  for (; mapping != NULL; mapping = mapping->next) {
    insert(mapping);
  }
}

static void enter(Mapping *mapping) {
  lock_tree();
  insert(mapping);
  lock_release(&tree_lock);
}

static bool withdraw(const Mapping *mapping) {
  lock_tree();
  Mapping **place = &mapping_tree;
  while (*place != NULL && *place != mapping) {
    place = &(*place)->child[(uintptr_t)mapping > (uintptr_t)*place];
  }
  bool found = *place != NULL;
  if (found) {
    Mapping *sides[2] = {mapping->child[0], mapping->child[1]};
    while (sides[0] != NULL && sides[1] != NULL) {
      bool side = priority(sides[1]) > priority(sides[0]);
      *place = sides[side];
      place = &sides[side]->child[!side];
      sides[side] = *place;
    }
    *place = sides[sides[0] == NULL];
  }
  lock_release(&tree_lock);
  return found;
}

Mapping *mapping_find(const void *address) {
  if (load_relaxed(&mapping_totals.count) == 0) {
    return NULL;
  }
  size_t page = os_page_size();
  lock_tree();
  Mapping *node = mapping_tree;
  while (node != NULL && (uintptr_t)address - (uintptr_t)node >= page + node->size) {
    node = node->child[(uintptr_t)address > (uintptr_t)node];
  }
  lock_release(&tree_lock);
  return node;
}

Mapping *mapping_find_unlocked(const void *block) {
  if ((uintptr_t)block % os_page_size() != 0) {
    return NULL;
  }
  Mapping *mapping = (Mapping *)((char *)block - os_page_size());
  return !os_is_unmapped(mapping) && *seal_of(block) == key_for(mapping) ? mapping : NULL;
}

/* If the kernel will not unmap it, at least the memory goes back. */
static void discard(char *start, size_t size) {
  if (size != 0 && !os_unmap(start, size)) {
    os_purge(start, size);
  }
}

/* Maps `size` bytes, of which the second page is aligned. */
static char *map(size_t size, size_t alignment) {
  size_t page = os_page_size();
  if (alignment <= page) {
    return os_map(size);
  }
  size_t padded = size + alignment - page;
  char *space = padded > size ? os_reserve(padded) : NULL;
  if (space == NULL) {
    return NULL;
  }
  char *start = (char *)align_up((uintptr_t)space + page, alignment) - page;
  if (!os_commit(start, size)) {
    discard(space, padded);
    return NULL;
  }
  discard(space, (size_t)(start - space));
  discard(start + size, (size_t)(space + padded - (start + size)));
  return start;
}

static void count(size_t mappings, size_t bytes) {
  __atomic_add_fetch(&mapping_totals.count, mappings, __ATOMIC_RELAXED);
  __atomic_add_fetch(&mapping_totals.bytes, bytes, __ATOMIC_RELAXED);
}

static Mapping *create(Arena *arena, size_t size, size_t alignment) {
  Mapping *mapping = (Mapping *)map(os_page_size() + size, alignment);
  if (mapping != NULL && !pages_charge(&alloc_pages, size)) {
    discard((char *)mapping, os_page_size() + size);
    return NULL;
  }
  if (mapping != NULL) {
    os_advise_huge(mapping, os_page_size() + size, false);
    *mapping = (Mapping){.size = size, .arena = arena};
    *seal_of(mapping_block(mapping)) = key_for(mapping);
    count(1, size);
  }
  return mapping;
}

static size_t whole_pages(size_t size) {
  return align_up(max_size(size, 1), os_page_size());
}

void *mapping_create(Arena *arena, Request request) {
  size_t size = whole_pages(request.size);
  if (!arena_charge(arena, size, request.replaces)) {
    return NULL;
  }
  Mapping *mapping = create(arena, size, request_alignment(request));
  if (mapping == NULL) {
    arena_refund(arena, size);
    return NULL;
  }
  enter(mapping);
  if (arena->is_private) {
    arena_lock(arena);
    mapping->next = arena->mappings;
    if (mapping->next != NULL) {
      mapping->next->previous = mapping;
    }
    arena->mappings = mapping;
    arena_unlock(arena);
  }
  pages_make_way(&alloc_pages, size, 0, true);
  huge_advise_mapping(&alloc_pages, mapping_block(mapping), 0, size);
  return mapping_block(mapping);
}

void *mapping_create_unlocked(Request request) {
  Mapping *mapping =
      create(load_acquire(&arenas[0]), whole_pages(request.size), request_alignment(request));
  if (mapping == NULL) {
    return NULL;
  }
  mapping->next = load_relaxed(&unlisted);
  while (!__atomic_compare_exchange_n(&unlisted, &mapping->next, mapping, true, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED)) {
  }
  return mapping_block(mapping);
}

void *mapping_resize(Mapping *mapping, size_t size, bool may_move) {
  ASSERT(!mapping->arena->is_private);
  size_t page = os_page_size();
  size_t old_size = mapping->size;
  size = whole_pages(size);
  size_t added = excess_of(size, old_size);
  if (added != 0 && !pages_charge(&alloc_pages, added)) {
    return NULL;
  }
  if (!withdraw(mapping)) {
    misuse_freed_block(mapping_block(mapping), "realloc");
  }
  huge_look_before_losing(&alloc_pages, mapping_block(mapping), old_size, true);
  os_advise_huge(mapping, page + old_size, false); /* Advice in parts would keep it from moving. */
  Mapping *moved =
      size != old_size ? os_remap(mapping, page + old_size, page + size, may_move) : mapping;
  if (moved != NULL) {
    mapping = moved;
    mapping->size = size;
    mapping->slack = 0;
    *seal_of(mapping_block(mapping)) = key_for(mapping);
    count(0, size - old_size);
  }
  pages_refund(&alloc_pages, old_size + added - mapping->size);
  enter(mapping);
  if (moved != NULL && added != 0) {
    pages_make_way(&alloc_pages, added, 0, true);
    huge_advise_mapping(&alloc_pages, mapping_block(mapping), old_size, size);
  }
  return moved != NULL ? mapping_block(mapping) : NULL;
}

bool mapping_destroy(Mapping *mapping) {
  if (!withdraw(mapping)) {
    return false;
  }
  Arena *arena = mapping->arena;
  size_t size = mapping->size;
  if (arena->is_private) {
    arena_lock(arena);
    *(mapping->previous != NULL ? &mapping->previous->next : &arena->mappings) = mapping->next;
    if (mapping->next != NULL) {
      mapping->next->previous = mapping->previous;
    }
    counter_add(&arena->out, -size);
    arena_unlock(arena);
  }
  huge_look_before_losing(&alloc_pages, mapping_block(mapping), size, true);
  discard((char *)mapping, os_page_size() + size);
  count(-(size_t)1, -size);
  pages_note_unmapped(&alloc_pages, size);
  return true;
}
