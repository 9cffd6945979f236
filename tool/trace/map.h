/* A hash table from one 64-bit number to another, quick enough for every call of a program. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct MapEntry {
  uint64_t key;
  uint64_t value; /* 0 in an empty entry */
} MapEntry;

/* Starts as {0}. Any key will do, but no value may be 0, which stands for "absent". */
typedef struct Map {
  MapEntry *entries;
  size_t capacity; /* 0 or a power of two */
  size_t count;
  uint64_t multiplier;
  unsigned shift;
} Map;

uint64_t map_get(const Map *map, uint64_t key);
/* Both return the value that the key had. */
uint64_t map_put(Map *map, uint64_t key, uint64_t value);
uint64_t map_take(Map *map, uint64_t key);
/* Empties the map and frees its memory. */
void map_clear(Map *map);
