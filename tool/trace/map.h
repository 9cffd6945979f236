/* A GHashTable from one 64-bit number to another. Any key will do, but no value may be 0, which
 * stands for "absent". */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef GHashTable Map;

/* Neighbours stay together, for the cache. Where they lie differs from run to run, so that no file
 * can be written to make its keys collide. */
static inline guint map_hash(const void *key) {
  uint64_t region = ((uintptr_t)key >> 20) + (uintptr_t)g_hash_table_new;
  return (guint)((uintptr_t)key + (region * region * 0x9e3779b97f4a7c15 >> 32));
}

static inline Map *map_new(void) {
  return g_hash_table_new(map_hash, NULL);
}

static inline uint64_t map_get(Map *map, uint64_t key) {
  return (uintptr_t)g_hash_table_lookup(map, (void *)key);
}

static inline void map_put(Map *map, uint64_t key, uint64_t value) {
  g_hash_table_insert(map, (void *)key, (void *)value);
}

static inline uint64_t map_take(Map *map, uint64_t key) {
  void *value = NULL;
  g_hash_table_steal_extended(map, (void *)key, NULL, &value);
  return (uintptr_t)value;
}
