/* A process's record through its life: made at the start or at a fork, begun once there is
   something to tell, and removed by a clean exit. The copies of Croft in a process share it. */
#pragma once

#include "recorder/format.h"

typedef struct RecordFile RecordFile;

/* Finds the process's, or makes it in `folder`. NULL after a message. */
RecordFile *record_file_open(const char *folder);

/* For a copy of Croft that is being unloaded. The last one ends the record as exit(0) would. */
void record_file_close(void);
bool record_file_is_shared(const RecordFile *file);

/* In the child of a fork: leaves the parent's, and makes another. */
void record_file_renew(RecordFile *file);

/* A section for the caller alone, or RECORD_SECTIONS if none is left. */
size_t record_file_claim_section(RecordFile *file);
void record_file_release_section(RecordFile *file, size_t index);

/* False after a failure, and in a child that ran no fork handlers. It makes no system call. */
bool record_file_is_open(const RecordFile *file);

/* The means of writing, for a few calls that follow one another at once. */
typedef struct RecordAccess {
  RecordFile *file;
  RecordLayout *layout; /* for the addresses of its parts alone */
  int descriptor;       /* to write through, or zero to store to the mapping */
  uintptr_t prepared;   /* the page of the mapping that was last found writable */
} RecordAccess;

/* Writes the head, if that is yet to be done. False if nothing may be written now. */
bool record_file_begin(RecordFile *file, RecordAccess *access);

/* Writes whole words, in order. If it cannot, the record ends with a message. */
bool record_file_put(RecordAccess *access, void *place, const void *words, size_t size);
bool record_file_put_checked(RecordAccess *access, CheckedWord *place, uint64_t value);

/* From now on a clean exit leaves the record. */
void record_file_keep(RecordFile *file);

/* The record's time at a reading of os_now. */
uint64_t record_file_time(const RecordFile *file, uint64_t now);

/* Fills in a reading's three sizes of the whole process. */
void record_file_measure(const RecordFile *file, RecordReading *reading);

const char *record_file_path(const RecordFile *file);
