/* What the allocator publishes for `croft top`, `croft trim` and `croft profile --pid`.

   The command reads and writes this memory from outside. To ask for something it writes its
   request, then `attention`, and then zero to the limit of malloc's fast path. That diverts the
   next allocation to the slow path, where watch.c acts and opens the fast path again. */
#pragma once

#include "alloc/observe/survey.h"
#include "os/published.h"

/* To be raised whenever a structure that the command reads changes. */
enum { ALLOCATOR_LAYOUT = 3 };

/* Counting and sampling go on for this long after their beat last changed, so that they end by
   themselves if the command is killed. A beat of zero ends them at once. */
#define REMOTE_LEASE_NANOSECONDS UINT64_C(2000000000)

/* Room for some 100,000 deep stacks. */
#define REMOTE_LOG_CAPACITY (64 * MIB)

/* Written by the command. */
typedef struct RemoteRequest {
  uint64_t attention; /* the process clears it before it reads the rest */
  uint64_t trim;      /* a new number asks for a trim */
  uint64_t counting_beat;
  uint64_t session;  /* a new number discards the samples so far */
  uint64_t interval; /* mean bytes between samples, or zero for the process to choose */
  uint64_t depth;
  uint64_t sampling_beat;
} RemoteRequest;

/* Written by the process. */
typedef struct RemoteReply {
  uint64_t trimmed_bytes;
  uint64_t trim;    /* the request that those answer; written after them */
  uint64_t session; /* the one whose samples are in the log */
  uint64_t interval;
  uint64_t counted_bytes; /* allocated while it has been counting */
  uint64_t from_start;    /* whether it samples all the time, by the option profile or recorder */
  uint64_t failed;        /* whether it found no memory for samples */
  uintptr_t log;          /* the StackLog, or zero */
  uintptr_t samples;      /* the SampleTable, or zero */
  uintptr_t guard_start, guard_end; /* the pages of the option guard, or zero */
} RemoteReply;

typedef struct PublishedAllocator {
  PublishedHeader header;
  RemoteRequest request;
  RemoteReply reply;
  size_t *fast_limit;
  SurveyRoots roots;
} PublishedAllocator;
