/* A process's record through its life: made at the start or at a fork, begun once there is
   something to tell, and removed by a clean exit. The copies of Croft in a process share it. */
#pragma once

#include "recorder/format.h"

typedef struct RecordFile RecordFile;

/* Finds the process's, or makes it in `folder`. NULL after a message. */
RecordFile *record_file_open(const char *folder);

/* In the child of a fork: leaves the parent's, and makes another. */
void record_file_renew(RecordFile *file);

/* A section for the caller alone, or RECORD_SECTIONS if none is left. */
size_t record_file_claim_section(RecordFile *file);

/* False after a failure, and in a child that ran no fork handlers. It makes no system call. */
bool record_file_is_open(const RecordFile *file);

/* The mapping, with its head written; or NULL if it may not be written now. */
RecordLayout *record_file_begin(RecordFile *file);

/* Whether these bytes of the mapping can be stored to. If not, the record ends with a message. */
bool record_file_prepare(RecordFile *file, void *start, size_t size);

/* The record's time at a reading of os_now. */
uint64_t record_file_time(const RecordFile *file, uint64_t now);

/* Fills in what a reading says of the whole process. */
void record_file_measure(const RecordFile *file, RecordReading *reading);

const char *record_file_path(const RecordFile *file);
