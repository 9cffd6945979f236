#include "process/heap_graph.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reading across a gap of this size costs about as much as another system call. */
#define MAX_GAP (16 * KIB)

/* The kernel gives out higher addresses only to a program that asks for them. */
#define ADDRESS_LIMIT ((uintptr_t)1 << 48)

/* Where to start looking for an address's row. They are cached by granule, which few rows share. */
enum { GRANULE_BITS = 16 };
typedef struct RowHint {
  uint32_t granule, row;
} RowHint;

typedef struct GraphReader {
  HeapGraph *graph;
  const CellRow *row; /* the first that does not end below the word at hand */
  AddressRange cell;  /* the last from which an edge started; it is node `started` - 1 */
  size_t started;     /* nodes before this have their first_edge */
  size_t edge_count, edge_capacity;
  bool is_too_large;
} GraphReader;

static uintptr_t row_end(const CellRow *row) {
  return row->start + row->count * row->cell_size;
}

DEFINE_ORDER(by_start, ASCENDING, CellRow, item->start)

static bool number_cells(HeapGraph *graph) {
  qsort(graph->rows, graph->row_count, sizeof(CellRow), by_start);
  size_t granules = 1;
  for (CellRow *row = graph->rows; row < graph->rows + graph->row_count; row++) {
    if (row->count == 0 || row->count >= NO_GRAPH_NODE - graph->node_count ||
        row->start >= ADDRESS_LIMIT || row->cell_size == 0 ||
        row->cell_size > (ADDRESS_LIMIT - row->start) / row->count ||
        (row != graph->rows && row->start < row_end(row - 1))) {
      return false;
    }
    row->first = graph->node_count;
    graph->node_count += row->count;
    granules += 1 + MIN((row_end(row) - row->start) >> GRANULE_BITS, row->count);
  }
  graph->bounds = (AddressRange){graph->rows->start, row_end(graph->rows + graph->row_count - 1)};
  graph->hint_mask = ((size_t)2 << highest_bit(granules)) - 1;
  graph->hints = g_new0(RowHint, graph->hint_mask + 1);
  return true;
}

static NOINLINE uint32_t first_row_above(const HeapGraph *graph, uintptr_t address) {
  const CellRow *row = graph->rows;
  for (size_t count = graph->row_count; count > 1; count -= count / 2) {
    row += row_end(&row[count / 2 - 1]) <= address ? count / 2 : 0;
  }
  return (uint32_t)(row - graph->rows);
}

ALWAYS_INLINE bool is_within_rows(AddressRange bounds, uintptr_t address) {
  return address - bounds.start < bounds.end - bounds.start;
}

ALWAYS_INLINE GraphNode find_node(HeapGraph *graph, uintptr_t address) {
  uint32_t granule = (uint32_t)(address >> GRANULE_BITS);
  RowHint *hint = &graph->hints[granule & graph->hint_mask];
  if (unlikely(hint->granule != granule)) {
    *hint = (RowHint){granule, first_row_above(graph, (uintptr_t)granule << GRANULE_BITS)};
  }
  const CellRow *row = &graph->rows[hint->row];
  while (row_end(row) <= address) {
    row++;
  }
  if (address < row->start) {
    return NO_GRAPH_NODE;
  }
  size_t index = (address - row->start) / row->cell_size;
  bool keeps = graph->is_kept_by == NULL || graph->is_kept_by(graph->tracee, row, index, address);
  return keeps ? row->first + (GraphNode)index : NO_GRAPH_NODE;
}

GraphNode heap_graph_find(HeapGraph *graph, uintptr_t address) {
  return is_within_rows(graph->bounds, address) ? find_node(graph, address) : NO_GRAPH_NODE;
}

const CellRow *heap_graph_row(const HeapGraph *graph, GraphNode node) {
  const CellRow *row = graph->rows;
  for (size_t count = graph->row_count; count > 1; count -= count / 2) {
    row += row[count / 2].first <= node ? count / 2 : 0;
  }
  return row;
}

/* Gets a pointer to within the rows, and the address of the word in which it ends. */
typedef void PointerVisitor(void *context, uintptr_t place, uintptr_t pointer);

#define EACH_BYTE(byte) ((byte) * (UINTPTR_MAX / 0xff))

