/* Following a program's resident memory, and finding which of its processes is the busiest. */
#pragma once

#include "measure/run_stats.h"
#include "process/descendants.h"

typedef struct RssMonitor {
  RunStats *stats;
  pid_t child;
  uint64_t start_ns, interval_ns;
  uint64_t next_ns; /* when the next reading is due */
  Descendant busiest;
  FileId own_file;
} RssMonitor;

RssMonitor rss_monitor_start(RunStats *stats, pid_t child);

/* Adds a reading, and returns its bytes. For a program that is the size of the largest process, as
 * the kernel's peak is. For a server it is all its processes, with shared pages counted once. */
uint64_t rss_monitor_read(RssMonitor *monitor);
