#include "profile/growth.h"

#include "profile/summary.h"

enum { PRINTED_PROCESSES = 8 };

/* So many samples may come by chance. */
enum { STRAY_SAMPLES = 4 };

/* Resident memory may rise by this much, and by twice the live blocks' growth, without remark. */
#define USUAL_RISE (4 * MIB)

/* What one stack has gained since the start, or one process. */
typedef struct Gain {
  const Stack *stack;
  double bytes, blocks, late_bytes;
  const Process *process; /* one in which it gained */
  size_t process_count;
} Gain;

DEFINE_ORDER(by_bytes, DESCENDING, Gain, item->bytes)

static void add_sites(GArray *gains, GHashTable *places, const RemoteHeap *remote, Moment since) {
  ProcessProfile *heap = remote->heap;
  g_autofree Amount(*live)[MOMENT_COUNT] = g_malloc0_n(heap->sites->len, sizeof *live);
  for (Moment moment = since; moment < MOMENT_COUNT; moment++) {
    if (remote->logs[moment] != NULL) {
      heap->log.log = g_bytes_get_data(remote->logs[moment], &heap->log.capacity);
      profile_read_log(heap);
      for (size_t i = 0; i < heap->sites->len; i++) {
        live[i][moment] = ((Site *)heap->sites->pdata[i])->amounts[MEASURE_AT_END];
      }
    }
  }
  for (size_t i = 0; i < heap->sites->len; i++) {
    Stack *stack = &((Site *)heap->sites->pdata[i])->stack;
    if (!g_hash_table_contains(places, stack)) {
      g_hash_table_insert(places, stack, GUINT_TO_POINTER(gains->len));
      g_array_append_vals(gains, &(Gain){.stack = stack}, 1);
    }
    Gain *gain = &g_array_index(gains, Gain, GPOINTER_TO_UINT(g_hash_table_lookup(places, stack)));
    gain->bytes += (double)live[i][AT_END].bytes - (double)live[i][AT_START].bytes;
    gain->blocks += live[i][AT_END].blocks - live[i][AT_START].blocks;
    gain->late_bytes += (double)live[i][AT_END].bytes - (double)live[i][AT_MIDDLE].bytes;
    if (live[i][AT_END].bytes > live[i][AT_START].bytes) {
      gain->process = &heap->process;
      gain->process_count++;
    }
  }
}

static double change_of(const RemoteHeap *remote, TopFigure figure) {
  return (double)remote->latest.figures[figure] - (double)remote->first.figures[figure];
}

/* The samples cannot see older blocks go, but the allocator's counts do. No site can have gained
 * much more than all the sizes that grew. */
static double most_credible_gain(const GrowthSummary *summary) {
  double bytes = 0;
  FOR_EACH(const RemoteHeap, remote, summary->remotes) {
    for (size_t i = 0; i < SIZE_SUMS; i++) {
      bytes += (double)excess_of(remote->latest.sizes[i].bytes, remote->first.sizes[i].bytes);
    }
  }
  return 2 * bytes + STRAY_SAMPLES * (double)summary->interval;
}

/* Returns the sum over the processes. */
static Amount print_totals(FILE *out, const GrowthSummary *summary) {
  g_autoptr(GArray) processes = g_array_new(false, false, sizeof(Gain));
  Amount heap = {0};
  double grown = 0, rise = 0;
  FOR_EACH(const RemoteHeap, remote, summary->remotes) {
    Amount live = remote->heap->totals[MEASURE_AT_END];
    heap = (Amount){heap.blocks + live.blocks, heap.bytes + live.bytes};
    grown += change_of(remote, TOP_MALLOC_LIVE);
    rise += change_of(remote, TOP_RESIDENT) - change_of(remote, TOP_FILES);
    Gain gain = {.bytes = summary->seconds == 0 ? (double)live.bytes
                                                : change_of(remote, TOP_MALLOC_LIVE),
                 .process = &remote->heap->process};
    g_array_append_vals(processes, &gain, gain.bytes > 0 && summary->remotes->len > 1);
  }
  if (summary->seconds == 0) {
    fprintf(out, "croft: live heap of %s\n  %s\n", summary->label, format_amount(heap).text);
  } else {
    fprintf(out, "croft: heap growth of %s in %s\n  %s by %s\n", summary->label,
            format_seconds(summary->seconds).text, grown < 0 ? "shrank" : "grew",
            format_bytes(ABS(grown)).text);
  }
  g_array_sort(processes, by_bytes);
  g_array_set_size(processes, MIN(processes->len, PRINTED_PROCESSES));
  FOR_EACH_ITEM(const Gain, gain, processes) {
    fprintf(out, "    %s%s in %s (pid %d)\n", summary->seconds == 0 ? "" : "+",
            format_bytes(gain->bytes).text, gain->process->program, gain->process->pid);
  }
  if (summary->seconds != 0 && rise > 2 * MAX(grown, 0) + USUAL_RISE) {
    fprintf(out, "  but resident memory rose by %s; croft top shows where\n",
            format_bytes(rise).text);
  }
  fputc('\n', out);
  return heap;
}

/* A steady leak gains half of its bytes in the second half. A cache that has filled gains none. */
static void print_gain(FILE *out, const GrowthSummary *summary, const Gain *gain, Amount heap,
                       bool is_credible) {
  Amount amount = {gain->blocks, (uint64_t)gain->bytes};
  if (summary->seconds == 0) {
    fprintf(out, "  %.1f%% of the heap, ", 100 * gain->bytes / (double)heap.bytes);
  } else {
    fputs("  +", out);
  }
  /* A buffer that grows by realloc gains bytes and no blocks. */
  fputs(amount_blocks(amount) != 0 ? format_amount(amount).text : format_bytes(gain->bytes).text,
        out);
  if (!is_credible) {
    fputs(", in place of older blocks", out);
  } else if (summary->late_seconds > 0 && gain->late_bytes >= gain->bytes / 4) {
    fprintf(out, ", still growing by %s a second",
            format_bytes(gain->late_bytes / summary->late_seconds).text);
  } else if (summary->late_seconds > 0) {
    fputs(", levelled off", out);
  }
  if (gain->process_count > 1) {
    fprintf(out, ", in %zu processes", gain->process_count);
  } else if (summary->remotes->len > 1) {
    fprintf(out, ", in %s (pid %d)", gain->process->program, gain->process->pid);
  }
  fputs(", allocated at\n", out);
  stack_print_summary(out, gain->stack);
  fputc('\n', out);
}

void growth_print(FILE *out, const GrowthSummary *summary) {
  g_autoptr(GArray) gains = g_array_new(false, false, sizeof(Gain));
  g_autoptr(GHashTable) places = g_hash_table_new(stack_hash, stack_equal);
  double most = most_credible_gain(summary);
  bool sees_all = true;
  FOR_EACH(const RemoteHeap, remote, summary->remotes) {
    add_sites(gains, places, remote, summary->seconds == 0 ? AT_END : AT_START);
    sees_all &= remote->reply.from_start != 0;
  }
  Amount heap = print_totals(out, summary);
  g_array_sort(gains, by_bytes);
  size_t printed = 0;
  for (int is_credible = true; is_credible >= false; is_credible--) {
    FOR_EACH_ITEM(const Gain, gain, gains) {
      if (gain->bytes > 0 && (sees_all || gain->bytes <= most) == is_credible &&
          printed++ < summary->top) {
        print_gain(out, summary, gain, heap, is_credible);
      }
    }
  }
}
