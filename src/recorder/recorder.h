/* The flight recorder: it keeps a heap's samples and a timeline in a file that outlives the
   process. It has no thread, so the heap's slow paths ask it whether a reading is due.
   Each library has an instance. No call changes errno, or waits for another thread's reading. */
#pragma once

#include "recorder/section.h"

/* Fills in a reading's `held`, `live`, `heap_limit` and `interval`, quickly. */
typedef void HeapMeasurer(RecordReading *reading);

/* The mean bytes between the samples of a heap that is always sampled, at the least. */
enum { RECORDED_INTERVAL = 256 << 10, RECORDED_DEPTH = 64 };

/* Returns the table in which the heap is to keep its samples, or NULL after a message. */
SampleTable *recorder_start(const char *folder, RecordedHeap heap, HeapMeasurer *measure);

/* For a library that is being unloaded, and that no thread is in. */
void recorder_stop(void);

/* The rest do nothing unless that has succeeded. */

/* Takes a reading if some time has passed, or if the heap, which holds `held` bytes, has changed
   much. `now` is from os_coarse_now. */
void recorder_poll(size_t held, uint64_t now);

/* Notes that a request failed. */
void recorder_note_refusal(size_t size, StackId stack);

/* Fills in the sites and adds the entry. Returns the record's path, or NULL. */
const char *recorder_note_misuse(RecordMisuse *misuse, const StackId stacks[ROLE_COUNT]);
