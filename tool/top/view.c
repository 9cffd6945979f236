#include "top/view.h"

#include "support/format.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* With these the screen has 24 lines or so. */
enum { PRINTED_SIZES = 6 };

static const struct {
  const char *label, *key;
} parts[PART_COUNT] = {
    [PART_LIVE] = {"live blocks", "malloc_live_bytes"},
    [PART_CACHED] = {"thread caches", "thread_cache_bytes"},
    [PART_HOLES] = {"free space in slabs", "slab_free_bytes"},
    [PART_IDLE] = {"free pages", "free_page_bytes"},
    [PART_METADATA] = {"Croft's tables", "metadata_bytes"},
    [PART_COLLECTED] = {"the collector's heap", "collector_heap_bytes"},
    [PART_OTHER] = {"not Croft's: stacks, mmap", "other_bytes"},
    [PART_FILES] = {"not Croft's: files, shared", "file_bytes"},
};

static double per_second(const View *view, uint64_t before, uint64_t after) {
  return after < before ? 0
                        : (double)(after - before) / (view->latest->time - view->previous->time);
}

#define RATE(view, field) per_second(view, (view)->previous->field, (view)->latest->field)

static uint64_t blocks_of(const SizeUse *use) {
  return use->bytes / use->size;
}

static int by_bytes(const void *a, const void *b) {
  uint64_t left = (*(const SizeUse *const *)a)->bytes, right = (*(const SizeUse *const *)b)->bytes;
  return (left < right) - (left > right);
}

/* Lists the sizes that hold anything, most first, and returns how many there are. */
static size_t rank_sizes(const Reading *reading, const SizeUse *ranked[SIZES_MAX]) {
  size_t count = 0;
  for (const SizeUse *use = reading->sizes; use < reading->sizes + SIZES_MAX; use++) {
    if (use->bytes != 0) {
      ranked[count++] = use;
    }
  }
  qsort(ranked, count, sizeof *ranked, by_bytes);
  return count;
}

static void print_change(FILE *out, uint64_t before, uint64_t after) {
  if (before != after) {
    char text[sizeof(Formatted) + 1];
    snprintf(text, sizeof text, "%c%s", after > before ? '+' : '-',
             format_bytes((double)(after > before ? after - before : before - after)).text);
    fprintf(out, " %12s", text);
  }
  fputc('\n', out);
}

static void print_row(FILE *out, int indent, const char *label, uint64_t before, uint64_t after) {
  fprintf(out, "%*s%-*s %10s", indent, "", 30 - indent, label, format_bytes((double)after).text);
  print_change(out, before, after);
}

static void print_parts(FILE *out, const View *view) {
  const Reading *first = view->first, *latest = view->latest;
  fprintf(out, "%41s %12s\n", "now", "change");
  print_row(out, 0, "Resident", first->resident, latest->resident);
  for (Part part = 0; part < PART_COUNT; part++) {
    const CroftInstances *presence = view->presence;
    if (part >= PART_OTHER ||
        (part == PART_COLLECTED ? presence->collectors : presence->allocators).count != 0) {
      print_row(out, 2, parts[part].label, first->parts[part], latest->parts[part]);
    }
  }
  if (latest->absent != 0) {
    print_row(out, 2, "less untouched or swapped", first->absent, latest->absent);
  }
}

static void print_allocator(FILE *out, const View *view) {
  fprintf(out, "\nAllocating %s a second\n", format_bytes(RATE(view, counted_bytes)).text);
  const SizeUse *ranked[SIZES_MAX];
  size_t count = min_size(rank_sizes(view->latest, ranked), PRINTED_SIZES);
  fprintf(out, "\n%-14s %15s %10s %12s\n", "Block size", "blocks", "live", "change");
  for (size_t i = 0; i < count; i++) {
    const SizeUse *use = ranked[i];
    fprintf(out, "  %-12s %15s %10s",
            use->size == 0 ? "large" : format_bytes((double)use->size).text,
            use->size == 0 ? "" : format_count((double)blocks_of(use)).text,
            format_bytes((double)use->bytes).text);
    print_change(out, view->first->sizes[use - view->latest->sizes].bytes, use->bytes);
  }
}

