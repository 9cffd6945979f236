#include "trace/record/shadow.h"

#include <glib.h>
#include <stdlib.h>

enum {
  GRANULE = 16,     /* the alignment of nearly every block */
  LEAF_SPAN = 2048, /* a lone block then costs 1 KiB, half of what it keeps others away from */
};

struct Leaf {
  Leaf *next_spare;
  uint64_t count;
  uint64_t blocks[LEAF_SPAN / GRANULE];
};

static __attribute__((noinline)) Leaf *change_leaf(Shadow *shadow, uint64_t page) {
  if (shadow->latest != NULL && shadow->latest->count == 0) {
    map_take(&shadow->leaves, shadow->latest_page);
    shadow->latest->next_spare = shadow->spare;
    shadow->spare = shadow->latest;
  }
  Leaf *leaf = (Leaf *)(uintptr_t)map_get(&shadow->leaves, page);
  if (leaf == NULL) {
    leaf = shadow->spare != NULL ? shadow->spare : g_malloc0_n(1, sizeof *leaf);
    shadow->spare = leaf->next_spare;
    leaf->next_spare = NULL;
    map_put(&shadow->leaves, page, (uintptr_t)leaf);
  }
  shadow->latest_page = page;
  return shadow->latest = leaf;
}

static uint64_t exchange(Shadow *shadow, uint64_t address, uint64_t block) {
  uint64_t page = address / LEAF_SPAN;
  Leaf *leaf = shadow->latest;
  if (leaf == NULL || page != shadow->latest_page) {
    leaf = change_leaf(shadow, page);
  }
  uint64_t *place = &leaf->blocks[address % LEAF_SPAN / GRANULE];
  uint64_t old = *place;
  *place = block;
  leaf->count = leaf->count + (block != 0) - (old != 0);
  return old;
}

void shadow_put(Shadow *shadow, uint64_t address, uint64_t block) {
  if (address % GRANULE == 0) {
    exchange(shadow, address, block);
  } else {
    map_put(&shadow->unaligned, address, block);
  }
}

uint64_t shadow_take(Shadow *shadow, uint64_t address) {
  return address % GRANULE == 0 ? exchange(shadow, address, 0)
                                : map_take(&shadow->unaligned, address);
}

void shadow_clear(Shadow *shadow) {
  for (size_t i = 0; i < shadow->leaves.capacity; i++) {
    free((Leaf *)(uintptr_t)shadow->leaves.entries[i].value);
  }
  while (shadow->spare != NULL) {
    g_autofree Leaf *leaf = shadow->spare;
    shadow->spare = leaf->next_spare;
  }
  map_clear(&shadow->leaves);
  map_clear(&shadow->unaligned);
  *shadow = (Shadow){0};
}
