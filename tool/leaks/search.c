/* A conservative trace of the process's heap. Any word that points into a block keeps it.
 * The blocks left over are then traced from one another, to tell the directly lost from those that
 * hang from them. Tracing needs only the graph, so the process is let go before it. */
#include "leaks/search.h"

#include "leaks/roots.h"

#include <errno.h>

typedef enum Reachability {
  BLOCK_UNSEEN,
  BLOCK_REACHABLE,
  BLOCK_SUPPRESSED,
  BLOCK_DIRECT,
  BLOCK_INDIRECT,
  BLOCK_ABSENT
} Reachability;

typedef struct Search {
  SearchedHeap *heap;
  Suppressions *suppressions;
  LeakReport *report;
  GBytes *log_copy; /* or NULL */
  StackLogReader log;
  uint8_t *states;    /* a Reachability for each node */
  GraphNode *pending; /* room for every node */
  size_t pending_count;
  GHashTable *stacks; /* from a StackId to its Stack */
} Search;

static void mark_from_roots(void *context, uintptr_t address, const uintptr_t *words,
                            size_t count) {
  Search *search = context;
  heap_graph_mark(&search->heap->graph, address, words, count, search->states, BLOCK_REACHABLE);
}

static int read_process(const Tracee *tracee, void *context) {
  Search *search = context;
  HeapGraph *graph = &search->heap->graph;
  GArray *rows = g_array_new(false, false, sizeof(CellRow));
  g_autoptr(GArray) excluded = g_array_new(false, false, sizeof(AddressRange));
  int error = search->heap->read(search->heap, tracee, rows, excluded);
  graph->row_count = rows->len;
  graph->rows = (CellRow *)g_array_free(rows, false);
  graph->finds_packed_pointers = true;
  if (error == 0 && !heap_graph_read(graph, tracee)) {
    error = EBADMSG;
  }
  if (error == 0 && graph->node_count != 0) {
    search->states = g_malloc0(graph->node_count);
    roots_visit(tracee, excluded, mark_from_roots, search);
    search->log_copy = stack_log_copy(&tracee->target, search->heap->log);
    search->log.log =
        search->log_copy ? g_bytes_get_data(search->log_copy, &search->log.capacity) : NULL;
  }
  /* In a process that was killed meanwhile no roots can be read, so everything would seem lost. */
  return thread_has_ended(tracee->first) ? ESRCH : error;
}

/* Gives `state` to all that the node leads to. */
static void spread(Search *search, GraphNode origin, Reachability state) {
  const HeapGraph *graph = &search->heap->graph;
  for (search->pending[search->pending_count++] = origin; search->pending_count != 0;) {
    GraphNode node = search->pending[--search->pending_count];
    for (size_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
      GraphNode target = graph->edges[edge];
      if (search->states[target] == BLOCK_UNSEEN) {
        search->states[target] = (uint8_t)state;
        search->pending[search->pending_count++] = target;
      } else if (search->states[target] == BLOCK_DIRECT && target != origin) {
        search->states[target] = BLOCK_INDIRECT; /* it only seemed to be directly lost */
      }
    }
  }
}

static void free_stack(void *stack) {
  g_free(((Stack *)stack)->locations);
  g_free(stack);
}

static const Stack *stack_of(Search *search, StackId id) {
  Stack *stack = g_hash_table_lookup(search->stacks, GUINT_TO_POINTER(id));
  if (stack == NULL) {
    stack = g_new(Stack, 1);
    *stack = stack_log_stack(&search->log, id);
    g_hash_table_insert(search->stacks, GUINT_TO_POINTER(id), stack);
  }
  return stack;
}

typedef void CellAction(Search *search, const CellRow *row, uint32_t index, uint8_t *state);

ALWAYS_INLINE void for_each_cell(Search *search, CellAction *action) {
  const HeapGraph *graph = &search->heap->graph;
  for (const CellRow *row = graph->rows; row < graph->rows + graph->row_count; row++) {
    for (uint32_t index = 0; index < row->count; index++) {
      action(search, row, index, &search->states[row->first + index]);
    }
  }
}

static void drop_if_free(Search *search, const CellRow *row, uint32_t index, uint8_t *state) {
  *state = search->heap->use_of(search->heap, row, index) == USE_NONE ? BLOCK_ABSENT : *state;
}

static void trace_if_reachable(Search *search, const CellRow *row, uint32_t index, uint8_t *state) {
  if (*state == BLOCK_REACHABLE) {
    spread(search, row->first + index, BLOCK_REACHABLE);
  }
}

static bool is_known(Search *search, const CellRow *row, uint32_t index) {
  if (suppressions_are_empty(search->suppressions)) {
    return false;
  }
  LiveBlock block = search->heap->block_in(search->heap, row, index);
  return suppressions_match(search->suppressions, block.routine, stack_of(search, block.stack));
}

static void suppress_if_known(Search *search, const CellRow *row, uint32_t index, uint8_t *state) {
  CellUse use = *state == BLOCK_UNSEEN ? search->heap->use_of(search->heap, row, index) : USE_NONE;
  if (use == USE_IGNORED || (use == USE_OWN && is_known(search, row, index))) {
    *state = BLOCK_SUPPRESSED;
    spread(search, row->first + index, BLOCK_SUPPRESSED);
  }
}

static void trace_if_lost(Search *search, const CellRow *row, uint32_t index, uint8_t *state) {
  if (*state == BLOCK_UNSEEN && search->heap->use_of(search->heap, row, index) == USE_OWN) {
    *state = BLOCK_DIRECT;
    spread(search, row->first + index, BLOCK_INDIRECT);
  }
}

static void count_block(Search *search, const CellRow *row, uint32_t index, uint8_t *state) {
  const SearchedHeap *heap = search->heap;
  if (*state == BLOCK_ABSENT || heap->use_of(heap, row, index) == USE_INHERITED) {
    return;
  }
  LiveBlock block = heap->block_in(heap, row, index);
  LeakTotals *totals = &search->report->totals;
  if (*state == BLOCK_REACHABLE || *state == BLOCK_SUPPRESSED) {
    tally_add(*state == BLOCK_REACHABLE ? &totals->reachable : &totals->suppressed,
              (Tally){1, block.size});
  } else {
    leak_report_add(search->report, *state == BLOCK_DIRECT, block.size,
                    stack_of(search, block.stack), heap->is_sampled);
  }
}

static void judge_blocks(Search *search) {
  g_autofree GraphNode *pending = g_new(GraphNode, search->heap->graph.node_count);
  g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, free_stack);
  search->pending = pending;
  search->stacks = stacks;
  leak_report_clear(search->report);
  for_each_cell(search, drop_if_free);
  for_each_cell(search, trace_if_reachable);
  for_each_cell(search, suppress_if_known);
  for_each_cell(search, trace_if_lost);
  for_each_cell(search, count_block);
}

int search_heap(SearchedHeap *heap, const Thread *waiting, Suppressions *suppressions,
                LeakReport *report) {
  pid_t pid = report->process.pid;
  Search search = {.heap = heap, .suppressions = suppressions, .report = report, .log.pid = pid};
  int error = tracee_hold(pid, waiting, read_process, &search);
  if (error == 0) {
    judge_blocks(&search);
  }
  heap_graph_free(&heap->graph);
  g_free(search.states);
  g_bytes_unref(search.log_copy);
  stack_log_close(&search.log);
  return error;
}
