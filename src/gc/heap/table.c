#include "gc/heap/table.h"

#include "gc/heap/metadata.h"

#include <string.h>

enum { FEWEST_BUCKETS = 1024 };

/* Neighbouring addresses go to neighbouring buckets, which keeps most searches in the cache. */
static uint32_t *bucket(const Table *table, const void *key) {
  size_t word = (uintptr_t)key / sizeof(void *);
  size_t region = word / FEWEST_BUCKETS * 0x9e3779b97f4a7c15 >> 32;
  return (uint32_t *)table->buckets.items + ((word + region) & (table->buckets.count - 1));
}

static Entry *entry_at(const Table *table, size_t index) {
  return table_entry(table, index);
}

static void index_the_rest(Table *table) {
  if (table->indexed == 0 && table->buckets.count != 0) {
    memset(table->buckets.items, 0, table->buckets.count * sizeof(uint32_t));
  }
  while (table->indexed < table->entries.count) {
    Entry *entry = entry_at(table, table->indexed++);
    uint32_t *first = bucket(table, entry->key);
    entry->next = *first;
    *first = (uint32_t)table->indexed;
  }
}

/* The word that leads to an indexed entry. */
static uint32_t *link_to(const Table *table, size_t index) {
  uint32_t *link = bucket(table, entry_at(table, index)->key);
  while (*link != index + 1) {
    link = &entry_at(table, *link - 1)->next;
  }
  return link;
}

void *table_find(Table *table, const void *key) {
  if (table->entries.count == 0) {
    return NULL;
  }
  index_the_rest(table);
  for (uint32_t link = *bucket(table, key); link != 0;) {
    Entry *entry = entry_at(table, link - 1);
    if (entry->key == key) {
      return entry;
    }
    link = entry->next;
  }
  return NULL;
}

static void resize_buckets(Table *table, size_t count) {
  if (metadata_reserve(&table->buckets, count * sizeof(uint32_t))) {
    metadata_trim(&table->buckets, count * sizeof(uint32_t));
    table->buckets.count = count;
    table->indexed = 0;
  }
}

void *table_add(Table *table, void *key) {
  if (table->entries.count >= table->buckets.count) {
    resize_buckets(table, max_size(FEWEST_BUCKETS, 2 * table->buckets.count));
  }
  if (table->buckets.count == 0 || table->entries.count == UINT32_MAX) {
    return NULL;
  }
  Entry *entry = metadata_push(&table->entries, table->entry_size);
  if (entry != NULL) {
    *entry = (Entry){.key = key};
  }
  return entry;
}

static void move(Table *table, size_t from, size_t to) {
  if (from != to) {
    *link_to(table, from) = (uint32_t)to + 1;
    memcpy(entry_at(table, to), entry_at(table, from), table->entry_size);
  }
}

void table_remove(Table *table, void *entry) {
  size_t index = (size_t)((char *)entry - (char *)table->entries.items) / table->entry_size;
  index_the_rest(table);
  *link_to(table, index) = entry_at(table, index)->next;
  if (index < table->old) {
    move(table, --table->old, index);
    index = table->old;
  }
  move(table, --table->entries.count, index);
  table->indexed = table->entries.count;
}

static void unindex_from(Table *table, size_t first) {
  /* Starting afresh is quicker than taking most of them out. */
  if (table->indexed > 2 * first) {
    table->indexed = 0;
  }
  while (table->indexed > first) {
    table->indexed--;
    *link_to(table, table->indexed) = entry_at(table, table->indexed)->next;
  }
}

void table_filter(Table *table, size_t first, bool (*keep)(void *entry)) {
  size_t kept = first;
  size_t old = table->old;
  for (size_t i = first; i < table->entries.count; i++) {
    if (!keep(entry_at(table, i))) {
      unindex_from(table, kept);
      table->old -= i < old;
    } else if (kept++ != i) {
      memcpy(entry_at(table, kept - 1), entry_at(table, i), table->entry_size);
    }
  }
  table->entries.count = kept;
}

void table_age(Table *table) {
  size_t count = table->entries.count;
  table->old = count;
  if (table->buckets.count > FEWEST_BUCKETS && count < table->buckets.count / 16) {
    resize_buckets(table, max_size(FEWEST_BUCKETS, table->buckets.count / 4));
    metadata_trim(&table->entries, table->buckets.count * table->entry_size);
  }
}
