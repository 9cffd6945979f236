/* Asking the allocator in a process for something, as alloc/observe/remote.h describes. */
#pragma once

#include "alloc/observe/remote.h"
#include "process/maps.h"
#include "process/target.h"

/* The seconds between beats: a small part of the lease. */
#define BEAT_SECONDS 0.1

/* A process can hold several copies of Croft: one preloaded, say, and one linked in. */
enum { COPIES_MAX = 8 };

typedef struct Copies {
  uintptr_t addresses[COPIES_MAX]; /* of the published structures */
  size_t count;
} Copies;

typedef struct CroftInstances {
  Copies allocators, collectors;
  char version[64];     /* printable; empty if there is no copy */
  bool is_incompatible; /* a copy has a layout that this command does not know */
} CroftInstances;

/* Both take the address of a PublishedAllocator, and fail once the process has ended, has
 * become another program, or has unloaded Croft. */
bool request_read(const Target *target, uintptr_t allocator, PublishedAllocator *published);

/* Sets one field of the request, and makes the process look at it. */
#define REQUEST_SET(target, allocator, field, value)                                               \
  request_set_at(target, allocator, offsetof(PublishedAllocator, request.field), value)
bool request_set_at(const Target *target, uintptr_t allocator, size_t offset, uint64_t value);

/* The context of a Survey of another process. */
typedef struct RemoteSurvey {
  const Target *target;
  GPtrArray *copies; /* of what has been viewed, which it must free */
  GArray *ranges;    /* that have been noted */
} RemoteSurvey;

SurveyView remote_view;
SurveyRangeVisitor remote_note_range;

/* Not zero, and unlike any that this or another command has used. */
uint64_t request_number(void);

/* Ends the command, saying that the process is no longer there. */
_Noreturn void request_fail(const Target *target);