static Formatted format_pause(uint64_t nanoseconds) {
  return format_seconds((double)nanoseconds / 1e9);
}

static void print_collector(FILE *out, const View *view) {
  const PublishedCollector *collector = &view->latest->collector;
  fputs("\nCollector\n", out);
  print_row(out, 2, "live at the last collection", view->first->collector.live_bytes,
            collector->live_bytes);
  fprintf(out, "  allocating %s a second; %s collections so far\n",
          format_bytes(RATE(view, collector.allocated_bytes)).text,
          format_count((double)collector->collections).text);
  fprintf(out, "  paused %.1f%% of the time; last pause %s, longest %s, in all %s\n",
          RATE(view, collector.pause_total) / 1e7, format_pause(collector->pause_last).text,
          format_pause(collector->pause_longest).text, format_pause(collector->pause_total).text);
}

void view_print(FILE *out, const View *view) {
  uint64_t threads = view->latest->residency.threads;
  fprintf(out, "%s on Croft %s, %s thread%s, watched for %.0f s\n\n", view->target->label,
          view->presence->version, format_count((double)threads).text, threads == 1 ? "" : "s",
          view->latest->time - view->first->time);
  print_parts(out, view);
  if (view->presence->allocators.count != 0) {
    print_allocator(out, view);
  }
  if (view->presence->collectors.count != 0) {
    print_collector(out, view);
  }
}

static void set_count(json_t *object, const char *key, uint64_t count) {
  json_object_set_new(object, key, json_integer((json_int_t)min_size(count, INT64_MAX)));
}

static void set_rate(json_t *object, const char *key, double rate) {
  set_count(object, key, rate < 0x1p63 ? (uint64_t)(rate + 0.5) : INT64_MAX);
}

static json_t *sizes_to_json(const Reading *reading) {
  const SizeUse *ranked[SIZES_MAX];
  json_t *sizes = json_array();
  for (size_t i = 0, count = rank_sizes(reading, ranked); i < count; i++) {
    json_t *size = json_pack("{s:n, s:n}", "size", "blocks");
    if (ranked[i]->size != 0) {
      set_count(size, "size", ranked[i]->size);
      set_count(size, "blocks", blocks_of(ranked[i]));
    }
    set_count(size, "bytes", ranked[i]->bytes);
    json_array_append_new(sizes, size);
  }
  return sizes;
}

static json_t *collector_to_json(const View *view) {
  const PublishedCollector *collector = &view->latest->collector;
  json_t *object = json_object();
  set_count(object, "heap_bytes", collector->heap_bytes);
  set_count(object, "live_bytes", collector->live_bytes);
  set_count(object, "allocated_bytes", collector->allocated_bytes);
  set_rate(object, "allocated_bytes_per_second", RATE(view, collector.allocated_bytes));
  set_count(object, "collections", collector->collections);
  set_count(object, "pauses", collector->pauses);
  set_count(object, "pause_total_ns", collector->pause_total);
  set_count(object, "pause_longest_ns", collector->pause_longest);
  set_count(object, "pause_last_ns", collector->pause_last);
  return object;
}

void view_write_json(FILE *out, const View *view) {
  const Reading *latest = view->latest;
  json_t *root = json_pack("{s:i, s:s, s:s}", "pid", view->target->pid, "program",
                           view->target->name, "version", view->presence->version);
  set_count(root, "threads", latest->residency.threads);
  set_count(root, "live_bytes", reading_live_bytes(latest));
  set_count(root, "resident_bytes", latest->resident);
  for (Part part = 0; part < PART_COUNT; part++) {
    set_count(root, parts[part].key, latest->parts[part]);
  }
  set_count(root, "not_resident_bytes", latest->absent);
  set_count(root, "swapped_bytes", latest->residency.swapped);
  set_rate(root, "allocated_bytes_per_second", RATE(view, counted_bytes));
  json_object_set_new(root, "sizes", sizes_to_json(latest));
  json_object_set_new(root, "collector",
                      view->presence->collectors.count == 0 ? json_null()
                                                            : collector_to_json(view));
  json_dumpf(root, out, JSON_INDENT(2));
  fputc('\n', out);
  json_decref(root);
}
