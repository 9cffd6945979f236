#include "trace/record/shadow.h"

#include <stdbool.h>

enum {
  GRANULE = 16,     /* the alignment of nearly every block */
  LEAF_SPAN = 2048, /* a lone block then costs 1 KiB, half of what it keeps others away from */
};

struct Leaf {
  uint64_t count;
  uint64_t blocks[LEAF_SPAN / GRANULE];
};

Shadow shadow_new(void) {
  return (Shadow){g_hash_table_new_full(map_hash, NULL, NULL, g_free), .unaligned = map_new()};
}

void shadow_free(Shadow *shadow) {
  g_hash_table_unref(shadow->leaves);
  g_hash_table_unref(shadow->unaligned);
}

static __attribute__((noinline)) Leaf *change_leaf(Shadow *shadow, uint64_t page) {
  bool is_empty = shadow->latest != NULL && shadow->latest->count == 0;
  g_autofree Leaf *spare = is_empty ? (Leaf *)map_take(shadow->leaves, shadow->latest_page) : NULL;
  Leaf *leaf = (Leaf *)map_get(shadow->leaves, page);
  if (leaf == NULL) {
    leaf = spare != NULL ? g_steal_pointer(&spare) : g_new0(Leaf, 1);
    map_put(shadow->leaves, page, (uintptr_t)leaf);
  }
  shadow->latest_page = page;
  return shadow->latest = leaf;
}

uint64_t shadow_exchange(Shadow *shadow, uint64_t address, uint64_t block) {
  if (address % GRANULE != 0) {
    uint64_t old = map_take(shadow->unaligned, address);
    if (block != 0) {
      map_put(shadow->unaligned, address, block);
    }
    return old;
  }
  uint64_t page = address / LEAF_SPAN;
  bool is_latest = shadow->latest != NULL && page == shadow->latest_page;
  Leaf *leaf = is_latest ? shadow->latest : change_leaf(shadow, page);
  uint64_t *place = &leaf->blocks[address % LEAF_SPAN / GRANULE];
  uint64_t old = *place;
  *place = block;
  leaf->count = leaf->count + (block != 0) - (old != 0);
  return old;
}
