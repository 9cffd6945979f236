/* Which of a stopped process's blocks point to which. The heap is read once, in order of address,
 * and only its pointers are kept, so time and memory are in proportion to it whatever its shape. */
#pragma once

#include "process/tracee.h"

/* A cell's number, in order of address. */
typedef uint32_t GraphNode;
#define NO_GRAPH_NODE UINT32_MAX

enum { MARK_KEPT = 1, MARK_FREE = UINT8_MAX };

/* Cells of one size, side by side. */
typedef struct CellRow {
  uintptr_t start;
  size_t cell_size;
  uint32_t count;
  GraphNode first; /* set by heap_graph_read */
  bool has_pointers, has_keys;
  const void *detail; /* the caller's */
} CellRow;

/* Starts as zero, but for the members that the caller sets. */
typedef struct HeapGraph {
  CellRow *rows; /* in any order; the graph frees them */
  size_t row_count;
  /* The caller may set these two, to say whether a word at `address` is part of the cell's block,
   * and whether a pointer to `address` keeps it. */
  bool (*contains)(const CellRow *row, size_t index, uintptr_t address);
  bool (*is_kept_by)(const Tracee *tracee, const CellRow *row, size_t index, uintptr_t address);
  /* And this, to count pointers that are not aligned, or have a tag in their top 16 bits. */
  bool finds_packed_pointers;
  /* And this, if a free cell may look live but for its key: a second word that is the sum of this
   * and its address. In a row without `has_keys` a key may be stale, so such a cell is MARK_KEPT.
   */
  uintptr_t free_key;

  const Tracee *tracee;
  AddressRange bounds;
  struct RowHint *hints;
  size_t hint_mask;
  uintptr_t last_word, last_end; /* of the piece of memory that was scanned last */
  uint64_t *notes;
  size_t note_count, note_capacity;
  GraphNode node_count;
  uint32_t *first_edge; /* for each node, and one more */
  GraphNode *edges;
  uint8_t *marks; /* for each node: one of the marks above, or zero, or whatever the caller has made
                     it */
} HeapGraph;

/* May come first, while the process still runs: fetches the memory that a heap in these ranges is
 * likely to need, which in a virtual machine can take longer than reading it. */
void heap_graph_prepare(HeapGraph *graph, const Target *target, const GArray *ranges);

/* False if the rows make no sense, or hold more than four thousand million cells or pointers. */
bool heap_graph_read(HeapGraph *graph, const Tracee *tracee);

/* Then makes the edges. The process must still be stopped only if `is_kept_by` is set. */
void heap_graph_link(HeapGraph *graph);

/* The node that a pointer keeps, or NO_GRAPH_NODE. The process must still be stopped. */
GraphNode heap_graph_find(HeapGraph *graph, uintptr_t address);

/* Gives MARK_KEPT to each node that these words, read from `address`, keep. Its context is the
 * graph. */
WordVisitor heap_graph_mark;

const CellRow *heap_graph_row(const HeapGraph *graph, GraphNode node);

void heap_graph_free(HeapGraph *graph);
