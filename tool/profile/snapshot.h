/* Copies of the log in which a running process counts its samples. */
#pragma once

#include "process/request.h"
#include "profile/profile.h"

typedef struct Snapshot {
  double time;
  RemoteReply reply;
  StackLog *log; /* NULL if nothing has been sampled */
  size_t size;
} Snapshot;

/* Replaces `snapshot` with the samples of `session`, or of all time if the process keeps those. If
 * the process has gone, it fails and leaves the snapshot as it was. */
bool snapshot_take(const Target *target, uintptr_t allocator, uint64_t session, Snapshot *snapshot);

/* Adds it to a profile as one process. */
void snapshot_add_to(Profile *profile, const Target *target, const Snapshot *snapshot);
