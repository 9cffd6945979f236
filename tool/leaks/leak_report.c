#include "leaks/leak_report.h"

#include "support/format.h"
#include "support/output.h"

enum { JSON_VERSION = 1 };

/* Of a size's sampled stacks, this many are printed. */
enum { PRINTED_ORIGINS = 3 };

/* Blocks that were lost in one way, and have one stack or one size. */
typedef struct Leak {
  bool direct;
  uint64_t block_size; /* zero if they go by their stack */
  Stack stack;
  Tally tally;
  GHashTable *origins; /* if they go by size: the sampled ones among them, as Leaks by stack */
} Leak;

void tally_add(Tally *sum, Tally part) {
  sum->blocks += part.blocks;
  sum->bytes += part.bytes;
}

static guint hash_leak(const void *key) {
  const Leak *leak = key;
  return stack_hash(&leak->stack) + (guint)leak->block_size + leak->direct;
}

static int compare_kinds(const Leak *left, const Leak *right) {
  return DESCENDING(left->direct, right->direct) ?: DESCENDING(left->block_size, right->block_size) ?: stack_compare(&left->stack, &right->stack);
}

static gboolean is_same_kind(const void *a, const void *b) {
  return compare_kinds(a, b) == 0;
}

static void free_leak(void *item) {
  Leak *leak = item;
  g_free(leak->stack.locations);
  g_clear_pointer(&leak->origins, g_hash_table_unref);
  g_free(leak);
}

static GHashTable *new_set_of_leaks(void) {
  return g_hash_table_new_full(hash_leak, is_same_kind, free_leak, NULL);
}

static Leak *add_block(GHashTable *leaks, Leak kind, uint64_t size) {
  Leak *leak = g_hash_table_lookup(leaks, &kind);
  if (leak == NULL) {
    kind.stack.locations = g_memdup2(kind.stack.locations, kind.stack.depth * sizeof(void *));
    kind.origins = kind.block_size == 0 ? NULL : new_set_of_leaks();
    g_hash_table_add(leaks, leak = g_memdup2(&kind, sizeof kind));
  }
  tally_add(&leak->tally, (Tally){1, size});
  return leak;
}

void leak_report_clear(LeakReport *report) {
  g_clear_pointer(&report->leaks, g_hash_table_unref);
  *report = (LeakReport){.process = report->process, .leaks = new_set_of_leaks()};
}

void leak_report_add(LeakReport *report, bool direct, uint64_t size, const Stack *stack,
                     bool by_size) {
  tally_add(direct ? &report->totals.direct : &report->totals.indirect, (Tally){1, size});
  GHashTable *leaks = report->leaks;
  if (by_size) {
    leaks = add_block(leaks, (Leak){direct, .block_size = size}, size)->origins;
  }
  if (!by_size || stack->depth != 0) {
    add_block(leaks, (Leak){direct, .stack = *stack}, size);
  }
}

static int compare_sizes(const void *a, const void *b) {
  return DESCENDING(((const Leak *)a)->tally.bytes, ((const Leak *)b)->tally.bytes)
             ?: compare_kinds(a, b);
}

static GList *largest_first(GHashTable *leaks) {
  return leaks == NULL ? NULL : g_list_sort(g_hash_table_get_keys(leaks), compare_sizes);
}

static void print_tally(Tally tally) {
  fprintf(stderr, "%s byte%s in %s block%s", format_count((double)tally.bytes).text,
          plural(tally.bytes), format_count((double)tally.blocks).text, plural(tally.blocks));
}

static void print_leak(const Leak *leak) {
  fputs("  ", stderr);
  print_tally(leak->tally);
  fprintf(stderr, " %s lost, ", leak->direct ? "directly" : "indirectly");
  if (leak->block_size == 0) {
    fputs("allocated at\n", stderr);
    stack_print(stderr, &leak->stack);
  } else {
    fprintf(stderr, "of size %s\n", format_count((double)leak->block_size).text);
  }
  g_autoptr(GList) origins = largest_first(leak->origins);
  size_t printed = 0;
  for (const GList *item = origins; item != NULL && printed++ < PRINTED_ORIGINS;
       item = item->next) {
    const Leak *origin = item->data;
    fprintf(stderr, "  %s sampled block%s among them allocated at\n",
            format_count((double)origin->tally.blocks).text, plural(origin->tally.blocks));
    stack_print(stderr, &origin->stack);
  }
  fputc('\n', stderr);
}

