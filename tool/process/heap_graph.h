/* Which of a stopped process's blocks point to which. The heap is read once, in order of address,
 * and only its pointers are kept, so time and memory are in proportion to it whatever its shape. */
#pragma once

#include "process/tracee.h"

/* A cell's number, in order of address. */
typedef uint32_t GraphNode;
#define NO_GRAPH_NODE UINT32_MAX

/* Cells of one size, side by side. */
typedef struct CellRow {
  uintptr_t start;
  size_t cell_size;
  uint32_t count;
  GraphNode first; /* set by heap_graph_read */
  bool has_pointers;
  const void *detail; /* the caller's */
} CellRow;

/* Starts as zero, but for the members that the caller sets. */
typedef struct HeapGraph {
  CellRow *rows; /* the caller appends them, in any order */
  size_t row_count;
  /* The caller may set these two, to say whether a word at `address` is part of the cell's block,
   * and whether a pointer to `address` keeps it. */
  bool (*contains)(const CellRow *row, size_t index, uintptr_t address);
  bool (*is_kept_by)(const Tracee *tracee, const CellRow *row, size_t index, uintptr_t address);

  const Tracee *tracee;
  const CellRow *last_found;
  GraphNode node_count;
  size_t *first_edge; /* for each node, and one more */
  GraphNode *edges;
} HeapGraph;

/* False if the rows make no sense, or hold more than four thousand million cells. */
bool heap_graph_read(HeapGraph *graph, const Tracee *tracee);

/* The node that a pointer keeps, or NO_GRAPH_NODE. The process must still be stopped. */
GraphNode heap_graph_find(HeapGraph *graph, uintptr_t address);

const CellRow *heap_graph_row(const HeapGraph *graph, GraphNode node);

void heap_graph_free(HeapGraph *graph);
