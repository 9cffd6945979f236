#include "trace/info/summary.h"

#include <glib.h>
#include <jansson.h>

/* Raised only when a member changes its meaning or goes; members may be added at any time. */
enum { JSON_VERSION = 1 };

static void histogram_add(Histogram *histogram, uint64_t value, uint64_t size) {
  unsigned bucket = ceiling_log(value);
  histogram->blocks[bucket]++;
  histogram->bytes[bucket] += (double)(int64_t)size;
}

void trace_summary_count(void *context, const Event *event) {
  Summary *summary = context;
  if (event->kind <= EVENT_REALLOC) {
    histogram_add(&summary->sizes, event->size, event->size);
  }
  if (event->kind == EVENT_REALLOC || event->kind == EVENT_FREE) {
    histogram_add(&summary->lifetimes, event->age + 1, event->old_size);
  }
}

void histogram_range(const Histogram *histogram, unsigned *first, unsigned *end) {
  *first = 0;
  *end = BUCKETS;
  while (*end > 0 && histogram->blocks[*end - 1] == 0) {
    --*end;
  }
  while (*first < *end && histogram->blocks[*first] == 0) {
    ++*first;
  }
}

static void set_count(json_t *object, const char *name, uint64_t count) {
  json_object_set_new(object, name, json_integer(count < INT64_MAX ? (int64_t)count : INT64_MAX));
}

static json_t *histogram_json(const Histogram *histogram) {
  json_t *buckets = json_array();
  unsigned first, end;
  histogram_range(histogram, &first, &end);
  for (unsigned i = first; i < end; i++) {
    json_t *bucket = json_object();
    set_count(bucket, "up_to", (uint64_t)1 << i);
    set_count(bucket, "blocks", histogram->blocks[i]);
    set_count(bucket, "bytes",
              histogram->bytes[i] < 0x1p63 ? (uint64_t)histogram->bytes[i] : UINT64_MAX);
    json_array_append_new(buckets, bucket);
  }
  return buckets;
}

static json_t *processes_json(const Trace *trace) {
  json_t *processes = json_array();
  for (size_t i = 0; i < trace->process_count; i++) {
    const TraceProcess *process = &trace->processes[i];
    json_t *object = json_object();
    set_count(object, "pid", process->pid);
    json_object_set_new(object, "name", json_string(process->name));
    set_count(object, "threads", process->threads);
    set_count(object, "allocations", process->allocations);
    set_count(object, "peak_live_bytes", process->peak_live_bytes);
    json_array_append_new(processes, object);
  }
  return processes;
}

void trace_summary_write_json(const Summary *summary, FILE *file) {
  const Trace *trace = &summary->trace;
  const TraceTotals *totals = &trace->totals;
  const struct {
    const char *name;
    uint64_t value;
  } counts[] = {
      {"allocations", totals->allocations},
      {"frees", totals->frees},
      {"reallocations", totals->reallocations},
      {"allocated_bytes", totals->allocated_bytes},
      {"peak_live_bytes", totals->peak_live_bytes},
      {"peak_live_blocks", totals->peak_live_blocks},
      {"never_freed_bytes", totals->never_freed_bytes},
      {"never_freed_blocks", totals->never_freed_blocks},
      {"threads", totals->threads},
      {"cross_thread_frees", totals->cross_thread_frees},
      {"failed_allocations", totals->failed_allocations},
      {"unknown_frees", totals->unknown_frees},
      {"missed_frees", totals->missed_frees},
      {"skipped_lines", trace->skipped_lines},
  };
  json_t *root = json_pack("{s:i, s:s}", "version", JSON_VERSION, "format", trace->format);
  for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
    set_count(root, counts[i].name, counts[i].value);
  }
  json_object_set_new(root, "cut_off", json_boolean(trace->cut_off));
  json_object_set_new(root, "caveat", trace->caveat ? json_string(trace->caveat) : json_null());
  json_object_set_new(root, "processes", processes_json(trace));
  json_object_set_new(root, "sizes", histogram_json(&summary->sizes));
  json_object_set_new(root, "lifetimes", histogram_json(&summary->lifetimes));
  json_dumpf(root, file, JSON_INDENT(2));
  fputc('\n', file);
  json_decref(root);
}
