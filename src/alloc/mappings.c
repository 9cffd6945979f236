#include "alloc/mappings.h"

#include "os/memory.h"
#include "os/options.h"

#include <string.h>

Lock mappings_lock;

/* Sorted by address. Mappings are large, so there are few. All under the lock. */
static struct {
  Mapping *entries;
  size_t count;
  size_t bytes; /* of the array's own mapping */
} table;

/* A few mappings get huge pages on trust. Then one goes without, as a trial; if the program fills
   it, more are trusted. Under the lock. */
enum { TRUSTED_AT_FIRST = 4, TRUSTED_AFTER_TRIAL = 16 };
static size_t trusted = TRUSTED_AT_FIRST;
static char *trial;

static void end_trial(void) {
  unsigned char resident[HUGE_PAGE / PAGE];
  size_t touched = 0;
  if (trial != NULL && os_residency(trial, HUGE_PAGE, resident)) {
    for (size_t i = 0; i < sizeof resident; i++) {
      touched += resident[i] & 1;
    }
  }
  trusted = touched > sizeof resident / 2 ? TRUSTED_AFTER_TRIAL : trusted;
  trial = NULL;
}

static bool earns_huge_pages(char *start, size_t size, Touch touch) {
  if (touch == TOUCH_UNLIKELY || size < HUGE_PAGE || os_page_size() != PAGE) {
    return false;
  }
  if (touch == TOUCH_CERTAIN) {
    return true;
  }
  end_trial();
  if (trusted == 0) {
    trial = start;
    return false;
  }
  trusted--;
  return true;
}

/* The index of the first mapping that ends above `address`. */
static size_t search(const void *address) {
  size_t low = 0;
  for (size_t high = table.count; low < high;) {
    size_t middle = (low + high) / 2;
    if ((uintptr_t)table.entries[middle].start + table.entries[middle].size > (uintptr_t)address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

static bool make_room(void) {
  if ((table.count + 1) * sizeof(Mapping) <= table.bytes) {
    return true;
  }
  size_t bytes = max_size(2 * table.bytes, LARGEST_PAGE);
  Mapping *entries = table.bytes == 0 ? os_map(bytes) : os_remap(table.entries, table.bytes, bytes);
  if (entries != NULL) {
    table.entries = entries;
    table.bytes = bytes;
  }
  return entries != NULL;
}

static void insert(Mapping mapping) {
  Mapping *place = &table.entries[search(mapping.start)];
  memmove(place + 1, place, (size_t)(table.entries + table.count++ - place) * sizeof *place);
  *place = mapping;
}

static Mapping extract(const void *start) {
  size_t index = search(start);
  if (index == table.count || table.entries[index].start != start) {
    return (Mapping){0};
  }
  if (start == trial) {
    end_trial();
  }
  Mapping *place = &table.entries[index];
  Mapping mapping = *place;
  memmove(place, place + 1, (--table.count - index) * sizeof *place);
  return mapping;
}

/* If the kernel will not unmap it, at least the memory goes back. */
static void discard(char *start, size_t size) {
  if (size != 0 && !os_unmap(start, size)) {
    os_purge(start, size);
  }
}

static char *map_aligned(size_t size, size_t alignment) {
  if (alignment <= os_page_size()) {
    return os_map(size);
  }
  size_t padded = size + alignment - os_page_size();
  char *space = padded > size ? os_reserve(padded) : NULL;
  if (space == NULL) {
    return NULL;
  }
  char *start = (char *)align_up((uintptr_t)space, alignment);
  if (!os_commit(start, size)) {
    discard(space, padded);
    return NULL;
  }
  discard(space, (size_t)(start - space));
  discard(start + size, (size_t)(space + padded - (start + size)));
  return start;
}

static void advise(char *start, size_t size, bool earned) {
  size_t mode = load_relaxed(&options.huge);
  if (mode == CHOICE_OFF) {
    os_advise_huge(start, size, false);
  } else if (mode == CHOICE_ON || earned) {
    os_advise_huge(start, size, true);
  }
}

void *mappings_create(size_t size, size_t alignment, ArenaId heap, Touch touch) {
  size = align_up(max_size(size, 1), os_page_size());
  char *start = map_aligned(size, alignment);
  if (start == NULL) {
    return NULL;
  }
  lock_acquire(&mappings_lock);
  bool entered = make_room() && supply_charge(size);
  bool earned = entered && earns_huge_pages(start, size, touch);
  if (entered) {
    insert((Mapping){start, size, heap});
  }
  lock_release(&mappings_lock);
  if (!entered) {
    discard(start, size);
    return NULL;
  }
  advise(start, size, earned);
  return start;
}

void *mappings_resize(Mapping mapping, size_t size) {
  size = align_up(size, os_page_size());
  if (size == mapping.size) {
    return mapping.start;
  }
  size_t added = size - min_size(size, mapping.size);
  if (added != 0 && !supply_charge(added)) {
    return NULL;
  }
  /* The lock is held throughout, or another thread could be given the old address and enter it. */
  lock_acquire(&mappings_lock);
  char *start = os_remap(mapping.start, mapping.size, size);
  if (start != NULL) {
    extract(mapping.start);
    insert((Mapping){start, size, mapping.heap});
  }
  lock_release(&mappings_lock);
  supply_refund(mapping.size + added - (start != NULL ? size : mapping.size));
  return start;
}

bool mappings_destroy(const void *start) {
  lock_acquire(&mappings_lock);
  Mapping mapping = extract(start);
  lock_release(&mappings_lock);
  discard(mapping.start, mapping.size);
  supply_refund(mapping.size);
  return mapping.start != NULL;
}

Mapping mappings_at_or_above(const void *address) {
  lock_acquire(&mappings_lock);
  size_t index = search(address);
  Mapping mapping = index < table.count ? table.entries[index] : (Mapping){0};
  lock_release(&mappings_lock);
  return mapping;
}

size_t mappings_count(void) {
  lock_acquire(&mappings_lock);
  size_t count = table.count;
  lock_release(&mappings_lock);
  return count;
}
