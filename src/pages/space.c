#include "pages/space.h"

#include "os/memory.h"
#include "os/system.h"

/* A range may grow to a sixteenth of the address space's upper half, and to this at most. */
#define MAX_CAPACITY (1024 * GIB)

/* What to reserve at a time where the kernel ignores hints. */
#define RESERVATION GIB

/* Tables grow by at least this much heap, which spares a small process their system calls. */
#define DESCRIBED_STEP (32 * MIB)

/* Random places to try for a new range before reserving one. */
enum { PLACES = 3 };

const Range *space_search(const Space *space, const void *address) {
  size_t count = load_acquire(&space->count);
  for (size_t i = 0; i < count; i++) {
    if (range_contains(&space->ranges[i], address)) {
      return &space->ranges[i];
    }
  }
  return NULL;
}

/* Bytes of one table that describe `size` bytes of a range. */
static size_t table_size(const Space *space, size_t table, size_t size) {
  return align_up((size >> PAGE_SHIFT) * space->table_bytes[table], LARGEST_PAGE);
}

/* The address space that a range needs: its tables, a readable apron, and its aligned pages. */
static size_t footprint(const Space *space, size_t capacity) {
  size_t total = LARGEST_PAGE + HUGE_PAGE + capacity;
  for (size_t i = 0; i < RANGE_TABLES; i++) {
    total += table_size(space, i, capacity);
  }
  return total;
}

static Range lay_out(const Space *space, uintptr_t start, size_t capacity, bool reserved) {
  Range range = {.capacity = capacity, .reserved = reserved};
  for (size_t i = 0; i < RANGE_TABLES; i++) {
    range.table[i] = (void *)start;
    start += table_size(space, i, capacity);
  }
  range.base = align_up(start + LARGEST_PAGE, HUGE_PAGE);
  return range;
}

static bool claim(const Range *range, uintptr_t start, size_t size) {
  return size == 0 || (range->reserved ? os_commit : os_map_at)((void *)start, size);
}

static bool disclaim(const Range *range, uintptr_t start, size_t size) {
  return size == 0 || range->reserved || os_unmap((void *)start, size);
}

/* Applies `change` to the part of a table between what it describes and `size`. */
static bool change_table(const Space *space, const Range *range, size_t table, size_t size,
                         bool (*change)(const Range *, uintptr_t, size_t)) {
  size_t present = table_size(space, table, range->described);
  return change(range, (uintptr_t)range->table[table] + present,
                table_size(space, table, size) - present);
}

/* Makes the tables reach `size`: all of them or none. */
static bool describe(const Space *space, Range *range, size_t size) {
  if (size <= range->described) {
    return true;
  }
  size = min_size(align_up(size + size / 2, DESCRIBED_STEP), range->capacity);
  for (size_t i = 0; i < RANGE_TABLES; i++) {
    if (!change_table(space, range, i, size, claim)) {
      while (i-- > 0) {
        change_table(space, range, i, size, disclaim);
      }
      return false;
    }
    /* A table is as sparse as the heap, whatever the kernel's mode. */
    if (table_size(space, i, size) >= (range->reserved ? 1 : HUGE_PAGE)) {
      os_advise_huge(range->table[i], table_size(space, i, size), false);
    }
  }
  range->described = size;
  return true;
}

static bool grow(const Space *space, Range *range, size_t size) {
  size_t apron = range->described == 0 ? LARGEST_PAGE : 0;
  uintptr_t start = range->base + range->size - apron;
  if (size > range->capacity - range->size || !claim(range, start, apron + size)) {
    return false;
  }
  if (!describe(space, range, range->size + size)) {
    disclaim(range, start, apron + size);
    return false;
  }
  store_release(&range->size, range->size + size);
  return true;
}

size_t space_next_first_page(const Space *space) {
  return space->count != 0 ? align_up(space_end_page(space) + 1, HUGE_PAGE / PAGE) : 0;
}

bool space_extend(Space *space, size_t size) {
  return space->count != 0 && grow(space, &space->ranges[space->count - 1], size);
}

/* The kernel fills the address space from near the top, so far below that a range has room. */
static bool open_in_hole(const Space *space, Range *range, size_t size) {
  uintptr_t ceiling = os_address_ceiling();
  size_t capacity = min_size(((size_t)1 << highest_bit(ceiling)) / 16, MAX_CAPACITY);
  uint64_t random = os_random();
  for (int place = 0; place < PLACES && size <= capacity; place++) {
    random = random * 6364136223846793005 + 1442695040888963407;
    uintptr_t start = ceiling - 3 * capacity - (random >> 16) % (8 * capacity);
    *range = lay_out(space, align_down(start, LARGEST_PAGE), capacity, false);
    if (grow(space, range, size)) {
      return true;
    }
  }
  return false;
}

static bool open_reserved(const Space *space, Range *range, size_t size) {
  size_t capacity = max_size(size, max_size(RESERVATION, space_size(space)));
  void *start = NULL;
  while ((start = os_reserve(footprint(space, capacity))) == NULL) {
    if (capacity == size) {
      return false;
    }
    capacity = max_size(size, align_down(capacity / 4, LARGEST_PAGE));
  }
  *range = lay_out(space, (uintptr_t)start, capacity, true);
  if (!grow(space, range, size)) {
    os_unmap(start, footprint(space, capacity));
    return false;
  }
  return true;
}

bool space_open(Space *space, size_t size) {
  Range opened;
  if (space->count == MAX_RANGES ||
      !(open_in_hole(space, &opened, size) || open_reserved(space, &opened, size))) {
    return false;
  }
  /* Readers may already be looking at this slot, so the size goes last. */
  Range *range = &space->ranges[space->count];
  store_relaxed(&range->base, opened.base);
  for (size_t i = 0; i < RANGE_TABLES; i++) {
    range->table[i] = opened.table[i];
  }
  range->first_page = space_next_first_page(space);
  range->capacity = opened.capacity;
  range->described = opened.described;
  range->reserved = opened.reserved;
  store_release(&range->size, opened.size);
  store_release(&space->count, space->count + 1);
  return true;
}

bool space_describe(Space *space, size_t size) {
  if (space->count == 0) {
    return false;
  }
  Range *range = &space->ranges[space->count - 1];
  return describe(space, range, min_size(range->size + size, range->capacity));
}

size_t space_size(const Space *space) {
  size_t size = 0;
  for (size_t i = 0; i < space->count; i++) {
    size += space->ranges[i].size;
  }
  return size;
}

void space_close(Space *space) {
  for (const Range *range = space->ranges; range < space->ranges + space->count; range++) {
    uintptr_t start = (uintptr_t)range->table[0], end = range->base + range->size;
    if (range->reserved) {
      os_unmap((void *)start, range->base - start);
      os_unmap((void *)end, start + footprint(space, range->capacity) - end);
    }
    for (size_t i = 0; i < RANGE_TABLES; i++) {
      disclaim(range, (uintptr_t)range->table[i], table_size(space, i, range->described));
    }
    disclaim(range, range->base - LARGEST_PAGE, LARGEST_PAGE);
  }
}
