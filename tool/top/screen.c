/* A reading as text, on a screen of 24 lines or so. */
#include "top/monitor.h"

#include "support/format.h"

/* The sizes that have grown most are listed, and then the largest. */
enum { GROWING_SIZES = 4, PRINTED_SIZES = 7, PRINTED_PROCESSES = 20 };

static const char *const labels[TOP_FIGURE_COUNT] = {
    [TOP_RESIDENT] = "Resident",
    [TOP_MALLOC_LIVE] = "  live blocks",
    [TOP_CACHED] = "  thread caches",
    [TOP_HOLES] = "  free space in slabs",
    [TOP_IDLE] = "  free pages",
    [TOP_METADATA] = "  Croft's tables",
    [TOP_COLLECTED] = "  the collector's heap",
    [TOP_OTHER] = "  not Croft's: stacks, mmap",
    [TOP_FILES] = "  not Croft's: files, shared",
    [TOP_ABSENT] = "  less untouched or swapped",
    [TOP_PROPORTIONAL] = "With shared pages counted once",
    [TOP_GC_LIVE] = "  live at the last collection",
};

static Formatted format_change(uint64_t before, uint64_t after) {
  Formatted result = {""};
  if (before != after) {
    snprintf(result.text, sizeof result.text, "%c%.20s", after > before ? '+' : '-',
             format_bytes(ABS((double)after - (double)before)).text);
  }
  return result;
}

static void print_with_change(FILE *out, uint64_t before, uint64_t after) {
  fprintf(out, " %10s%*s\n", format_bytes((double)after).text, before == after ? 0 : 13,
          format_change(before, after).text);
}

static void print_figure(FILE *out, const Monitor *monitor, TopFigure figure) {
  fprintf(out, "%-30s", labels[figure]);
  print_with_change(out, monitor->first.figures[figure], monitor->latest.figures[figure]);
}

static void print_parts(FILE *out, const Monitor *monitor) {
  const Reading *latest = &monitor->latest;
  fprintf(out, "%41s %12s\n", "now", "change");
  for (TopFigure part = TOP_RESIDENT; part <= TOP_ABSENT; part++) {
    if (part == TOP_COLLECTED ? latest->has_collector
        : part == TOP_ABSENT
            ? latest->figures[part] != 0
            : part == TOP_RESIDENT || part > TOP_COLLECTED || latest->has_allocator) {
      print_figure(out, monitor, part);
    }
  }
  if (monitor->tree->has_descendants) {
    print_figure(out, monitor, TOP_PROPORTIONAL);
  }
}

static double growth_of(const Monitor *monitor, const SizeSum *size) {
  return (double)size->bytes - (double)monitor->first.sizes[size - monitor->latest.sizes].bytes;
}

static int compare_size_growths(const void *a, const void *b, void *monitor) {
  return DESCENDING(growth_of(monitor, *(SizeSum *const *)a),
                    growth_of(monitor, *(SizeSum *const *)b));
}

static void print_sizes(FILE *out, const Monitor *monitor) {
  g_autoptr(GPtrArray) ranked = reading_rank_sizes(&monitor->latest);
  g_autoptr(GPtrArray) growing = g_ptr_array_copy(ranked, NULL, NULL);
  g_ptr_array_sort_with_data(growing, compare_size_growths, (void *)monitor);
  int count = 0;
  while (count < MIN((int)growing->len, GROWING_SIZES) &&
         growth_of(monitor, growing->pdata[count]) > 0) {
    count++;
  }
  g_ptr_array_set_size(growing, count);
  fprintf(out, "\n%-14s %15s %10s %12s\n", "Block size", "blocks", "live", "change");
  FOR_EACH(const SizeSum, size, ranked) {
    if (g_ptr_array_find(growing, size, NULL) || count++ < PRINTED_SIZES) {
      uint64_t blocks = size->size == 0 ? 0 : size->bytes / size->size;
      fprintf(out, "  %-12s %15s",
              size->size == 0 ? "large" : format_bytes((double)size->size).text,
              size->size == 0 ? "" : format_count((double)blocks).text);
      print_with_change(out, monitor->first.sizes[size - monitor->latest.sizes].bytes, size->bytes);
    }
  }
}

