#include "stopwatch/readings.h"

#include <stdio.h>
#include <unistd.h>

enum {
  FIRST_INTERVAL_NS = 2000000, /* it doubles whenever the array of readings is full */
  REST_FACTOR = 50,            /* a server's readings take at most 2% of one CPU */
};

RssMonitor rss_monitor_start(RunStats *stats, pid_t child) {
  uint64_t now = monotonic_ns();
  return (RssMonitor){.stats = stats,
                      .child = child,
                      .start_ns = now,
                      .interval_ns = FIRST_INTERVAL_NS,
                      .next_ns = now + FIRST_INTERVAL_NS,
                      .own_file = identify_file("/proc/self/exe")};
}

/* CPU time comes in ticks, so in a short run size decides. */
static void note_if_busiest(RssMonitor *monitor, const Descendant *process) {
  const Descendant *busiest = &monitor->busiest;
  if (process->cpu_ticks != busiest->cpu_ticks
          ? process->cpu_ticks < busiest->cpu_ticks
          : process->resident_bytes < busiest->resident_bytes) {
    return;
  }
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/exe", process->id);
  FileId program = identify_file(path);
  if (program.inode != 0 && !same_file(&program, &monitor->own_file)) {
    monitor->busiest = *process;
    monitor->stats->busiest = program;
  }
}

/* Keeps the higher of each pair, so that no peak is lost. */
static void halve_readings(RunStats *stats) {
  RssReading *readings = stats->readings;
  for (size_t i = 0; i < MOST_READINGS / 2; i++) {
    readings[i] =
        readings[2 * i + (readings[2 * i + 1].resident_bytes > readings[2 * i].resident_bytes)];
  }
  stats->reading_count = MOST_READINGS / 2;
}

static uint64_t own_cpu_ns(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static uint64_t larger(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

uint64_t rss_monitor_read(RssMonitor *monitor) {
  RunStats *stats = monitor->stats;
  uint64_t now = monotonic_ns(), cpu_before = own_cpu_ns();
  Descendants list =
      stats->is_server ? descendants_of(getpid()) : descendants_list_since(monitor->child);
  uint64_t largest = 0, total = 0;
  for (size_t i = list.count; i-- > 0;) {
    note_if_busiest(monitor, &list.items[i]);
    largest = larger(largest, list.items[i].resident_bytes);
    if (stats->is_server && list.count > 1) {
      total += descendant_proportional_bytes(&list.items[i]);
    }
  }
  uint64_t bytes = larger(largest, total);
  if (stats->reading_count == MOST_READINGS) {
    halve_readings(stats);
    monitor->interval_ns *= 2;
  }
  if (bytes > 0) {
    stats->readings[stats->reading_count++] = (RssReading){now - monitor->start_ns, bytes};
  }
  uint64_t rest = stats->is_server ? REST_FACTOR * (own_cpu_ns() - cpu_before) : 0;
  monitor->next_ns = now + larger(monitor->interval_ns, rest);
  return bytes;
}
