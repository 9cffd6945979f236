/* Checking the bytes of a record, and finding its parts. Nothing in them is trusted. */
#pragma once

#include "recorder/format.h"

#include <glib.h>

/* One section. Every pointer leads into the bytes, and every site that is named exists. */
typedef struct HeapRecord {
  RecordedHeap heap;
  GPtrArray *readings; /* oldest first, and at least one */
  GPtrArray *modules;
  GPtrArray *stacks;         /* one for each site */
  const SiteAmount *amounts; /* likewise */
  uint64_t refusal_count;
  const RecordRefusal *refusal; /* the last, or NULL */
  const RecordMisuse *misuse;   /* or NULL */
} HeapRecord;

typedef struct Recorded {
  const RecordHead *head; /* NULL if the recorder never began */
  HeapRecord heaps[RECORD_SECTIONS];
  size_t heap_count; /* zero if there was no reading */
} Recorded;

/* Returns NULL, or what is wrong, as words to follow the file's name. `bytes` are aligned for a
 * word. The result must be cleared in both cases. */
const char *record_parse(const void *bytes, size_t size, Recorded *record);

void record_clear(Recorded *record);

/* How many of a reading's leaders are in use. */
size_t reading_leader_count(const RecordReading *reading);
