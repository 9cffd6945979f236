/* Copying one heap's samples and readings into its section of the record.

   Any store may be the last. So an entry is complete before it is counted, a reading has a
   checksum, and whatever else changes is one word. Nothing is ever read back. */
#pragma once

#include "recorder/file.h"
#include "stack/samples.h"

/* What follows each stack in the log of a heap that is recorded. */
typedef struct RecordedUsage {
  Usage usage;
  uint64_t written;    /* the live bytes that the record has */
  uint32_t generation; /* of the writer that those two are about */
  uint32_t site;
} RecordedUsage;

/* A log of this size has no more stacks than a section has room for. */
enum { RECORDED_LOG_BYTES = RECORD_LOG_BYTES };

/* For one thread at a time. It starts with nothing but its first five members set. */
typedef struct SectionWriter {
  RecordFile *file;
  SampleTable *table;
  RecordedHeap heap;
  uint32_t generation; /* not zero, and unlike that of the table's earlier writers */
  size_t index;
  RecordAccess access;
  uint64_t time; /* of what is being written */
  size_t log_bytes, sites, readings;
  size_t modules_seen; /* how far the table's log has had its modules copied */
} SectionWriter;

/* Comes before each group of the calls below, which follow it at once. False if they cannot. */
bool section_begin(SectionWriter *writer, uint64_t now);

/* Brings the sites up to date, and adds the reading, whose samples it fills in. False if it has
   left some small sites for the next time, so as not to hold up the program. */
bool section_add_reading(SectionWriter *writer, RecordReading *reading);

/* The stack's site, or RECORD_NO_SITE. */
uint64_t section_site_of(SectionWriter *writer, StackId stack);

/* Adds an entry of a fixed size, whose RecordEntry it fills in. */
void section_add_entry(SectionWriter *writer, RecordEntryKind kind, RecordEntry *entry,
                       size_t size);

void section_count_refusals(SectionWriter *writer, uint64_t count);

/* Empties the section, and leaves it to another heap. It needs no section_begin. */
void section_abandon(SectionWriter *writer);
