/* The shared memory in which one run is written up.
 *
 * The command zeroes it and starts the stopwatch, which starts the program. The probe
 * is preloaded into each of the program's processes. The command reads once all have ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

/* The environment variable that holds its path. */
#define RUN_STATS_VARIABLE "CROFT_RUN_STATS"
#define RUN_STATS_FILE "croft-stats"

enum {
  MOST_READINGS = 128, /* enough points for a chart */
  MOST_PROGRAMS = 512, /* different programs in one run; a large build starts about 100 */
};

/* A file's identity, and its name for messages. A zero inode means no file. */
typedef struct FileId {
  uint64_t device, inode;
  char name[64];
} FileId;

/* What the probe saw in all the processes that ran one program on one allocator. */
typedef struct ProgramStats {
  FileId program, allocator; /* written by the process that claimed the entry */
  FileId collector;          /* written by any of them */
  bool collector_used;       /* likewise */
  bool exited;               /* likewise: one of them ran its destructors */
  uint64_t collections, pauses, total_pause_ns, longest_pause_ns, heap_bytes; /* atomic */
} ProgramStats;

typedef struct RssReading {
  uint64_t elapsed_ns, resident_bytes;
} RssReading;

typedef struct RunStats {
  /* The command's. */
  uint64_t timeout_ns; /* zero for none */
  bool is_server;
  uint64_t grace_ns; /* atomic: how long a server may take to shut down */

  /* The stopwatch's. */
  bool finished, timed_out;
  int start_error; /* an errno value */
  int status;
  uint64_t start_ns, end_ns;
  struct rusage usage;
  FileId busiest; /* the program that used most CPU time, if the run was long enough to tell */
  unsigned reading_count;
  RssReading readings[MOST_READINGS];
  bool was_stopped;             /* the server was running until the command asked for its end */
  uint64_t last_resident_bytes; /* at that moment */

  /* The probe's. It claims an entry by swapping a key into the first free place. */
  uint64_t keys[MOST_PROGRAMS];
  ProgramStats programs[MOST_PROGRAMS];
} RunStats;

static inline uint64_t monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline bool same_file(const FileId *a, const FileId *b) {
  return a->inode == b->inode && a->device == b->device;
}

/* Allocates nothing. A link's name is that of its target, so that /proc/PID/exe reads well. */
FileId identify_file(const char *path);

/* NULL unless `path` holds a RunStats. */
RunStats *run_stats_open(const char *path);
