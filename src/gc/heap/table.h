/* A hash table keyed by address, off the collected heap, whose entries lie in a row with the young
   ones last. A minor collection looks only at those. */
#pragma once

#include "os/array.h"

/* The start of every entry. */
typedef struct Entry {
  void *key;
  uint32_t next; /* in its bucket: an index plus one, or zero */
  uint32_t tag;  /* the owner's */
} Entry;

/* All zero bytes but `entry_size` make an empty one. */
typedef struct Table {
  size_t entry_size;
  Array entries;
  Array buckets;  /* of uint32_t, like Entry.next; a power of two of them */
  size_t old;     /* entries that have been through a collection */
  size_t indexed; /* entries that the buckets lead to: the rest are added at the next search */
} Table;

static inline void *table_entry(const Table *table, size_t index) {
  return (char *)table->entries.items + index * table->entry_size;
}

/* Entries move whenever the table changes. */
void *table_find(Table *table, const void *key);

/* A young entry for a key that has none, or NULL if there is no memory. */
void *table_add(Table *table, void *key);

void table_remove(Table *table, void *entry);

/* Keeps, of the entries from `first` on, those that `keep` accepts. Safe in a pause. */
void table_filter(Table *table, size_t first, bool (*keep)(void *entry));

/* After a collection: every entry is now old. */
void table_age(Table *table);