static Formatted format_pause(uint64_t nanoseconds) {
  return format_seconds((double)nanoseconds / 1e9);
}

static void print_collector(FILE *out, const Monitor *monitor) {
  const uint64_t *figures = monitor->latest.figures;
  fputs("\nCollector\n", out);
  print_figure(out, monitor, TOP_GC_LIVE);
  fprintf(out, "  allocating %s a second; %s collections so far\n",
          format_bytes((double)figures[TOP_GC_RATE]).text,
          format_count((double)figures[TOP_GC_COLLECTIONS]).text);
  fprintf(out, "  paused %.1f%% of the time; last pause %s, longest %s, in all %s\n",
          100 * monitor->latest.paused_part, format_pause(figures[TOP_GC_PAUSE_LAST]).text,
          format_pause(figures[TOP_GC_PAUSE_LONGEST]).text,
          format_pause(figures[TOP_GC_PAUSE_TOTAL]).text);
}

static uint64_t resident_of(const TreeMember *member, bool is_gain) {
  const MemberReadings *readings = member->state;
  return excess_of(readings->latest.figures[TOP_RESIDENT],
                   is_gain ? readings->first.figures[TOP_RESIDENT] : 0);
}

DEFINE_ORDER(by_resident, DESCENDING, TreeMember *, resident_of(*item, false))
DEFINE_ORDER(by_gain, DESCENDING, TreeMember *, resident_of(*item, true))

static void print_processes(FILE *out, const Monitor *monitor) {
  g_autoptr(GPtrArray) members = g_ptr_array_copy(monitor->tree->members, NULL, NULL);
  g_ptr_array_sort(members, by_resident);
  g_ptr_array_sort(members, by_gain); /* which is stable */
  fprintf(out, "\n%8s %10s %12s %10s %12s  %s\n", "Process", "resident", "change", "live", "change",
          "program");
  for (size_t i = 0; i < MIN(members->len, PRINTED_PROCESSES); i++) {
    const TreeMember *member = members->pdata[i];
    const MemberReadings *readings = member->state;
    const uint64_t *first = readings->first.figures, *latest = readings->latest.figures;
    fprintf(out, "%8d %10s %12s %10s %12s  %s\n", member->target.pid,
            format_bytes((double)latest[TOP_RESIDENT]).text,
            format_change(first[TOP_RESIDENT], latest[TOP_RESIDENT]).text,
            format_bytes((double)latest[TOP_LIVE]).text,
            format_change(first[TOP_LIVE], latest[TOP_LIVE]).text, member->target.name);
  }
  if (members->len > PRINTED_PROCESSES) {
    fprintf(out, "  and %u more; --json lists them all\n", members->len - PRINTED_PROCESSES);
  }
}

void screen_print(FILE *out, const Monitor *monitor) {
  const Reading *latest = &monitor->latest;
  g_autofree char *label = process_tree_label(monitor->tree);
  fprintf(out, "%s on Croft %s, %s thread%s, watched for %.0f s\n\n", label,
          monitor_version(monitor), format_count((double)latest->figures[TOP_THREADS]).text,
          plural(latest->figures[TOP_THREADS]), latest->time - monitor->first.time);
  print_parts(out, monitor);
  if (latest->has_allocator) {
    fprintf(out, "\nAllocating %s a second\n",
            format_bytes((double)latest->figures[TOP_RATE]).text);
    print_sizes(out, monitor);
  }
  if (latest->has_collector) {
    print_collector(out, monitor);
  }
  if (monitor->tree->has_descendants) {
    print_processes(out, monitor);
  } else if (monitor->mention != NULL) {
    fprintf(out, "\n%s\n", monitor->mention);
  }
}
