/* A reading for programs. docs/growing.md lists the names. */
#include "top/monitor.h"

#include "support/message.h"
#include "support/output.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A figure's name in JSON, where the collector's have an object of their own; its meaning, or NULL
 * if Prometheus does not get it; and its name there, if that differs. */
static const struct {
  const char *key, *help, *metric;
} names[TOP_FIGURE_COUNT] = {
    [TOP_THREADS] = {"threads", "Threads in the process", NULL},
    [TOP_LIVE] = {"live_bytes", "Live blocks of malloc, and what survived the last collection",
                  NULL},
    [TOP_RESIDENT] = {"resident_bytes", "Resident memory, as the kernel counts it", NULL},
    [TOP_MALLOC_LIVE] = {"malloc_live_bytes", "Live blocks of malloc, at their rounded sizes",
                         NULL},
    [TOP_CACHED] = {"thread_cache_bytes", "Free blocks in thread caches", NULL},
    [TOP_HOLES] = {"slab_free_bytes", "Free space in slabs", NULL},
    [TOP_IDLE] = {"free_page_bytes", "Free pages that have not been given back", NULL},
    [TOP_METADATA] = {"metadata_bytes", "Croft's own tables", NULL},
    [TOP_COLLECTED] = {"collector_heap_bytes", "The collector's heap", NULL},
    [TOP_OTHER] = {"other_bytes", "Resident anonymous memory that is not Croft's", NULL},
    [TOP_FILES] = {"file_bytes", "Resident files and shared memory", NULL},
    [TOP_ABSENT] = {"not_resident_bytes", "Memory that Croft holds, but is untouched or swapped",
                    NULL},
    [TOP_SWAPPED] = {"swapped_bytes", "Memory that is swapped out", NULL},
    [TOP_RATE] = {"allocated_bytes_per_second", "The rate of malloc since the reading before",
                  NULL},
    [TOP_PROPORTIONAL] = {"proportional_bytes", "Resident memory, with each shared page divided",
                          NULL},
    [TOP_GC_HEAP] = {"heap_bytes", NULL, NULL},
    [TOP_GC_LIVE] = {"live_bytes", "What survived the last collection", "collector_live_bytes"},
    [TOP_GC_ALLOCATED] = {"allocated_bytes", "Allocated from the collector",
                          "collector_allocated_bytes_total"},
    [TOP_GC_RATE] = {"allocated_bytes_per_second", NULL, NULL},
    [TOP_GC_COLLECTIONS] = {"collections", "Collections", "collector_collections_total"},
    [TOP_GC_PAUSES] = {"pauses", "Pauses of the collector", "collector_pauses_total"},
    [TOP_GC_PAUSE_TOTAL] = {"pause_total_ns", "Time in those pauses",
                            "collector_pause_seconds_total"},
    [TOP_GC_PAUSE_LONGEST] = {"pause_longest_ns", "The longest pause",
                              "collector_pause_longest_seconds"},
    [TOP_GC_PAUSE_LAST] = {"pause_last_ns", "The latest pause", "collector_pause_last_seconds"},
};

static bool has_figure(const Monitor *monitor, const Reading *reading, TopFigure figure) {
  return figure == TOP_PROPORTIONAL ? monitor->tree->has_descendants
                                    : figure < TOP_GC_HEAP || reading->has_collector;
}

