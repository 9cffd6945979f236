#include "preload/heap.h"

#include "os/memory.h"
#include "preload/channel.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Slabs start and end at multiples of a granule. Two levels of tables map 48 bits of address. */
enum { GRANULE_BITS = 16, LEAF_BITS = 16, ADDRESS_BITS = 48 };
#define GRANULE ((size_t)1 << GRANULE_BITS)

/* Regions start small and double to this size, from which huge pages pay. Only those of cells up to
 * DENSE_CELL_SIZE get them: the program touches such cells' pages anyway. */
#define DENSE_CELL_SIZE (4 * KIB)
#define FIRST_REGION_SIZE MIB
#define FULL_REGION_SIZE (16 * MIB)

/* What is left of the latest region for some purpose. */
typedef struct BumpRange {
  uintptr_t next;
  size_t left, region_size;
  bool is_dense;
} BumpRange;

InspectedHeap heap;
StackDepot heap_stacks;

/* All under the heap's lock; the tables are read without it. */
static BumpRange small_cells = {.is_dense = true}, large_cells, records = {.is_dense = true};
static Slab **leaves[1 << (ADDRESS_BITS - LEAF_BITS - GRANULE_BITS)];

Shard *heap_shard(void) {
  static __thread Shard *shard;
  static uint32_t threads;
  if (unlikely(shard == NULL)) {
    shard = &heap.shards[__atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED) % SHARD_COUNT];
  }
  return shard;
}

/* Sizes go up by 16 bytes to 128, and then by four steps to a doubling. */
static uint32_t class_of(size_t size) {
  size_t last = size - 1;
  if (last < 128) {
    return (uint32_t)(last / 16);
  }
  unsigned shift = highest_bit(last) - 2;
  return 4 * (shift - 4) + (uint32_t)(last >> shift);
}

static size_t class_size(uint32_t size_class) {
  return size_class < 8 ? 16 * ((size_t)size_class + 1)
                        : (size_t)(size_class % 4 + 5) << (size_class / 4 + 3);
}

/* Unused room lies on both sides of the result. So an overflow cannot reach a neighbour, and a
 * pointer to the end of somebody else's mapping is not one to a block. */
static uintptr_t map_region(size_t size, bool is_dense) {
  size_t mapped = size + 3 * GRANULE;
  Region *region = os_map(mapped);
  if (region == NULL) {
    return 0;
  }
  uintptr_t start = align_up((uintptr_t)region + GRANULE, GRANULE);
  os_advise_huge(region, mapped, is_dense && size >= FULL_REGION_SIZE);
  *region = (Region){heap.regions, mapped};
  store_release(&heap.regions, region);
  return start;
}

static uintptr_t carve(BumpRange *range, size_t size) {
  if (size >= BIG_CELL_SIZE) {
    return map_region(size, false);
  }
  if (size > range->left) {
    size_t region_size = clamp_size(2 * range->region_size, FIRST_REGION_SIZE, FULL_REGION_SIZE);
    uintptr_t start = map_region(region_size, range->is_dense);
    if (start == 0) {
      return 0;
    }
    *range = (BumpRange){start, region_size, region_size, range->is_dense};
  }
  range->next += size;
  range->left -= size;
  return range->next - size;
}

static bool enter_slab(Slab *slab, size_t size) {
  for (uintptr_t address = slab->start; address < slab->start + size; address += GRANULE) {
    size_t granule = address >> GRANULE_BITS;
    Slab ***leaf = &leaves[granule >> LEAF_BITS];
    if (*leaf == NULL) {
      store_release(leaf, (Slab **)carve(&records, sizeof(Slab *) << LEAF_BITS));
    }
    if (*leaf == NULL) {
      return false;
    }
    store_release(&(*leaf)[granule % (1 << LEAF_BITS)], slab);
  }
  return true;
}

