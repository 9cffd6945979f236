/* A conservative trace of the process's heap. Any word that points into a block keeps it.
 * The blocks left over are then traced from one another, to tell the directly lost from those that
 * hang from them. Tracing needs only the graph, so the process is let go before it. */
#include "leaks/search.h"

#include "leaks/roots.h"

#include <errno.h>

/* A node's mark. */
typedef enum Reachability {
  BLOCK_UNSEEN,
  BLOCK_REACHABLE = MARK_KEPT,
  BLOCK_SUPPRESSED,
  BLOCK_DIRECT,
  BLOCK_INDIRECT,
  BLOCK_ABSENT = MARK_FREE
} Reachability;

typedef struct Search {
  SearchedHeap *heap;
  Suppressions *suppressions;
  LeakReport *report;
  GBytes *log_copy; /* or NULL */
  StackLogReader log;
  GraphNode *pending; /* room for every node */
  GHashTable *stacks; /* from a StackId to its Stack */
} Search;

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
    roots_visit(tracee, excluded, heap_graph_mark, graph);
    search->log_copy = stack_log_copy(&tracee->target, search->heap->log);
    search->log.log =
        search->log_copy ? g_bytes_get_data(search->log_copy, &search->log.capacity) : NULL;
  }
  if (error == 0 && graph->is_kept_by != NULL) {
    heap_graph_link(graph);
  }
  /* In a process that was killed meanwhile no roots can be read, so everything would seem lost. */
  return thread_has_ended(tracee->first) ? ESRCH : error;
}

static void find_busy(void *context, GHashTable *busy) {
  SearchedHeap *heap = ((Search *)context)->heap;
  heap->find_busy(heap, busy);
}

/* Gives the node its `own` state, and `state` to all that it leads to. */
static void spread(Search *search, GraphNode origin, Reachability own, Reachability state) {
  const HeapGraph *graph = &search->heap->graph;
  graph->marks[origin] = (uint8_t)own;
  search->pending[0] = origin;
  for (size_t count = 1; count != 0;) {
    GraphNode node = search->pending[--count];
    for (size_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
      GraphNode target = graph->edges[edge];
      if (graph->marks[target] == BLOCK_UNSEEN) {
        graph->marks[target] = (uint8_t)state;
        search->pending[count++] = target;
      } else if (graph->marks[target] == BLOCK_DIRECT && target != origin) {
        graph->marks[target] = BLOCK_INDIRECT; /* it only seemed to be directly lost */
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
    if (search->heap->sampled_depth != 0) {
      stack_cut_allocator(stack, search->heap->sampled_depth);
    }
    g_hash_table_insert(search->stacks, GUINT_TO_POINTER(id), stack);
  }
  return stack;
}

static bool is_known(Search *search, const CellRow *row, uint32_t index) {
  if (suppressions_are_empty(search->suppressions)) {
    return false;
  }
  LiveBlock block = search->heap->block_in(search->heap, row, index);
  return suppressions_match(search->suppressions, block.routine, stack_of(search, block.stack));
}

static void count_block(Search *search, LiveBlock block, Reachability state) {
  LeakTotals *totals = &search->report->totals;
  if (state == BLOCK_REACHABLE || state == BLOCK_SUPPRESSED) {
    tally_add(state == BLOCK_REACHABLE ? &totals->reachable : &totals->suppressed,
              (Tally){1, block.size});
  } else {
    leak_report_add(search->report, state == BLOCK_DIRECT, block.size,
                    stack_of(search, block.stack), search->heap->sampled_depth != 0);
  }
}

typedef enum SearchPass {
  PASS_DROP_FREE,
  PASS_REACHABLE,
  PASS_SUPPRESSED,
  PASS_LOST,
  PASS_COUNT
} SearchPass;

static void judge_cell(Search *search, SearchPass pass, const CellRow *row, uint32_t index) {
  const SearchedHeap *heap = search->heap;
  GraphNode node = row->first + index;
  uint8_t *state = &heap->graph.marks[node];
  bool matters = pass == PASS_DROP_FREE || *state == BLOCK_UNSEEN || pass == PASS_COUNT;
  CellUse use = matters && *state != BLOCK_ABSENT ? heap->use_of(heap, row, index) : USE_NONE;
  if (pass == PASS_DROP_FREE && use == USE_NONE) {
    *state = BLOCK_ABSENT;
  } else if (pass == PASS_REACHABLE && *state == BLOCK_REACHABLE) {
    spread(search, node, BLOCK_REACHABLE, BLOCK_REACHABLE);
  } else if (pass == PASS_SUPPRESSED &&
             (use == USE_IGNORED || (use == USE_OWN && is_known(search, row, index)))) {
    spread(search, node, BLOCK_SUPPRESSED, BLOCK_SUPPRESSED);
  } else if (pass == PASS_LOST && use == USE_OWN) {
    spread(search, node, BLOCK_DIRECT, BLOCK_INDIRECT);
  } else if (pass == PASS_COUNT && use >= USE_OWN) {
    count_block(search, heap->block_in(heap, row, index), *state);
  }
}

static void judge_blocks(Search *search) {
  const HeapGraph *graph = &search->heap->graph;
  g_autofree GraphNode *pending = g_new(GraphNode, graph->node_count);
  g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, free_stack);
  search->pending = pending;
  search->stacks = stacks;
  for (SearchPass pass = 0; pass <= PASS_COUNT; pass++) {
    for (const CellRow *row = graph->rows; row < graph->rows + graph->row_count; row++) {
      for (uint32_t index = 0; index < row->count; index++) {
        judge_cell(search, pass, row, index);
      }
    }
  }
}

int search_heap(SearchedHeap *heap, const Thread *waiting, Suppressions *suppressions,
                LeakReport *report) {
  pid_t pid = report->process.pid;
  Search search = {.heap = heap, .suppressions = suppressions, .report = report, .log.pid = pid};
  int error =
      tracee_hold(pid, waiting, heap->find_busy != NULL ? find_busy : NULL, read_process, &search);
  if (error == 0) {
    if (heap->graph.is_kept_by == NULL) {
      heap_graph_link(&heap->graph);
    }
    if (heap->sampled_depth == 0) {
      leak_report_clear(report);
    }
    judge_blocks(&search);
  }
  heap_graph_free(&heap->graph);
  g_bytes_unref(search.log_copy);
  stack_log_close(&search.log);
  return error;
}
