#include "trace/summary.h"

#include "support/format.h"

#include <glib.h>
#include <inttypes.h>
#include <jansson.h>

enum {
  /* Raised only when a member changes its meaning or goes; members may be added at any time. */
  JSON_VERSION = 1,
  BAR_WIDTH = 30,        /* the longest row then fits in 80 columns */
  LISTED_PROCESSES = 10, /* a build has thousands; the JSON lists them all */
};

/* From the first bucket that holds anything to the last. */
#define FOR_EACH_BUCKET(histogram)                                                                 \
  for (int i = (histogram)->used ? __builtin_ctzll((histogram)->used) : 0;                         \
       i < 64 && (histogram)->used >> i != 0; i++)

static void histogram_add(Histogram *histogram, uint64_t value, uint64_t size) {
  unsigned bucket = ceiling_log(value);
  histogram->blocks[bucket]++;
  histogram->bytes[bucket] += (double)(int64_t)size;
  histogram->used |= (uint64_t)1 << bucket;
}

void trace_summary_count(void *context, const Event *event) {
  TraceSummary *summary = context;
  if (event->kind <= EVENT_REALLOC) {
    histogram_add(&summary->sizes, event->size, event->size);
  }
  if (event->kind == EVENT_REALLOC || event->kind == EVENT_FREE) {
    histogram_add(&summary->lifetimes, event->age + 1, event->old_size);
  }
}

static json_t *histogram_json(const Histogram *histogram) {
  json_t *buckets = json_array();
  FOR_EACH_BUCKET(histogram) {
    json_int_t bytes = histogram->bytes[i] < 0x1p63 ? (json_int_t)histogram->bytes[i] : INT64_MAX;
    json_array_append_new(buckets, json_pack("{sI sI sI}", "up_to", (json_int_t)1 << i, "blocks",
                                             histogram->blocks[i], "bytes", bytes));
  }
  return buckets;
}

void trace_summary_write_json(FILE *file, const TraceSummary *summary) {
  const Trace *trace = &summary->trace;
  const TraceTotals *totals = &trace->totals;
  json_t *processes = json_array();
  for (size_t i = 0; i < trace->process_count; i++) {
    const TraceProcess *process = &trace->processes[i];
    json_array_append_new(
        processes, json_pack("{sI ss si sI sI}", "pid", MIN(process->pid, INT64_MAX), "name",
                             process->name, "threads", process->threads, "allocations",
                             process->allocations, "peak_live_bytes", process->peak_live_bytes));
  }
  json_t *root = json_pack(
      "{si ss sI sI sI sI sI sI sI sI si sI sI sI sI sI sb ss? so so so}", "version", JSON_VERSION,
      "format", trace->format, "allocations", totals->allocations, "frees", totals->frees,
      "reallocations", totals->reallocations, "allocated_bytes", totals->allocated_bytes,
      "peak_live_bytes", totals->peak_live_bytes, "peak_live_blocks", totals->peak_live_blocks,
      "never_freed_bytes", totals->never_freed_bytes, "never_freed_blocks",
      totals->never_freed_blocks, "threads", totals->threads, "cross_thread_frees",
      totals->cross_thread_frees, "failed_allocations", totals->failed_allocations, "unknown_frees",
      totals->unknown_frees, "missed_frees", totals->missed_frees, "skipped_lines",
      trace->skipped_lines, "cut_off", trace->cut_off, "caveat", trace->caveat, "processes",
      processes, "sizes", histogram_json(&summary->sizes), "lifetimes",
      histogram_json(&summary->lifetimes));
  json_dumpf(root, file, JSON_INDENT(2));
  fputc('\n', file);
  json_decref(root);
}

static void print_count(FILE *file, const char *label, uint64_t count, bool even_if_none) {
  if (count != 0 || even_if_none) {
    fprintf(file, "%-26s %s\n", label, format_count((double)count).text);
  }
}

