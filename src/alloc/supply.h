/* The process's one supply of pages, the tables that describe them, and the memory limit.
   Its lock is the innermost; arenas come here only to grow and to shrink. */
#pragma once

#include "alloc/sizes.h"
#include "os/lock.h"
#include "pages/pages.h"

typedef uint16_t ArenaId; /* zero for none */

/* What a slab-sized piece of a page holds. Kinds 1 to SMALL_CLASSES are slabs of that class. */
typedef uint8_t Kind;
enum {
  KIND_MEDIUM = 0,              /* medium blocks, or nothing */
  KIND_PRIVATE = SMALL_CLASSES, /* plus the class: a slab of a first-class heap */
  KIND_SPARE = 2 * SMALL_CLASSES + 1,
  KINDS,
};

/* A slab's number plus one, or zero for none. */
typedef uint32_t SlabId;

/* All under the arena's lock. */
typedef struct Slab {
  SlabId previous, next; /* in the ring of its class while it has free blocks */
  uint8_t first, last;   /* the ends of its free list, in units of ALIGNMENT */
  uint8_t free;
} Slab;

enum { TABLE_KIND, TABLE_OWNER, TABLE_SLAB };
enum { SLABS_A_PAGE = PAGE / SLAB };

/* Under the supply's lock, but for what Space lets anyone read. */
extern HIDDEN Pages supply_pages;
extern HIDDEN Lock supply_lock;

static inline const Range *supply_range(const void *address) {
  return space_find(&supply_pages.space, address);
}

static inline size_t slab_index(const Range *range, const void *address) {
  return ((uintptr_t)address - range->base) >> SLAB_SHIFT;
}

/* Written under the owning arena's lock. Constant while a block there is live. */
static inline Kind *kind_at(const Range *range, const void *address) {
  return (Kind *)range->table[TABLE_KIND] + slab_index(range, address);
}

static inline ArenaId *owner_slot(const Range *range, const void *address) {
  return (ArenaId *)range->table[TABLE_OWNER] + range_index(range, address);
}

/* Written under the owning arena's lock; neighbouring arenas read it too. */
static inline ArenaId owner_at(const Range *range, const void *address) {
  return load_relaxed(owner_slot(range, address));
}

/* Between `least` and `*count` pages for `owner`: fewer if that avoids fresh memory. */
Grant supply_take(ArenaId owner, size_t least, size_t *count);

/* The `count` pages from `start`, if they are free. */
Grant supply_take_at(ArenaId owner, void *start, size_t count);

/* Takes pages back, and purges if too many are now idle. */
void supply_give(void *start, size_t count);

/* Arenas that keep coming back may hold on to idle bytes of their own, from a common pool.
   Changes one's share from `held` towards `wanted`, and returns the new share. */
size_t supply_lend(size_t held, size_t wanted);

/* Counts a mapping of `size` bytes against the limit, or refuses it; and the reverse. */
bool supply_charge(size_t size);
void supply_refund(size_t size);

/* Purges all but `keep` idle bytes. Returns how many bytes went. */
size_t supply_purge(size_t keep);

/* Gives up what address space it can. */
void supply_shorten(void);

/* Zeroed memory for Croft's own records, on cache lines of its own. It is never taken back. */
void *supply_record(size_t size);

typedef struct SupplyFigures {
  size_t space, used, idle, mapped, peak, purged; /* bytes */
  size_t visits;                                  /* times that the lock was taken */
} SupplyFigures;

SupplyFigures supply_figures(void);
