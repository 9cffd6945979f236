#include "measure/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double timeval_seconds(struct timeval time) {
  return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static double wall_seconds(const RunStats *stats) {
  return (double)(stats->end_ns - stats->start_ns) / 1e9;
}

static void add_usage(Measurement *sample, const RunStats *stats) {
  const struct rusage *usage = &stats->usage;
  double user = timeval_seconds(usage->ru_utime), system = timeval_seconds(usage->ru_stime);
  sample_set(sample, WALL_TIME, wall_seconds(stats));
  sample_set(sample, PEAK_MEMORY, (double)usage->ru_maxrss * 1024);
  sample_set(sample, "cpu_s", user + system);
  sample_set(sample, "user_s", user);
  sample_set(sample, "system_s", system);
  sample_set(sample, "page_faults", (double)(usage->ru_minflt + usage->ru_majflt));
  sample_set(sample, "major_faults", (double)usage->ru_majflt);
  sample_set(sample, "context_switches", (double)(usage->ru_nvcsw + usage->ru_nivcsw));
  sample_set(sample, "involuntary_switches", (double)usage->ru_nivcsw);
}

static void add_collector(Measurement *sample, const RunStats *stats) {
  double heap = 0, collections = 0, total_pause = 0, longest_pause = 0;
  bool used = false, pauses_seen = true;
  for (size_t i = 0; i < MOST_PROGRAMS && stats->keys[i] != 0; i++) {
    const ProgramStats *entry = &stats->programs[i];
    used |= entry->collector_used;
    heap = fmax(heap, (double)entry->heap_bytes);
    collections += (double)entry->collections;
    total_pause += (double)entry->total_pause_ns / 1e9;
    longest_pause = fmax(longest_pause, (double)entry->longest_pause_ns / 1e9);
    /* The program may have replaced the probe's event handler. libgc also counts its start-up. */
    pauses_seen &= entry->pauses + 1 >= entry->collections;
  }
  if (used) {
    sample_set(sample, "gc_heap_bytes", heap);
    sample_set(sample, "collections", collections);
  }
  if (used && pauses_seen) {
    sample_set(sample, "longest_pause_s", longest_pause);
    sample_set(sample, "total_pause_s", total_pause);
  }
}

char *add_printed_figures(Measurement *sample, const RunResult *run) {
  g_auto(GStrv) lines = g_strsplit(run->output, "\n", 0);
  char *checksum = g_strdup(g_environ_getenv(lines, "checksum"));
  for (char **line = lines; *line != NULL; line++) {
    char *number = *line, *end;
    const char *name = strsep(&number, "=");
    if (number != NULL && figure_name_is_valid(name)) {
      double value = strtod(number, &end);
      if (end != number && *end == '\0' && figure_value_is_valid(value)) {
        sample_set(sample, name, value);
      }
    }
  }
  return checksum;
}

Measurement *figures_of_run(const RunResult *run, unsigned round) {
  Measurement *sample = json_pack("{sI}", "round", (json_int_t)round);
  add_usage(sample, run->stats);
  add_collector(sample, run->stats);
  return sample;
}

Measurement *figures_of_server_run(const ServerRun *run, unsigned round) {
  const RunStats *stats = run->server.stats;
  Measurement *sample = figures_of_run(&run->server, round);
  /* The kernel knows the exact peak of each process, but not that of their sum. */
  double peak = sample_get(sample, PEAK_MEMORY);
  for (size_t i = 0; i < stats->reading_count && i < MOST_READINGS; i++) {
    peak = fmax(peak, (double)stats->readings[i].resident_bytes);
  }
  sample_set(sample, WALL_TIME, wall_seconds(run->client.stats));
  sample_set(sample, PEAK_MEMORY, peak);
  sample_set(sample, MEMORY_AFTER_CLIENT, (double)stats->last_resident_bytes);
  return sample;
}

bool figure_is_built_in(const char *name) {
  RunStats with_collector = {.keys = {1}, .programs = {{.collector_used = true}}};
  ServerRun run = {.server.stats = &with_collector, .client.stats = &with_collector};
  json_auto_t *sample = figures_of_server_run(&run, 0);
  return json_object_get(sample, name) != NULL;
}

json_t *points_of_run(const RunResult *run) {
  const RunStats *stats = run->stats;
  json_t *points = json_array();
  for (size_t i = 0; i < stats->reading_count && i < MOST_READINGS; i++) {
    json_array_append_new(points, json_pack("[fI]", (double)stats->readings[i].elapsed_ns / 1e9,
                                            (json_int_t)stats->readings[i].resident_bytes));
  }
  return points;
}
