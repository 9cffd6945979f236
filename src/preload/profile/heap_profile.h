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

/* The calling thread's stack, or zero. The first call starts the log, with `extra` bytes after each
 * stack, which begin with a Usage. Keeps errno. */
StackId heap_profile_capture(HeapProfile *profile, ProfiledHeap heap, size_t extra);

/* The kernel's wiping also covers children made without fork handlers, by _Fork or clone. The
 * second is for a handler in the child, where the kernel has not done it. */
void heap_profile_wipe_on_fork(HeapProfile *profile);
void heap_profile_after_fork(HeapProfile *profile);
