/* The samples of one of a process's heaps. Their totals live in a stack log that the command maps
 * too, so they outlast a crash or an exec. */
#pragma once

#include "os/memory.h"
#include "preload/protocol.h"
#include "stack/samples.h"

typedef enum ProfileState { PROFILE_NOT_STARTED, PROFILE_RUNNING, PROFILE_FAILED } ProfileState;

/* Usable when zeroed, as the child of a fork finds it: each process has a profile of its own. */
typedef struct HeapProfile {
  _Alignas(LARGEST_PAGE) SampleTable samples;
  Lock lock;
  ProfileState state; /* written under the lock */
} HeapProfile;

/* The log, or NULL if it has not been started. */
static inline const StackLog *heap_profile_log(HeapProfile *profile) {
  return load_acquire(&profile->state) == PROFILE_RUNNING ? profile->samples.depot.log : NULL;
}

/* Gives the sample the calling thread's stack, if it has an amount, and returns whether it can be
 * counted. The first call starts the log, with `extra` bytes after each stack, which begin with a
 * Usage. Keeps errno. */
bool heap_profile_prepare(HeapProfile *profile, ProfiledHeap heap, size_t extra, Sample *sample);

/* The one for malloc, and for the program's own mappings. */
extern HIDDEN HeapProfile malloc_profile;

/* The kernel's wiping also covers children made without fork handlers, by _Fork or clone. The
 * second is for a handler in the child, where the kernel has not done it. */
void heap_profile_wipe_on_fork(HeapProfile *profile);
void heap_profile_after_fork(HeapProfile *profile);
