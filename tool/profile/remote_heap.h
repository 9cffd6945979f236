/* One allocator in a running process: asking it to sample, and copying its log. */
#pragma once

#include "process/request.h"
#include "profile/growth.h"
#include "symbols/process_tree.h"

typedef struct RemoteHeap {
  TreeMember *member;
  uintptr_t allocator;
  uint64_t session;
  RemoteReply reply;          /* as it was last read */
  ProcessProfile *heap;       /* whose log is the latest copy */
  GBytes *logs[MOMENT_COUNT]; /* each may be NULL; that of the end is the latest */
} RemoteHeap;

/* All of these fail once the process has gone. */

/* Notes the start, and asks for a session of samples unless the process keeps them all the time.
 * The caller sets the members up to `session`, and `heap`. */
bool remote_heap_begin(RemoteHeap *remote, uint64_t interval);

/* Keeps the sampling going, or with zero stops it. */
bool remote_heap_beat(const RemoteHeap *remote, uint64_t number);

/* On failure the copy is as it was. */
bool remote_heap_copy(RemoteHeap *remote);

/* The latest copy is also that of this moment. */
void remote_heap_keep(RemoteHeap *remote, Moment moment);

/* Adds every moment to `growth`, and leaves the heap with the amounts of the end. */
void remote_heap_finish(RemoteHeap *remote, Growth *growth);