static void print_report(const LeakReport *report, size_t limit) {
  g_autoptr(GList) leaks = largest_first(report->leaks);
  size_t count = g_list_length(leaks), printed = 0;
  bool lacks_stacks = count != 0 && limit != 0;
  if (count != 0) {
    fprintf(stderr, "croft: leaks in %s (pid %d), %s\n\n", report->process.program,
            report->process.pid, report->at_exit ? "at exit" : "while running");
  }
  for (const GList *item = leaks; item != NULL && printed++ < limit; item = item->next) {
    const Leak *leak = item->data;
    print_leak(leak);
    lacks_stacks &= leak->origins != NULL && g_hash_table_size(leak->origins) == 0;
  }
  if (lacks_stacks) {
    fprintf(stderr,
            "  None was sampled. For stacks, run 'croft profile --pid %d' while it leaks, and "
            "search again.\n\n",
            report->process.pid);
  }
  if (count > limit) {
    fprintf(stderr, "  ... and %zu more; --top or --json shows them\n\n", count - limit);
  }
}

static void print_totals(const LeakTotals *totals, size_t process_count, bool is_complete) {
  fputs("croft: ", stderr);
  if (totals->direct.blocks + totals->indirect.blocks == 0) {
    fputs(is_complete ? "no leaks" : "nothing lost among the blocks that were seen", stderr);
  } else {
    print_tally(totals->direct);
    fputs(" directly lost, ", stderr);
    print_tally(totals->indirect);
    fputs(" indirectly", stderr);
  }
  if (process_count > 1) {
    fprintf(stderr, " in %zu processes", process_count);
  }
  fputs("; ", stderr);
  if (totals->suppressed.blocks != 0) {
    print_tally(totals->suppressed);
    fputs(" suppressed; ", stderr);
  }
  print_tally(totals->reachable);
  fputs(" still reachable\n", stderr);
}

static json_t *tally_to_json(Tally tally) {
  return json_pack("{s:I, s:I}", "bytes", (json_int_t)tally.bytes, "blocks",
                   (json_int_t)tally.blocks);
}

static json_t *with_totals(json_t *object, const LeakTotals *totals) {
  json_object_set_new(object, "direct", tally_to_json(totals->direct));
  json_object_set_new(object, "indirect", tally_to_json(totals->indirect));
  json_object_set_new(object, "suppressed", tally_to_json(totals->suppressed));
  json_object_set_new(object, "reachable", tally_to_json(totals->reachable));
  return object;
}

static json_t *leaks_to_json(GHashTable *set) {
  json_t *array = json_array();
  g_autoptr(GList) leaks = largest_first(set);
  for (const GList *item = leaks; item != NULL; item = item->next) {
    const Leak *leak = item->data;
    json_t *object = json_pack("{s:s}", "kind", leak->direct ? "direct" : "indirect");
    json_object_update_new(object, tally_to_json(leak->tally));
    json_object_set_new(object, "stack", stack_to_json(&leak->stack));
    if (leak->block_size != 0) {
      json_t *samples = leaks_to_json(leak->origins), *commonest = json_array_get(samples, 0);
      if (commonest != NULL) {
        json_object_set(object, "stack", json_object_get(commonest, "stack"));
      }
      json_object_set_new(object, "block_size", json_integer((json_int_t)leak->block_size));
      json_object_set_new(object, "samples", samples);
    }
    json_array_append_new(array, object);
  }
  return array;
}

static bool write_json(const char *path, const GPtrArray *reports, const LeakTotals *totals,
                       const BlindSpots *spots) {
  json_auto_t *root = with_totals(json_pack("{s:i}", "version", JSON_VERSION), totals);
  json_t *processes = json_array(), *unseen = json_array();
  FOR_EACH(const LeakReport, report, reports) {
    json_t *object =
        json_pack("{s:i, s:s, s:s}", "pid", report->process.pid, "program", report->process.program,
                  "when", report->at_exit ? "exit" : "running");
    json_object_set_new(with_totals(object, &report->totals), "leaks",
                        leaks_to_json(report->leaks));
    json_array_append_new(processes, object);
  }
  for (size_t i = 0; spots->found != NULL && i < spots->found->len; i++) {
    json_array_append_new(unseen, json_string(spots->found->pdata[i]));
  }
  json_object_set_new(root, "processes", processes);
  json_object_set_new(root, "unseen", unseen);
  FILE *file = output_open(path);
  if (file != NULL) {
    json_dumpf(root, file, JSON_INDENT(2));
    fputc('\n', file);
  }
  return file != NULL && output_close(file, path);
}

bool leak_reports_write(const GPtrArray *reports, const BlindSpots *unseen, LeakOutput *output) {
  LeakTotals totals = {0};
  FOR_EACH(LeakReport, report, reports) {
    if (!report->is_printed) {
      print_report(report, output->top);
      report->is_printed = true;
    }
    tally_add(&totals.direct, report->totals.direct);
    tally_add(&totals.indirect, report->totals.indirect);
    tally_add(&totals.suppressed, report->totals.suppressed);
    tally_add(&totals.reachable, report->totals.reachable);
  }
  if (output->json_path != NULL && !write_json(output->json_path, reports, &totals, unseen)) {
    output->has_failed = true;
  }
  if (reports->len != 0) {
    print_totals(&totals, reports->len, unseen->found == NULL);
  }
  return totals.direct.blocks + totals.indirect.blocks != 0;
}