static COLD Slab *add_slab(Shard *shard, uint32_t size_class) {
  size_t cell_size = class_size(size_class);
  size_t size = align_up(cell_size < 2 * GRANULE ? 4 * cell_size : cell_size, GRANULE);
  uint32_t count = (uint32_t)(size / cell_size);
  lock_acquire(&heap.lock);
  uintptr_t start = carve(cell_size <= DENSE_CELL_SIZE ? &small_cells : &large_cells, size);
  size_t slab_size = align_up(sizeof(Slab) + count * sizeof(BlockRecord), CACHE_LINE);
  Slab *slab = start == 0 ? NULL : (Slab *)carve(&records, slab_size);
  if (slab != NULL) {
    *slab = (Slab){.next = shard->slabs,
                   .shard = shard,
                   .start = start,
                   .cell_size = cell_size,
                   .cell_count = count,
                   .size_class = size_class};
  }
  bool entered = slab != NULL && enter_slab(slab, size);
  lock_release(&heap.lock);
  if (!entered) {
    return NULL;
  }
  store_release(&shard->slabs, slab);
  return shard->with_room[size_class] = slab;
}

static bool has_room(const Slab *slab) {
  return slab->first_free != 0 || slab->used < slab->cell_count;
}

HeapCell heap_take(Shard *shard, size_t size) {
  uint32_t size_class = class_of(size);
  Slab *slab = shard->with_room[size_class];
  if (unlikely(slab == NULL) && (slab = add_slab(shard, size_class)) == NULL) {
    return (HeapCell){NULL, NULL};
  }
  BlockRecord *record;
  if (slab->first_free != 0) {
    record = &slab->records[slab->first_free - 1];
    slab->first_free = record->next_free;
  } else {
    record = &slab->records[slab->used++];
  }
  if (!has_room(slab)) {
    shard->with_room[size_class] = slab->next_with_room;
  }
  return (HeapCell){slab, record};
}

void heap_give(HeapCell cell) {
  Slab *slab = cell.slab;
  if (!has_room(slab)) {
    slab->next_with_room = slab->shard->with_room[slab->size_class];
    slab->shard->with_room[slab->size_class] = slab;
  }
  cell.record->next_free = slab->first_free;
  slab->first_free = (uint32_t)(cell.record - slab->records) + 1;
}

HeapCell heap_find(uintptr_t address) {
  size_t granule = address >> GRANULE_BITS;
  Slab **leaf = address >> ADDRESS_BITS ? NULL : load_acquire(&leaves[granule >> LEAF_BITS]);
  Slab *slab = leaf == NULL ? NULL : load_acquire(&leaf[granule % (1 << LEAF_BITS)]);
  if (slab == NULL || address - slab->start >= slab->cell_count * slab->cell_size) {
    return (HeapCell){NULL, NULL};
  }
  /* Slabs of several cells are small, and dividing 32 bits is quicker. */
  uint32_t index =
      slab->cell_count == 1 ? 0 : (uint32_t)(address - slab->start) / (uint32_t)slab->cell_size;
  return (HeapCell){slab, &slab->records[index]};
}

void heap_purge(HeapCell cell) {
  if (!os_purge((void *)cell.slab->start, cell.slab->cell_size)) {
    memset((void *)cell.slab->start, 0, cell.slab->cell_size);
  }
}

/* glibc's struct mallinfo2. */
typedef struct LibcFigures {
  size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
} LibcFigures;

static LibcFigures (*libc_figures)(void); /* set at the start, if there is such a function */

bool heap_serves_malloc(void) {
  libc_figures = dlsym(RTLD_NEXT, "mallinfo2");
  void *block = malloc(1);
  bool served = block == NULL || heap_find((uintptr_t)block).slab != NULL;
  free(block);
  return served;
}

void heap_report_bypass(void) {
  if (libc_figures != NULL) {
    LibcFigures figures = libc_figures();
    if (figures.arena + figures.hblkhd != 0) {
      channel_report_blind_spot(BLIND_DIRECT_LIBC);
    }
  }
}

void heap_before_fork(void) {
  lock_before_fork(&heap_stacks.lock);
  for (size_t i = 0; i < SHARD_COUNT; i++) {
    lock_before_fork(&heap.shards[i].lock);
  }
}

void heap_after_fork(void) {
  lock_after_fork(&heap_stacks.lock);
  for (size_t i = 0; i < SHARD_COUNT; i++) {
    lock_after_fork(&heap.shards[i].lock);
  }
}