static json_t *count_to_json(uint64_t count) {
  return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static json_t *sizes_to_json(const Reading *reading) {
  g_autoptr(GPtrArray) ranked = reading_rank_sizes(reading);
  json_t *sizes = json_array();
  FOR_EACH(const SizeSum, sum, ranked) {
    json_array_append_new(sizes, json_pack("{s:o?, s:o?, s:o}", "size",
                                           sum->size ? count_to_json(sum->size) : NULL, "blocks",
                                           sum->size ? count_to_json(sum->bytes / sum->size) : NULL,
                                           "bytes", count_to_json(sum->bytes)));
  }
  return sizes;
}

static json_t *reading_to_json(const Monitor *monitor, const Target *target, const char *version,
                               const Reading *reading) {
  json_t *object =
      json_pack("{s:i, s:s, s:s}", "pid", target->pid, "program", target->name, "version", version);
  json_t *collector = reading->has_collector ? json_object() : json_null();
  for (TopFigure figure = 0; figure < TOP_FIGURE_COUNT; figure++) {
    if (has_figure(monitor, reading, figure)) {
      json_object_set_new(figure < TOP_GC_HEAP ? object : collector, names[figure].key,
                          count_to_json(reading->figures[figure]));
    }
  }
  json_object_set_new(object, "sizes", sizes_to_json(reading));
  json_object_set_new(object, "collector", collector);
  return object;
}

void export_json(FILE *out, const Monitor *monitor, bool on_one_line) {
  json_t *root =
      reading_to_json(monitor, &monitor->tree->root, monitor_version(monitor), &monitor->latest);
  json_object_set_new(root, "time", json_real((double)g_get_real_time() / G_TIME_SPAN_SECOND));
  if (monitor->tree->has_descendants) {
    json_t *processes = json_array();
    FOR_EACH(const TreeMember, member, monitor->tree->members) {
      json_array_append_new(processes,
                            reading_to_json(monitor, &member->target, member->croft.version,
                                            &((MemberReadings *)member->state)->latest));
    }
    json_object_set_new(root, "processes", processes);
  }
  json_dumpf(root, out, JSON_INDENT(on_one_line ? 0 : 2) | JSON_REAL_PRECISION(13));
  fputc('\n', out);
  json_decref(root);
}

static void append_header(GString *text, const char *metric, const char *help) {
  g_string_append_printf(text, "# HELP croft_%1$s %2$s.\n# TYPE croft_%1$s %3$s\n", metric, help,
                         g_str_has_suffix(metric, "_total") ? "counter" : "gauge");
}

/* A printable name has no newline, which is the only other thing to escape. */
static void append_series(GString *text, const char *metric, const Target *target, double value) {
  g_autoptr(GString) name = g_string_new(target->name);
  g_string_replace(name, "\\", "\\\\", 0);
  g_string_replace(name, "\"", "\\\"", 0);
  g_string_append_printf(text, "croft_%s{pid=\"%d\",program=\"%s\"} %.15g\n", metric, target->pid,
                         name->str, value);
}

static void append_figure(GString *text, const Monitor *monitor, TopFigure figure) {
  const char *metric = names[figure].metric != NULL ? names[figure].metric : names[figure].key;
  append_header(text, metric, names[figure].help);
  FOR_EACH(const TreeMember, member, monitor->tree->members) {
    const Reading *reading = &((MemberReadings *)member->state)->latest;
    if (reading->time != 0 && has_figure(monitor, reading, figure)) {
      append_series(text, metric, &member->target,
                    (double)reading->figures[figure] / (figure >= TOP_GC_PAUSE_TOTAL ? 1e9 : 1));
    }
  }
}

/* A device or a pipe must not be replaced, nor a link. */
static bool replace_file(const char *path, const GString *text) {
  struct stat file;
  if (output_is_standard(path) || (stat(path, &file) == 0 && !S_ISREG(file.st_mode))) {
    FILE *out = output_open(path);
    return out != NULL && (fputs(text->str, out), output_close(out, path));
  }
  g_autofree char *real_path = realpath(path, NULL);
  g_autoptr(GError) error = NULL;
  if (!g_file_set_contents(real_path != NULL ? real_path : path, text->str, (gssize)text->len,
                           &error)) {
    complain("cannot write '%s': %s", path, error->message);
  }
  return error == NULL;
}

bool export_prometheus(const char *path, const Monitor *monitor) {
  g_autoptr(GString) text = g_string_new("");
  append_header(text, "up", "Zero once the processes have ended; the other figures are their last");
  append_series(text, "up", &monitor->tree->root, !monitor->has_ended);
  for (TopFigure figure = 0; figure < TOP_FIGURE_COUNT; figure++) {
    if (names[figure].help != NULL && has_figure(monitor, &monitor->latest, figure)) {
      append_figure(text, monitor, figure);
    }
  }
  return replace_file(path, text);
}
