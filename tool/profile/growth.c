#include "profile/growth.h"

#include "profile/summary.h"

enum { PRINTED_PROCESSES = 8 };

/* Some live blocks through time: one stack's, one process's, or all. */
typedef struct History {
  const void *key; /* the Stack, or the ProcessProfile */
  double bytes[MOMENT_COUNT], blocks[MOMENT_COUNT];
  GHashTable *parts; /* a History for each heap; NULL in those */
} History;

struct Growth {
  GHashTable *stacks;
  History total;
  bool is_shared; /* among several processes */
};

static GHashTable *new_parts(void) {
  return g_hash_table_new(NULL, NULL);
}

Growth *growth_new(bool is_shared) {
  return g_memdup2(
      &(Growth){g_hash_table_new(stack_hash, stack_equal), {.parts = new_parts()}, is_shared},
      sizeof(Growth));
}

static History *history_in(GHashTable *table, const void *key) {
  History *history = g_hash_table_lookup(table, key);
  if (history == NULL) {
    history = g_new0(History, 1);
    history->key = key;
    g_hash_table_insert(table, (void *)key, history);
  }
  return history;
}

static void add_live(History *history, const ProcessProfile *heap, Moment moment, Amount live) {
  history->parts = history->parts != NULL ? history->parts : new_parts();
  History *both[] = {history, history_in(history->parts, heap)};
  for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
    both[i]->bytes[moment] += (double)live.bytes;
    both[i]->blocks[moment] += live.blocks;
  }
}

void growth_add(Growth *growth, const ProcessProfile *heap, Moment moment) {
  FOR_EACH(const Site, site, heap->sites) {
    Amount live = site->amounts[MEASURE_AT_END];
    if (live.bytes != 0) {
      add_live(history_in(growth->stacks, &site->stack), heap, moment, live);
      add_live(&growth->total, heap, moment, live);
    }
  }
}

/* Since a moment; since MOMENT_COUNT, it is all that there is. */
static double gain(const double *values, Moment since) {
  return values[AT_END] - (since == MOMENT_COUNT ? 0 : values[since]);
}

static int compare_gains(const void *a, const void *b, void *since) {
  double left = gain((*(History *const *)a)->bytes, *(Moment *)since);
  double right = gain((*(History *const *)b)->bytes, *(Moment *)since);
  return (left < right) - (left > right);
}

/* Those that gained, most first. */
static GPtrArray *rank(GHashTable *table, Moment since, size_t top) {
  GPtrArray *ranked = g_ptr_array_new();
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, table);
  for (void *history; g_hash_table_iter_next(&iterator, NULL, &history);) {
    if (gain(((History *)history)->bytes, since) > 0) {
      g_ptr_array_add(ranked, history);
    }
  }
  g_ptr_array_sort_with_data(ranked, compare_gains, &since);
  g_ptr_array_set_size(ranked, (int)MIN(ranked->len, top));
  return ranked;
}

/* A buffer that grows by realloc gains bytes and no blocks. */
static Formatted format_gain(const History *history, Moment since) {
  Amount amount = {gain(history->blocks, since), (uint64_t)gain(history->bytes, since)};
  return amount_blocks(amount) != 0 ? format_amount(amount) : format_bytes((double)amount.bytes);
}

static void print_process(FILE *out, const History *part) {
  const Process *process = &((const ProcessProfile *)part->key)->process;
  fprintf(out, "%s (pid %d)", process->program, process->pid);
}

static void print_processes(FILE *out, const Growth *growth, Moment since) {
  g_autoptr(GPtrArray) parts = rank(growth->total.parts, since, PRINTED_PROCESSES);
  for (size_t i = 0; growth->is_shared && i < parts->len; i++) {
    const History *part = parts->pdata[i];
    fprintf(out, "    %s%s in ", since == MOMENT_COUNT ? "" : "+",
            format_bytes(gain(part->bytes, since)).text);
    print_process(out, part);
    fputc('\n', out);
  }
  fputc('\n', out);
}

static void print_place(FILE *out, const Growth *growth, const History *history, Moment since) {
  g_autoptr(GPtrArray) parts = rank(history->parts, since, SIZE_MAX);
  if (growth->is_shared && parts->len > 1) {
    fprintf(out, ", in %u processes", parts->len);
  } else if (growth->is_shared && parts->len == 1) {
    fputs(", in ", out);
    print_process(out, parts->pdata[0]);
  }
  fputs(", allocated at\n", out);
  stack_print_summary(out, history->key);
  fputc('\n', out);
}

void growth_print_heap(FILE *out, const Growth *growth, const char *label, size_t top) {
  fprintf(out, "croft: live heap of %s\n  %s\n", label,
          format_gain(&growth->total, MOMENT_COUNT).text);
  print_processes(out, growth, MOMENT_COUNT);
  g_autoptr(GPtrArray) histories = rank(growth->stacks, MOMENT_COUNT, top);
  FOR_EACH(const History, history, histories) {
    fprintf(out, "  %.1f%% of the heap, %s",
            100 * history->bytes[AT_END] / growth->total.bytes[AT_END],
            format_gain(history, MOMENT_COUNT).text);
    print_place(out, growth, history, MOMENT_COUNT);
  }
}

/* A steady leak gains half of its bytes in the second half. A cache that has filled gains none. */
static void print_trend(FILE *out, const History *history, double late_seconds) {
  double late = gain(history->bytes, AT_MIDDLE);
  if (late >= gain(history->bytes, AT_START) / 4) {
    fprintf(out, ", still growing by %s a second", format_bytes(late / late_seconds).text);
  } else {
    fputs(", levelled off", out);
  }
}

void growth_print(FILE *out, const Growth *growth, const char *label, size_t top, double seconds,
                  double late_seconds) {
  double total = gain(growth->total.bytes, AT_START);
  fprintf(out, "croft: heap growth of %s in %s\n  %s by %s\n", label, format_seconds(seconds).text,
          total < 0 ? "shrank" : "grew", format_bytes(ABS(total)).text);
  print_processes(out, growth, AT_START);
  g_autoptr(GPtrArray) histories = rank(growth->stacks, AT_START, top);
  FOR_EACH(const History, history, histories) {
    fprintf(out, "  +%s", format_gain(history, AT_START).text);
    if (late_seconds > 0) {
      print_trend(out, history, late_seconds);
    }
    print_place(out, growth, history, AT_START);
  }
}
