/* The shared memory in which one run is written up.
 *
 * The command makes a zeroed logbook and starts the stopwatch, which starts the program. The probe
 * is preloaded into each of the program's processes. The command reads once all have ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

/* The environment variable that holds the logbook's path. */
#define LOGBOOK_VARIABLE "CROFT_LOGBOOK"

enum {
  LOGBOOK_READINGS = 128,  /* enough points for a chart */
  LOGBOOK_WITNESSES = 512, /* different programs in one run; a large build starts about 100 */
};

/* A file's identity, and its name for messages. A zero inode means no file. */
typedef struct KnownFile {
  uint64_t device, inode;
  char name[64];
} KnownFile;

/* What the probe saw in all the processes that ran one program on one allocator. */
typedef struct Witness {
  KnownFile program, allocator; /* written by the process that claimed the entry */
  KnownFile collector;          /* written by any of them */
  bool collector_used;          /* likewise */
  bool exited;                  /* likewise: one of them ran its destructors */
  uint64_t collections, pauses, total_pause_ns, longest_pause_ns, heap_bytes; /* atomic */
} Witness;

typedef struct Reading {
  uint64_t elapsed_ns, resident_bytes;
} Reading;

typedef struct Logbook {
  uint64_t timeout_ns; /* the command's; zero for none */

  /* The stopwatch's. */
  bool finished, timed_out;
  int start_error; /* an errno value */
  int status;
  uint64_t start_ns, end_ns;
  struct rusage usage;
  KnownFile busiest; /* the program that used most CPU time, if the run was long enough to tell */
  unsigned reading_count;
  Reading readings[LOGBOOK_READINGS];

  /* The probe's. It claims an entry by swapping a key into the first free place. */
  uint64_t keys[LOGBOOK_WITNESSES];
  Witness witnesses[LOGBOOK_WITNESSES];
} Logbook;

static inline uint64_t monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline bool same_file(const KnownFile *a, const KnownFile *b) {
  return a->inode == b->inode && a->device == b->device;
}

/* Allocates nothing. A link's name is that of its target, so that /proc/PID/exe reads well. */
KnownFile identify_file(const char *path);

/* NULL unless `path` is a logbook. */
Logbook *logbook_open(const char *path);
