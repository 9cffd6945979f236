#include "profile/growth.h"

#include "support/format.h"
#include "support/memory.h"

#include <stdlib.h>

typedef enum Moment { AT_START, AT_MIDDLE, AT_END, MOMENT_COUNT } Moment;

/* One stack's live blocks through time. */
typedef struct History {
  const Stack *stack;
  double bytes[MOMENT_COUNT], blocks[MOMENT_COUNT];
} History;

typedef struct Histories {
  History *all;
  size_t count;
  History total;
} Histories;

static void add_history(History *sum, const History *part) {
  for (Moment moment = 0; moment < MOMENT_COUNT; moment++) {
    sum->bytes[moment] += part->bytes[moment];
    sum->blocks[moment] += part->blocks[moment];
  }
}

static void add_moment(Histories *histories, const Profile *profile, Moment moment) {
  for (size_t i = 0; i < profile->process_count; i++) {
    const ProcessProfile *process = &profile->processes[i];
    for (size_t j = 0; j < process->site_count; j++) {
      History *history = APPEND(histories->all, histories->count);
      history->stack = &process->sites[j].stack;
      history->bytes[moment] = (double)process->sites[j].amounts[MEASURE_AT_END].bytes;
      history->blocks[moment] = process->sites[j].amounts[MEASURE_AT_END].blocks;
      add_history(&histories->total, history);
    }
  }
}

static double grown(const History *history, Moment since) {
  return history->bytes[AT_END] - history->bytes[since];
}

static int by_stack(const void *a, const void *b) {
  return stack_compare(((const History *)a)->stack, ((const History *)b)->stack);
}

static int by_growth(const void *a, const void *b) {
  double left = grown(a, AT_START), right = grown(b, AT_START);
  return left != right ? (left < right) - (left > right) : by_stack(a, b);
}

/* Joins the moments of each stack, and keeps the `top` that grew most. */
static void rank(Histories *histories, size_t top) {
  if (histories->count == 0) {
    return;
  }
  History *all = histories->all;
  qsort(all, histories->count, sizeof *all, by_stack);
  size_t kept = 1;
  for (size_t i = 1; i < histories->count; i++) {
    if (by_stack(&all[kept - 1], &all[i]) == 0) {
      add_history(&all[kept - 1], &all[i]);
    } else {
      all[kept++] = all[i];
    }
  }
  qsort(all, kept, sizeof *all, by_growth);
  histories->count = 0;
  while (histories->count < min_size(kept, top) && grown(&all[histories->count], AT_START) > 0) {
    histories->count++;
  }
}

/* A buffer that grows by realloc gains bytes and no blocks. */
static void print_growth(FILE *out, const History *history) {
  double blocks = history->blocks[AT_END] - history->blocks[AT_START];
  fputs(format_bytes(grown(history, AT_START)).text, out);
  if (blocks >= 0.5) {
    fprintf(out, " in %s block%s", format_count(blocks).text, plural(blocks < 1.5 ? 1 : 2));
  }
}

/* A steady leak gains half of its bytes in the second half. A cache that has filled gains none. */
static void print_trend(FILE *out, const History *history, double late_seconds) {
  if (grown(history, AT_MIDDLE) >= grown(history, AT_START) / 4) {
    fprintf(out, "still growing by %s a second",
            format_bytes(grown(history, AT_MIDDLE) / late_seconds).text);
  } else {
    fputs("levelled off", out);
  }
}

void growth_print(FILE *out, const Growth *growth, const char *label, size_t top) {
  Histories histories = {0};
  add_moment(&histories, growth->start, AT_START);
  add_moment(&histories, growth->middle, AT_MIDDLE);
  add_moment(&histories, growth->end, AT_END);
  rank(&histories, top);
  double total = grown(&histories.total, AT_START);
  fprintf(out, "croft: heap growth of %s in %s\n", label, format_seconds(growth->seconds).text);
  fprintf(out, "  %s by %s\n\n", total < 0 ? "shrank" : "grew",
          format_bytes(total < 0 ? -total : total).text);
  for (size_t i = 0; i < histories.count; i++) {
    fputs("  +", out);
    print_growth(out, &histories.all[i]);
    if (growth->late_seconds > 0) {
      fputs(", ", out);
      print_trend(out, &histories.all[i], growth->late_seconds);
    }
    fputs(", allocated at\n", out);
    stack_print_summary(out, histories.all[i].stack);
    fputc('\n', out);
  }
  free(histories.all);
}

void growth_print_heap(FILE *out, const Profile *profile, const char *label, size_t top) {
  Histories histories = {0};
  add_moment(&histories, profile, AT_END);
  rank(&histories, top);
  fprintf(out, "croft: live heap of %s\n  ", label);
  print_growth(out, &histories.total);
  fputs("\n\n", out);
  for (size_t i = 0; i < histories.count; i++) {
    const History *history = &histories.all[i];
    fprintf(out, "  %.1f%% of the heap, ",
            100 * history->bytes[AT_END] / histories.total.bytes[AT_END]);
    print_growth(out, history);
    fputs(", allocated at\n", out);
    stack_print_summary(out, history->stack);
    fputc('\n', out);
  }
  free(histories.all);
}
