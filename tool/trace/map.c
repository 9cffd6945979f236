#include "trace/map.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
  FIRST_CAPACITY = 4, /* a trace may have very many processes, each with small maps */
  NEIGHBOURS = 4,     /* consecutive keys share a cache line */
  HUGE_PAGE = 2 << 20,
};

/* Differs from run to run, so that no file can be written to make its keys collide. */
static uint64_t secret_multiplier(void) {
  uint64_t noise;
  memcpy(&noise, (const void *)getauxval(AT_RANDOM), sizeof noise);
  return 0x9e3779b97f4a7c15 ^ (noise & 0x00fffffffffffffe);
}

/* Every access to a big table is a random one, so huge pages save a TLB miss on each. */
static MapEntry *allocate_entries(size_t capacity) {
  MapEntry *entries = g_new0(MapEntry, capacity);
  uintptr_t first = ((uintptr_t)entries + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  uintptr_t last = (uintptr_t)(entries + capacity) / HUGE_PAGE * HUGE_PAGE;
  if (first < last) {
    madvise((void *)first, last - first, MADV_HUGEPAGE);
  }
  return entries;
}

/* Where the search for `key` starts. */
static size_t home(const Map *map, uint64_t key) {
  uint64_t hash = (key / NEIGHBOURS) * map->multiplier;
  return (((hash ^ hash >> 32) * map->multiplier) >> map->shift) ^ key % NEIGHBOURS;
}

/* The entry that holds `key`, or the empty one where it belongs. */
static size_t find(const Map *map, uint64_t key) {
  size_t index = home(map, key);
  while (map->entries[index].value != 0 && map->entries[index].key != key) {
    index = (index + 1) & (map->capacity - 1);
  }
  return index;
}

static void grow(Map *map) {
  Map old = *map;
  map->capacity = old.capacity == 0 ? FIRST_CAPACITY : 2 * old.capacity;
  map->shift = 64 - (unsigned)__builtin_ctzll(map->capacity);
  map->multiplier = secret_multiplier();
  map->entries = allocate_entries(map->capacity);
  for (size_t i = 0; i < old.capacity; i++) {
    if (old.entries[i].value != 0) {
      map->entries[find(map, old.entries[i].key)] = old.entries[i];
    }
  }
  free(old.entries);
}

uint64_t map_get(const Map *map, uint64_t key) {
  return map->count == 0 ? 0 : map->entries[find(map, key)].value;
}

uint64_t map_put(Map *map, uint64_t key, uint64_t value) {
  if (2 * map->count >= map->capacity) {
    grow(map);
  }
  MapEntry *entry = &map->entries[find(map, key)];
  uint64_t old = entry->value;
  *entry = (MapEntry){key, value};
  map->count += old == 0;
  return old;
}

uint64_t map_take(Map *map, uint64_t key) {
  if (map->count == 0) {
    return 0;
  }
  size_t hole = find(map, key);
  uint64_t old = map->entries[hole].value;
  if (old == 0) {
    return 0;
  }
  /* Later entries of the run move back, unless that would put them before their home. */
  size_t mask = map->capacity - 1;
  for (size_t next = (hole + 1) & mask; map->entries[next].value != 0; next = (next + 1) & mask) {
    size_t from_home = (next - home(map, map->entries[next].key)) & mask;
    if (from_home >= ((next - hole) & mask)) {
      map->entries[hole] = map->entries[next];
      hole = next;
    }
  }
  map->entries[hole].value = 0;
  map->count--;
  return old;
}

void map_clear(Map *map) {
  free(map->entries);
  *map = (Map){0};
}
