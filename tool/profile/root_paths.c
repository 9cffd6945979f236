/* A breadth-first search among the marked objects. It takes every word for a pointer, as the
 * collector does in most objects; it knows nothing of mark procedures or of hidden pointers. */
#include "profile/root_paths.h"

#include "symbols/symbols.h"

typedef struct Tracing {
  RootPaths *root_paths;
  const Tracee *tracee;
  GraphNode *queue; /* room for every node */
  size_t head, tail;
  RootWord root; /* of the words being read */
} Tracing;

static void reach_from_root(Tracing *tracing, GraphNode node, RootWord root) {
  RootPaths *root_paths = tracing->root_paths;
  if (node != NO_GRAPH_NODE && root_paths->nodes[node].depth == 0) {
    root_paths->nodes[node] = (PathLink){NO_GRAPH_NODE, 1, root_paths->roots->len};
    g_array_append_val(root_paths->roots, root);
    tracing->queue[tracing->tail++] = node;
  }
}

static void read_root_words(void *context, uintptr_t address, const uintptr_t *words,
                            size_t count) {
  Tracing *tracing = context;
  RootWord root = tracing->root;
  for (size_t i = 0; i < count; i++) {
    if (root.kind == ROOT_VARIABLE) {
      root.place = address + i * sizeof *words - root.object->start;
    }
    reach_from_root(tracing, heap_graph_find(&tracing->root_paths->graph, words[i]), root);
  }
}

static void read_root(Tracing *tracing, RootWord root, uintptr_t start, uintptr_t end) {
  tracing->root = root;
  tracee_visit(tracing->tracee, start, end, read_root_words, tracing);
}

static void spread(Tracing *tracing) {
  const HeapGraph *graph = &tracing->root_paths->graph;
  PathLink *nodes = tracing->root_paths->nodes;
  while (tracing->head != tracing->tail) {
    GraphNode node = tracing->queue[tracing->head++];
    for (size_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
      GraphNode target = graph->edges[edge];
      if (nodes[target].depth == 0) {
        nodes[target] = (PathLink){node, nodes[node].depth + 1, nodes[node].root};
        tracing->queue[tracing->tail++] = target;
      }
    }
  }
}

static bool is_file_of(const GArray *maps, const VmArea *mapping, uintptr_t address) {
  const VmArea *other = maps_find(maps, address);
  return other != NULL && other->inode == mapping->inode;
}

/* A loaded object has a mapping at offset zero, and a later one that is executable. */
static void read_variables(Tracing *tracing, const HeapCensus *census) {
  const GArray *maps = tracing->tracee->maps;
  const VmArea *first = NULL;
  FOR_EACH_ITEM(const VmArea, mapping, maps) {
    first = mapping->path != NULL && mapping->offset == 0 ? mapping : first;
    if (first != NULL && mapping->executable && mapping->inode == first->inode) {
      if (!is_file_of(maps, first, census->collector) &&
          !is_file_of(maps, first, census->inspector)) {
        DataSegment data =
            binary_data_segment(binary_of_mapping(tracing->tracee->target.pid, first));
        read_root(tracing, (RootWord){ROOT_VARIABLE, first, 0}, first->start + data.start,
                  first->start + data.end);
      }
      first = NULL;
    }
  }
}

/* libgc's marker threads keep what they have marked on their stacks. */
static bool is_marker(pid_t thread) {
  g_autofree char *name = thread_name(thread);
  return g_str_has_prefix(name, "GC-marker");
}

/* The collector stopped the other threads with a signal, so their registers are on their stacks. */
static void read_threads(Tracing *tracing) {
  const Tracee *tracee = tracing->tracee;
  FOR_EACH_ITEM(const Thread, thread, tracee->threads) {
    const VmArea *stack = maps_find(tracee->maps, thread->stack + sizeof(uintptr_t));
    if (stack != NULL && !is_marker(thread->id)) {
      read_root(tracing, (RootWord){ROOT_THREAD, NULL, (uintptr_t)thread->id}, thread->stack,
                stack->end);
    }
  }
}

static void read_uncollectable(Tracing *tracing) {
  const HeapGraph *graph = &tracing->root_paths->graph;
  for (const CellRow *row = graph->rows; row < graph->rows + graph->row_count; row++) {
    for (uint32_t i = 0; ((const CensusRun *)row->detail)->is_uncollectable && i < row->count;
         i++) {
      reach_from_root(tracing, row->first + i, (RootWord){.kind = ROOT_UNCOLLECTABLE});
    }
  }
}

bool root_paths_trace(RootPaths *root_paths, const Tracee *tracee, const HeapCensus *census) {
  HeapGraph *graph = &root_paths->graph;
  root_paths->roots = g_array_new(false, false, sizeof(RootWord));
  graph->rows = g_new(CellRow, census->run_count);
  for (size_t i = 0; i < census->run_count; i++) {
    const CensusRun *run = &census_runs(census)[i];
    graph->rows[graph->row_count++] = (CellRow){.start = run->start,
                                                .cell_size = run->object_size,
                                                .count = run->count,
                                                .has_pointers = run->has_pointers,
                                                .detail = run};
  }
  if (!heap_graph_read(graph, tracee)) {
    return false;
  }
  heap_graph_link(graph);
  root_paths->nodes = g_new0(PathLink, graph->node_count);
  Tracing tracing = {
      .root_paths = root_paths, .tracee = tracee, .queue = g_new(GraphNode, graph->node_count)};
  read_variables(&tracing, census);
  spread(&tracing);
  for (size_t i = 0; i < census->root_count; i++) {
    CensusRoot range = census_roots(census)[i];
    read_root(&tracing, (RootWord){ROOT_ADDED, NULL, range.start}, range.start, range.end);
  }
  spread(&tracing);
  read_uncollectable(&tracing);
  spread(&tracing);
  read_threads(&tracing);
  spread(&tracing);
  g_free(tracing.queue);
  return true;
}

void root_paths_free(RootPaths *root_paths) {
  heap_graph_free(&root_paths->graph);
  g_free(root_paths->nodes);
  g_clear_pointer(&root_paths->roots, g_array_unref);
}
