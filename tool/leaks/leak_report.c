#include "leaks/leak_report.h"

#include "support/format.h"
#include "support/memory.h"

#include <stdlib.h>

static void tally_add(Tally *sum, Tally part) {
  sum->blocks += part.blocks;
  sum->bytes += part.bytes;
}

static int compare_places(const void *a, const void *b) {
  const Leak *left = a, *right = b;
  return left->direct != right->direct ? right->direct - left->direct
                                       : stack_compare(&left->stack, &right->stack);
}

static int compare_sizes(const void *a, const void *b) {
  uint64_t left = ((const Leak *)a)->tally.bytes, right = ((const Leak *)b)->tally.bytes;
  return left != right ? (left < right) - (left > right) : compare_places(a, b);
}

static void merge_and_sort(LeakReport *report) {
  qsort(report->leaks, report->leak_count, sizeof(Leak), compare_places);
  Leak *last = report->leaks;
  for (Leak *leak = last + 1; leak < report->leaks + report->leak_count; leak++) {
    if (compare_places(last, leak) == 0) {
      tally_add(&last->tally, leak->tally);
      free(leak->stack.locations);
    } else {
      *++last = *leak;
    }
  }
  report->leak_count = (size_t)(last - report->leaks) + 1;
  qsort(report->leaks, report->leak_count, sizeof(Leak), compare_sizes);
}

void leak_report_fill(LeakReport *report, Findings *findings) {
  leak_report_clear(report);
  LeakTotals *totals = &report->totals;
  totals->reachable = findings->reachable;
  totals->suppressed = findings->suppressed;
  for (size_t i = 0; i < findings->loss_count; i++) {
    const LeakGroup *loss = &findings->losses[i];
    tally_add(loss->direct ? &totals->direct : &totals->indirect, loss->tally);
    *APPEND(report->leaks, report->leak_count) =
        (Leak){loss->direct, loss->tally, stack_log_stack(&findings->log, loss->stack)};
  }
  if (report->leak_count != 0) {
    merge_and_sort(report);
  }
}

void leak_report_clear(LeakReport *report) {
  for (size_t i = 0; i < report->leak_count; i++) {
    free(report->leaks[i].stack.locations);
  }
  free(report->leaks);
  *report = (LeakReport){.process = report->process, .at_exit = report->at_exit};
}

typedef struct TallyText {
  char text[2 * sizeof(Formatted) + 32];
} TallyText;

static TallyText format_tally(Tally tally) {
  TallyText result;
  snprintf(result.text, sizeof result.text, "%s byte%s in %s block%s",
           format_count((double)tally.bytes).text, plural(tally.bytes),
           format_count((double)tally.blocks).text, plural(tally.blocks));
  return result;
}

void leak_report_print(FILE *out, const LeakReport *report, size_t limit) {
  if (report->leak_count == 0) {
    return;
  }
  fprintf(out, "croft: leaks in %s (pid %d), %s\n\n", report->process.program, report->process.pid,
          report->at_exit ? "at exit" : "while running");
  for (size_t i = 0; i < min_size(report->leak_count, limit); i++) {
    const Leak *leak = &report->leaks[i];
    fprintf(out, "  %s %s lost, allocated at\n", format_tally(leak->tally).text,
            leak->direct ? "directly" : "indirectly");
    stack_print(out, &leak->stack);
    fputc('\n', out);
  }
  if (report->leak_count > limit) {
    fprintf(out, "  ... and %zu more; --top or --json shows them\n\n", report->leak_count - limit);
  }
}

static json_t *tally_to_json(Tally tally) {
  return json_pack("{s:I, s:I}", "bytes", (json_int_t)tally.bytes, "blocks",
                   (json_int_t)tally.blocks);
}

json_t *leak_report_to_json(const LeakReport *report) {
  json_t *object = json_pack("{s:i, s:s, s:s}", "pid", report->process.pid, "program",
                             report->process.program, "when", report->at_exit ? "exit" : "running");
  totals_to_json(object, &report->totals);
  json_t *leaks = json_array();
  for (size_t i = 0; i < report->leak_count; i++) {
    const Leak *leak = &report->leaks[i];
    json_t *item = json_pack("{s:s}", "kind", leak->direct ? "direct" : "indirect");
    json_object_update_new(item, tally_to_json(leak->tally));
    json_object_set_new(item, "stack", stack_to_json(&leak->stack));
    json_array_append_new(leaks, item);
  }
  json_object_set_new(object, "leaks", leaks);
  return object;
}

void totals_add(LeakTotals *sum, const LeakTotals *part) {
  tally_add(&sum->direct, part->direct);
  tally_add(&sum->indirect, part->indirect);
  tally_add(&sum->suppressed, part->suppressed);
  tally_add(&sum->reachable, part->reachable);
}

void totals_print(const LeakTotals *totals, size_t process_count, bool is_complete) {
  fputs("croft: ", stderr);
  if (totals->direct.blocks + totals->indirect.blocks == 0) {
    fputs(is_complete ? "no leaks" : "nothing lost among the blocks that were seen", stderr);
  } else {
    fprintf(stderr, "%s directly lost, %s indirectly", format_tally(totals->direct).text,
            format_tally(totals->indirect).text);
  }
  if (process_count > 1) {
    fprintf(stderr, " in %zu processes", process_count);
  }
  if (totals->suppressed.blocks != 0) {
    fprintf(stderr, "; %s suppressed", format_tally(totals->suppressed).text);
  }
  fprintf(stderr, "; %s still reachable\n", format_tally(totals->reachable).text);
}

void totals_to_json(json_t *object, const LeakTotals *totals) {
  json_object_set_new(object, "direct", tally_to_json(totals->direct));
  json_object_set_new(object, "indirect", tally_to_json(totals->indirect));
  json_object_set_new(object, "suppressed", tally_to_json(totals->suppressed));
  json_object_set_new(object, "reachable", tally_to_json(totals->reachable));
}
