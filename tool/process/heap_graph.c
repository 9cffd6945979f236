#include "process/heap_graph.h"

#include "support/memory.h"

#include <stdlib.h>

/* Reading across a gap of this size costs about as much as another system call. */
#define MAX_GAP (16 * KIB)

/* No address space is larger, and sums of smaller numbers cannot overflow. */
#define ADDRESS_LIMIT ((uintptr_t)1 << 57)

typedef struct GraphReader {
  HeapGraph *graph;
  const CellRow *row; /* the first that does not end below the word at hand */
  size_t started;     /* nodes before this have their first_edge */
  size_t edge_count, edge_capacity;
} GraphReader;

static uintptr_t row_end(const CellRow *row) {
  return row->start + row->count * row->cell_size;
}

static int compare_rows(const void *a, const void *b) {
  uintptr_t left = ((const CellRow *)a)->start, right = ((const CellRow *)b)->start;
  return (left > right) - (left < right);
}

static bool number_cells(HeapGraph *graph) {
  qsort(graph->rows, graph->row_count, sizeof(CellRow), compare_rows);
  for (CellRow *row = graph->rows; row < graph->rows + graph->row_count; row++) {
    if (row->count == 0 || row->count >= NO_GRAPH_NODE - graph->node_count ||
        row->start >= ADDRESS_LIMIT || row->cell_size == 0 ||
        row->cell_size >= ADDRESS_LIMIT / row->count ||
        (row != graph->rows && row->start < row_end(row - 1))) {
      return false;
    }
    row->first = graph->node_count;
    graph->node_count += row->count;
  }
  return true;
}

static bool is_within_rows(const HeapGraph *graph, uintptr_t address) {
  return address >= graph->rows[0].start && address < row_end(&graph->rows[graph->row_count - 1]);
}

static const CellRow *find_row(HeapGraph *graph, uintptr_t address) {
  const CellRow *row = graph->last_found;
  if (row == NULL || address < row->start || address >= row_end(row)) {
    row = graph->rows;
    for (size_t count = graph->row_count; count > 1; count -= count / 2) {
      row += row[count / 2].start <= address ? count / 2 : 0;
    }
  }
  return address < row_end(row) ? graph->last_found = row : NULL;
}

GraphNode heap_graph_find(HeapGraph *graph, uintptr_t address) {
  const CellRow *row =
      graph->row_count != 0 && is_within_rows(graph, address) ? find_row(graph, address) : NULL;
  if (row == NULL) {
    return NO_GRAPH_NODE;
  }
  size_t index = (address - row->start) / row->cell_size;
  bool keeps = graph->is_kept_by == NULL || graph->is_kept_by(graph->tracee, row, index, address);
  return keeps ? row->first + (GraphNode)index : NO_GRAPH_NODE;
}

const CellRow *heap_graph_row(const HeapGraph *graph, GraphNode node) {
  const CellRow *row = graph->rows;
  for (size_t count = graph->row_count; count > 1; count -= count / 2) {
    row += row[count / 2].first <= node ? count / 2 : 0;
  }
  return row;
}

static void start_nodes_through(GraphReader *reader, size_t node) {
  while (reader->started <= node) {
    reader->graph->first_edge[reader->started++] = reader->edge_count;
  }
}

static void add_edge(GraphReader *reader, GraphNode from, GraphNode to) {
  HeapGraph *graph = reader->graph;
  start_nodes_through(reader, from);
  if (reader->edge_count == reader->edge_capacity) {
    reader->edge_capacity = 2 * reader->edge_capacity + 1024;
    graph->edges = must_resize(graph->edges, reader->edge_capacity, sizeof to);
  }
  graph->edges[reader->edge_count++] = to;
}

static void read_pointer(GraphReader *reader, uintptr_t place, uintptr_t value) {
  HeapGraph *graph = reader->graph;
  while (row_end(reader->row) <= place) {
    reader->row++;
  }
  const CellRow *row = reader->row;
  if (place < row->start || !row->has_pointers) {
    return;
  }
  size_t index = (place - row->start) / row->cell_size;
  if (graph->contains == NULL || graph->contains(row, index, place)) {
    GraphNode target = heap_graph_find(graph, value);
    if (target != NO_GRAPH_NODE) {
      add_edge(reader, row->first + (GraphNode)index, target);
    }
  }
}

static void read_words(void *context, uintptr_t address, const uintptr_t *words, size_t count) {
  GraphReader *reader = context;
  for (size_t i = 0; i < count; i++) {
    if (is_within_rows(reader->graph, words[i])) {
      read_pointer(reader, address + i * sizeof *words, words[i]);
    }
  }
}

bool heap_graph_read(HeapGraph *graph, const Tracee *tracee) {
  graph->tracee = tracee;
  if (graph->row_count != 0 && !number_cells(graph)) {
    return false;
  }
  graph->first_edge = must_allocate((size_t)graph->node_count + 1, sizeof *graph->first_edge);
  GraphReader reader = {.graph = graph, .row = graph->rows};
  AddressRange span = {0, 0};
  for (size_t i = 0; i < graph->row_count; i++) {
    const CellRow *row = &graph->rows[i];
    if (row->has_pointers && row->start - span.end > MAX_GAP) {
      tracee_visit(tracee, span.start, span.end, read_words, &reader);
      span.start = row->start;
    }
    span.end = row->has_pointers ? row_end(row) : span.end;
  }
  tracee_visit(tracee, span.start, span.end, read_words, &reader);
  start_nodes_through(&reader, graph->node_count);
  return true;
}

void heap_graph_free(HeapGraph *graph) {
  free(graph->rows);
  free(graph->first_edge);
  free(graph->edges);
}
