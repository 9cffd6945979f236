/* A summary as text. */
#include "trace/info/summary.h"

#include "support/format.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
  BAR_WIDTH = 30,        /* the longest row then fits in 80 columns */
  LISTED_PROCESSES = 10, /* a build has thousands; the JSON lists them all */
};

static Formatted count_text(uint64_t count) {
  return format_count((double)count);
}

static Formatted bytes_text(uint64_t bytes) {
  return format_bytes((double)bytes);
}

static void print_count(FILE *file, const char *label, uint64_t count) {
  fprintf(file, "%-26s %s\n", label, count_text(count).text);
}

static void print_if_any(FILE *file, const char *label, uint64_t count) {
  if (count != 0) {
    print_count(file, label, count);
  }
}

static void print_totals(FILE *file, const Trace *trace) {
  const TraceTotals *totals = &trace->totals;
  fprintf(file, "%-26s %s\n", "Format", trace->format);
  print_count(file, "Allocations", totals->allocations);
  print_if_any(file, "  by realloc", totals->reallocations);
  print_count(file, "Frees", totals->frees);
  print_if_any(file, "  by realloc", totals->reallocations);
  print_if_any(file, "  by another thread", totals->cross_thread_frees);
  fprintf(file, "%-26s %s\n", "Allocated in all", bytes_text(totals->allocated_bytes).text);
  fprintf(file, "%-26s %s (%s)\n", "Peak live bytes", count_text(totals->peak_live_bytes).text,
          bytes_text(totals->peak_live_bytes).text);
  print_count(file, "Peak live blocks", totals->peak_live_blocks);
  fprintf(file, "%-26s %s (%s)\n", "Blocks never freed",
          count_text(totals->never_freed_blocks).text, bytes_text(totals->never_freed_bytes).text);
  print_count(file, "Threads", totals->threads);
  print_if_any(file, "Failed allocations", totals->failed_allocations);
  print_if_any(file, "Frees of unknown blocks", totals->unknown_frees);
  print_if_any(file, "Frees missing from trace", totals->missed_frees);
}

static int busier_first(const void *a, const void *b) {
  const TraceProcess *left = a, *right = b;
  if (left->allocations != right->allocations) {
    return left->allocations > right->allocations ? -1 : 1;
  }
  return left->number < right->number ? -1 : 1;
}

static void print_processes(FILE *file, const Trace *trace) {
  size_t count = trace->process_count;
  g_autofree TraceProcess *sorted = g_new0(TraceProcess, count);
  memcpy(sorted, trace->processes, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, busier_first);
  fprintf(file, "\n%10s %14s %11s %8s  %s\n", "Process", "Allocations", "Peak live", "Threads",
          "Name");
  for (size_t i = 0; i < count && i < LISTED_PROCESSES; i++) {
    fprintf(file, "%10" PRIu64 " %14s %11s %8" PRIu32 "%s%s\n", sorted[i].pid,
            count_text(sorted[i].allocations).text, bytes_text(sorted[i].peak_live_bytes).text,
            sorted[i].threads, sorted[i].name[0] != '\0' ? "  " : "", sorted[i].name);
  }
  if (count > LISTED_PROCESSES) {
    fprintf(file, "  and %s more\n", count_text(count - LISTED_PROCESSES).text);
  }
}

static void print_histogram(FILE *file, const char *heading, const Histogram *histogram,
                            Formatted (*bound_text)(uint64_t)) {
  unsigned first, end;
  histogram_range(histogram, &first, &end);
  uint64_t total = 0, most = 0;
  for (unsigned i = first; i < end; i++) {
    total += histogram->blocks[i];
    most = histogram->blocks[i] > most ? histogram->blocks[i] : most;
  }
  if (total == 0) {
    return;
  }
  fprintf(file, "\n%14s %13s %7s %10s\n", heading, "Blocks", "Share", "Bytes");
  for (unsigned i = first; i < end; i++) {
    double blocks = (double)histogram->blocks[i];
    fprintf(file, "%14s %13s %6.1f%% %10s", bound_text((uint64_t)1 << i).text,
            format_count(blocks).text, 100 * blocks / (double)total,
            format_bytes(histogram->bytes[i]).text);
    for (int drawn = 0; drawn + 0.5 < BAR_WIDTH * blocks / (double)most; drawn++) {
      fputs(drawn == 0 ? "  #" : "#", file);
    }
    fputc('\n', file);
  }
}

void trace_summary_print(const Summary *summary, FILE *file) {
  print_totals(file, &summary->trace);
  if (summary->trace.process_count > 1) {
    print_processes(file, &summary->trace);
  }
  print_histogram(file, "Size up to", &summary->sizes, bytes_text);
  print_histogram(file, "Lifetime up to", &summary->lifetimes, count_text);
  if (summary->trace.totals.frees != 0) {
    fputs("A lifetime is the number of allocations from a block's own until it is freed.\n", file);
  }
}