ALWAYS_INLINE uintptr_t zero_bytes(uintptr_t word) {
  return ~(((word & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | word) & EACH_BYTE(0x80);
}

/* A packed pointer is known by its highest byte, the sixth, which is that of the heap's first or
 * last address. It must itself be a multiple of eight, so that other data seldom pass for one. */
ALWAYS_INLINE void scan(HeapGraph *graph, uintptr_t address, const uintptr_t *words, size_t count,
                        PointerVisitor *visit, void *context) {
  const AddressRange bounds = graph->bounds;
  const uintptr_t low = EACH_BYTE(bounds.start >> 40), high = EACH_BYTE(bounds.end >> 40);
  const bool finds_packed = graph->finds_packed_pointers;
  uintptr_t before = graph->last_end == address ? graph->last_word : 0;
  for (size_t i = 0; i < count; before = words[i++], address += sizeof *words) {
    uintptr_t word = words[i];
    if (is_within_rows(bounds, word)) {
      visit(context, address, word);
    } else if (word != 0 && finds_packed) {
      for (uintptr_t ends = zero_bytes(word ^ low) | zero_bytes(word ^ high); ends != 0;
           ends &= ends - 1) {
        unsigned __int128 both = (unsigned __int128)word << 64 | before;
        uintptr_t packed = (uintptr_t)(both >> (lowest_bit(ends) + 17)) % ADDRESS_LIMIT;
        if (packed % sizeof word == 0 && is_within_rows(bounds, packed)) {
          visit(context, address, packed);
        }
      }
    }
  }
  graph->last_word = before;
  graph->last_end = address;
}

typedef struct Marking {
  HeapGraph *graph;
  uint8_t *marks, mark;
} Marking;

static void mark_node(void *context, uintptr_t place, uintptr_t pointer) {
  (void)place;
  const Marking *marking = context;
  GraphNode node = find_node(marking->graph, pointer);
  if (node != NO_GRAPH_NODE) {
    marking->marks[node] = marking->mark;
  }
}

void heap_graph_mark(HeapGraph *graph, uintptr_t address, const uintptr_t *words, size_t count,
                     uint8_t *marks, uint8_t mark) {
  Marking marking = {graph, marks, mark};
  scan(graph, address, words, count, mark_node, &marking);
}

/* The process waits while these arrays are filled, and huge pages fault in eight times as fast. */
static uint32_t *resize_array(uint32_t *array, size_t count) {
  array = g_renew(uint32_t, array, count);
  size_t slack = (uintptr_t)array % (size_t)getpagesize();
  if (count * sizeof *array > 4 * MIB) {
    madvise((char *)array - slack, count * sizeof *array + slack, MADV_HUGEPAGE);
  }
  return array;
}

ALWAYS_INLINE void start_nodes_through(GraphReader *reader, size_t node) {
  while (reader->started <= node) {
    reader->graph->first_edge[reader->started++] = (uint32_t)reader->edge_count;
  }
}

/* False if no cell with pointers is there. */
ALWAYS_INLINE bool enter_cell(GraphReader *reader, uintptr_t place) {
  while (row_end(reader->row) <= place) {
    reader->row++;
  }
  const CellRow *row = reader->row;
  if (place < row->start || !row->has_pointers) {
    return false;
  }
  size_t index = (place - row->start) / row->cell_size;
  reader->cell.start = row->start + index * row->cell_size;
  reader->cell.end = reader->cell.start + row->cell_size;
  start_nodes_through(reader, row->first + index);
  return true;
}

static NOINLINE void make_room_for_edges(GraphReader *reader) {
  reader->edge_capacity = MIN(2 * reader->edge_capacity + 1024, UINT32_MAX);
  reader->graph->edges = resize_array(reader->graph->edges, reader->edge_capacity);
  if (reader->edge_count == reader->edge_capacity) {
    reader->is_too_large = true;
    reader->edge_count = 0;
  }
}

ALWAYS_INLINE void add_edge(void *context, uintptr_t place, uintptr_t pointer) {
  GraphReader *reader = context;
  HeapGraph *graph = reader->graph;
  if ((place >= reader->cell.end && !enter_cell(reader, place)) ||
      (graph->contains != NULL &&
       !graph->contains(reader->row, reader->started - 1 - reader->row->first, place))) {
    return;
  }
  GraphNode target = find_node(graph, pointer);
  if (target != NO_GRAPH_NODE) {
    if (unlikely(reader->edge_count == reader->edge_capacity)) {
      make_room_for_edges(reader);
    }
    graph->edges[reader->edge_count++] = target;
  }
}

static void read_words(void *context, uintptr_t address, const uintptr_t *words, size_t count) {
  scan(((GraphReader *)context)->graph, address, words, count, add_edge, context);
}

bool heap_graph_read(HeapGraph *graph, const Tracee *tracee) {
  graph->tracee = tracee;
  if (graph->row_count != 0 && !number_cells(graph)) {
    return false;
  }
  graph->first_edge = resize_array(NULL, (size_t)graph->node_count + 1);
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
  return !reader.is_too_large;
}

void heap_graph_free(HeapGraph *graph) {
  g_free(graph->rows);
  g_free(graph->hints);
  g_free(graph->first_edge);
  g_free(graph->edges);
}
