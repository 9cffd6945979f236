#include "inspect/heap.h"

#include "os/memory.h"

#include <stdlib.h>
#include <string.h>

/* Shelves start and end at multiples of a granule. Two levels of tables map 48 bits of address. */
enum { GRANULE_BITS = 16, LEAF_BITS = 16, ADDRESS_BITS = 48 };
#define GRANULE ((size_t)1 << GRANULE_BITS)

/* Regions start small and double to this size, from which huge pages pay. */
#define FIRST_REGION_SIZE MIB
#define FULL_REGION_SIZE (16 * MIB)

/* What is left of the latest region for some purpose. */
typedef struct Arena {
  uintptr_t next;
  size_t left, region_size;
} Arena;

Heap heap;
Stacks heap_stacks;

/* All under the heap's lock; the tables are read without it. */
static Arena cell_arena, record_arena;
static Shelf **leaves[1 << (ADDRESS_BITS - LEAF_BITS - GRANULE_BITS)];

Lane *heap_lane(void) {
  static __thread Lane *lane;
  static uint32_t threads;
  if (unlikely(lane == NULL)) {
    lane = &heap.lanes[__atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED) % LANE_COUNT];
  }
  return lane;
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
static uintptr_t map_region(size_t size) {
  size_t mapped = size + 3 * GRANULE;
  Region *region = os_map(mapped);
  if (region == NULL) {
    return 0;
  }
  uintptr_t start = align_up((uintptr_t)region + GRANULE, GRANULE);
  if (size >= FULL_REGION_SIZE) {
    os_advise_huge(region, mapped, true);
  }
  *region = (Region){heap.regions, mapped};
  store_release(&heap.regions, region);
  return start;
}

static uintptr_t carve(Arena *arena, size_t size) {
  if (size >= BIG_CELL_SIZE) {
    return map_region(size);
  }
  if (size > arena->left) {
    size_t region_size = clamp_size(2 * arena->region_size, FIRST_REGION_SIZE, FULL_REGION_SIZE);
    uintptr_t start = map_region(region_size);
    if (start == 0) {
      return 0;
    }
    *arena = (Arena){start, region_size, region_size};
  }
  arena->next += size;
  arena->left -= size;
  return arena->next - size;
}

static bool enter_shelf(Shelf *shelf, size_t size) {
  for (uintptr_t address = shelf->start; address < shelf->start + size; address += GRANULE) {
    size_t granule = address >> GRANULE_BITS;
    Shelf ***leaf = &leaves[granule >> LEAF_BITS];
    if (*leaf == NULL) {
      store_release(leaf, (Shelf **)carve(&record_arena, sizeof(Shelf *) << LEAF_BITS));
    }
    if (*leaf == NULL) {
      return false;
    }
    store_release(&(*leaf)[granule % (1 << LEAF_BITS)], shelf);
  }
  return true;
}

static COLD Shelf *add_shelf(Lane *lane, uint32_t size_class) {
  size_t cell_size = class_size(size_class);
  size_t size = align_up(cell_size < 2 * GRANULE ? 4 * cell_size : cell_size, GRANULE);
  uint32_t count = (uint32_t)(size / cell_size);
  lock_acquire(&heap.lock);
  uintptr_t start = carve(&cell_arena, size);
  size_t shelf_size = align_up(sizeof(Shelf) + count * sizeof(Record), CACHE_LINE);
  Shelf *shelf = start == 0 ? NULL : (Shelf *)carve(&record_arena, shelf_size);
  if (shelf != NULL) {
    *shelf = (Shelf){.next = lane->shelves,
                     .lane = lane,
                     .start = start,
                     .cell_size = cell_size,
                     .cell_count = count,
                     .size_class = size_class};
  }
  bool entered = shelf != NULL && enter_shelf(shelf, size);
  lock_release(&heap.lock);
  if (!entered) {
    return NULL;
  }
  store_release(&lane->shelves, shelf);
  return lane->with_room[size_class] = shelf;
}

static bool has_room(const Shelf *shelf) {
  return shelf->first_free != 0 || shelf->used < shelf->cell_count;
}

Cell heap_take(Lane *lane, size_t size) {
  uint32_t size_class = class_of(size);
  Shelf *shelf = lane->with_room[size_class];
  if (unlikely(shelf == NULL) && (shelf = add_shelf(lane, size_class)) == NULL) {
    return (Cell){NULL, NULL};
  }
  Record *record;
  if (shelf->first_free != 0) {
    record = &shelf->records[shelf->first_free - 1];
    shelf->first_free = record->next_free;
  } else {
    record = &shelf->records[shelf->used++];
  }
  if (!has_room(shelf)) {
    lane->with_room[size_class] = shelf->next_with_room;
  }
  return (Cell){shelf, record};
}

void heap_give(Cell cell) {
  Shelf *shelf = cell.shelf;
  if (!has_room(shelf)) {
    shelf->next_with_room = shelf->lane->with_room[shelf->size_class];
    shelf->lane->with_room[shelf->size_class] = shelf;
  }
  cell.record->next_free = shelf->first_free;
  shelf->first_free = (uint32_t)(cell.record - shelf->records) + 1;
}

Cell heap_find(uintptr_t address) {
  size_t granule = address >> GRANULE_BITS;
  Shelf **leaf = address >> ADDRESS_BITS ? NULL : load_acquire(&leaves[granule >> LEAF_BITS]);
  Shelf *shelf = leaf == NULL ? NULL : load_acquire(&leaf[granule % (1 << LEAF_BITS)]);
  if (shelf == NULL || address - shelf->start >= shelf->cell_count * shelf->cell_size) {
    return (Cell){NULL, NULL};
  }
  /* Shelves of several cells are small, and dividing 32 bits is quicker. */
  uint32_t index =
      shelf->cell_count == 1 ? 0 : (uint32_t)(address - shelf->start) / (uint32_t)shelf->cell_size;
  return (Cell){shelf, &shelf->records[index]};
}

void heap_purge(Cell cell) {
  if (!os_purge((void *)cell.shelf->start, cell.shelf->cell_size)) {
    memset((void *)cell.shelf->start, 0, cell.shelf->cell_size);
  }
}

bool heap_serves_malloc(void) {
  void *block = malloc(1);
  bool served = block == NULL || heap_find((uintptr_t)block).shelf != NULL;
  free(block);
  return served;
}

void heap_before_fork(void) {
  lock_before_fork(&heap_stacks.lock);
  for (size_t i = 0; i < LANE_COUNT; i++) {
    lock_before_fork(&heap.lanes[i].lock);
  }
}

void heap_after_fork(void) {
  lock_after_fork(&heap_stacks.lock);
  for (size_t i = 0; i < LANE_COUNT; i++) {
    lock_after_fork(&heap.lanes[i].lock);
  }
}