static void print_totals(FILE *file, const TraceTotals *totals) {
  print_count(file, "Allocations", totals->allocations, true);
  print_count(file, "  by realloc", totals->reallocations, false);
  print_count(file, "Frees", totals->frees, true);
  print_count(file, "  by realloc", totals->reallocations, false);
  print_count(file, "  by another thread", totals->cross_thread_frees, false);
  double peak = (double)totals->peak_live_bytes;
  fprintf(file, "%-26s %s\n%-26s %s (%s)\n", "Allocated in all",
          format_bytes((double)totals->allocated_bytes).text, "Peak live bytes",
          format_count(peak).text, format_bytes(peak).text);
  print_count(file, "Peak live blocks", totals->peak_live_blocks, true);
  fprintf(file, "%-26s %s (%s)\n", "Blocks never freed",
          format_count((double)totals->never_freed_blocks).text,
          format_bytes((double)totals->never_freed_bytes).text);
  print_count(file, "Threads", totals->threads, true);
  print_count(file, "Failed allocations", totals->failed_allocations, false);
  print_count(file, "Frees of unknown blocks", totals->unknown_frees, false);
  print_count(file, "Frees missing from trace", totals->missed_frees, false);
}

static int busier_first(const void *a, const void *b) {
  const TraceProcess *left = a, *right = b;
  return (left->allocations < right->allocations) - (left->allocations > right->allocations);
}

static void print_processes(FILE *file, const Trace *trace) {
  g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(TraceProcess));
  g_array_sort(g_array_append_vals(sorted, trace->processes, (guint)trace->process_count),
               busier_first);
  fprintf(file, "\n%10s %14s %11s %8s  Name\n", "Process", "Allocations", "Peak live", "Threads");
  for (guint i = 0; i < MIN(sorted->len, LISTED_PROCESSES); i++) {
    const TraceProcess *each = &g_array_index(sorted, TraceProcess, i);
    fprintf(file, "%10" PRIu64 " %14s %11s %8" PRIu32 "%s%s\n", each->pid,
            format_count((double)each->allocations).text,
            format_bytes((double)each->peak_live_bytes).text, each->threads,
            each->name[0] != '\0' ? "  " : "", each->name);
  }
  if (sorted->len > LISTED_PROCESSES) {
    fprintf(file, "  and %s more\n", format_count(sorted->len - LISTED_PROCESSES).text);
  }
}

static void print_histogram(FILE *file, const char *heading, const Histogram *histogram,
                            Formatted (*format_bound)(double)) {
  double total = 0, most = 0;
  FOR_EACH_BUCKET(histogram) {
    total += (double)histogram->blocks[i];
    most = MAX(most, (double)histogram->blocks[i]);
  }
  if (total > 0) {
    fprintf(file, "\n%14s %13s %7s %10s\n", heading, "Blocks", "Share", "Bytes");
  }
  FOR_EACH_BUCKET(histogram) {
    double blocks = (double)histogram->blocks[i];
    g_autofree char *bar = g_strnfill((gsize)(BAR_WIDTH * blocks / most + 0.499), '#');
    fprintf(file, "%14s %13s %6.1f%% %10s%s%s\n", format_bound((double)((uint64_t)1 << i)).text,
            format_count(blocks).text, 100 * blocks / total, format_bytes(histogram->bytes[i]).text,
            bar[0] != '\0' ? "  " : "", bar);
  }
}

void trace_summary_print(FILE *file, const TraceSummary *summary) {
  fprintf(file, "%-26s %s\n", "Format", summary->trace.format);
  print_totals(file, &summary->trace.totals);
  if (summary->trace.process_count > 1) {
    print_processes(file, &summary->trace);
  }
  print_histogram(file, "Size up to", &summary->sizes, format_bytes);
  print_histogram(file, "Lifetime up to", &summary->lifetimes, format_count);
  if (summary->trace.totals.frees != 0) {
    fputs("A lifetime is the number of allocations from a block's own until it is freed.\n", file);
  }
}
