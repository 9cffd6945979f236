#include "process/heap_graph.h"

#include "process/pagemap.h"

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

/* While the process waits, its pointers are only noted, each in a word. Above the address is the
 * pointer's place, in words from the start of its piece of memory; or else one of these. */
enum { NOTE_PIECE = 0xffff, NOTE_FREE_CELL = 0xfffe };
_Static_assert(TRACEE_PIECE_SIZE / sizeof(uintptr_t) < NOTE_FREE_CELL, "a place fits");

typedef struct NoteTaker {
  uint64_t *next;
  uintptr_t piece;
} NoteTaker;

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
        (row != graph->rows && row->start < row_end(row - 1)) ||
        maps_find(graph->tracee->maps, row_end(row) - 1) == NULL) {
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

static void mark_node(void *graph, uintptr_t place, uintptr_t pointer) {
  (void)place;
  GraphNode node = find_node(graph, pointer);
  if (node != NO_GRAPH_NODE) {
    ((HeapGraph *)graph)->marks[node] = MARK_KEPT;
  }
}

void heap_graph_mark(void *graph, uintptr_t address, const uintptr_t *words, size_t count) {
  scan(graph, address, words, count, mark_node, graph);
}

ALWAYS_INLINE void note_pointer(void *context, uintptr_t place, uintptr_t pointer) {
  NoteTaker *taker = context;
  *taker->next++ = pointer + (place - taker->piece) / sizeof place * ADDRESS_LIMIT;
}

/* Huge pages fault in eight times as fast as others. */
static void resize_notes(HeapGraph *graph, size_t capacity) {
  graph->notes = g_renew(uint64_t, graph->notes, graph->note_capacity = capacity);
  size_t slack = (uintptr_t)graph->notes % (size_t)getpagesize(),
         size = capacity * sizeof(uint64_t);
  madvise((char *)graph->notes - slack, size > 8 * MIB ? size + slack : 0, MADV_HUGEPAGE);
}

typedef struct PointerGuess {
  const Target *target;
  size_t count;
} PointerGuess;

/* Looks at a little of each MiB, and takes a word that leads to the same TiB for a pointer. */
static void guess_pointers(void *context, uintptr_t start, uintptr_t end) {
  PointerGuess *guess = context;
  uintptr_t words[128];
  for (uintptr_t at = align_up(start, MIB);
       at + sizeof words <= end && target_read(guess->target, at, words, sizeof words); at += MIB) {
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
      guess->count += words[i] >> 40 == at >> 40 ? MIB / sizeof words : 0;
    }
  }
}

void heap_graph_prepare(HeapGraph *graph, const Target *target, const GArray *ranges) {
  PointerGuess guess = {target, 1};
  g_autofree char *status = proc_read(proc_live_thread(target->pid), "status");
  size_t left = proc_number(status, "\nVmSize:", 10) * KIB; /* the ranges may be nonsense */
  FOR_EACH_ITEM(const AddressRange, range, ranges) {
    if (range->end - range->start <= left) {
      left -= range->end - range->start;
      pagemap_visit_touched(target, *range, guess_pointers, &guess);
    }
  }
  resize_notes(graph, guess.count + guess.count / 8);
  memset(graph->notes, 1, guess.count * sizeof *graph->notes);
}

/* A word may end eight packed pointers. */
static void take_notes(void *context, uintptr_t address, const uintptr_t *words, size_t count) {
  HeapGraph *graph = context;
  if (graph->note_count + 10 * count + 1 > graph->note_capacity) {
    resize_notes(graph, 2 * graph->note_count + 10 * count + 1);
  }
  NoteTaker taker = {graph->notes + graph->note_count, address};
  *taker.next++ = address + NOTE_PIECE * ADDRESS_LIMIT;
  scan(graph, address, words, count, note_pointer, &taker);
  for (uintptr_t i = 1, key = graph->free_key; key != 0 && i < count;
       i += 2, address += 2 * sizeof *words) {
    if (unlikely(words[i] == key + address)) {
      *taker.next++ = address + NOTE_FREE_CELL * ADDRESS_LIMIT;
    }
  }
  graph->note_count = (size_t)(taker.next - graph->notes);
}

bool heap_graph_read(HeapGraph *graph, const Tracee *tracee) {
  graph->tracee = tracee;
  if (graph->row_count != 0 && !number_cells(graph)) {
    return false;
  }
  graph->marks = g_malloc0(graph->node_count);
  AddressRange span = {0, 0};
  for (size_t i = 0; i < graph->row_count; i++) {
    const CellRow *row = &graph->rows[i];
    if (row->has_pointers && row->start - span.end > MAX_GAP) {
      tracee_visit(tracee, span.start, span.end, take_notes, graph);
      span.start = row->start;
    }
    span.end = row->has_pointers ? row_end(row) : span.end;
  }
  tracee_visit(tracee, span.start, span.end, take_notes, graph);
  return graph->note_count < UINT32_MAX;
}

/* A key that lies further inside a cell is left from an earlier use of the memory. */
static void mark_free(HeapGraph *graph, uintptr_t address) {
  GraphNode node = heap_graph_find(graph, address);
  if (node != NO_GRAPH_NODE && node != heap_graph_find(graph, address - 1)) {
    graph->marks[node] = heap_graph_row(graph, node)->has_keys ? MARK_FREE : MARK_KEPT;
  }
}

/* The edges take the place of the notes, which are twice their size. */
void heap_graph_link(HeapGraph *graph) {
  graph->first_edge = g_new(uint32_t, (size_t)graph->node_count + 1);
  const CellRow *row = graph->rows;
  uint32_t edge_count = 0;
  size_t started = 0; /* nodes before this have their first_edge */
  for (uintptr_t i = 0, piece = 0; i < graph->note_count; i++) {
    uintptr_t pointer = graph->notes[i] % ADDRESS_LIMIT, tag = graph->notes[i] / ADDRESS_LIMIT;
    if (tag >= NOTE_FREE_CELL) {
      tag == NOTE_PIECE ? (void)(piece = pointer) : mark_free(graph, pointer);
      continue;
    }
    uintptr_t place = piece + tag * sizeof place;
    while (row_end(row) <= place) {
      row++;
    }
    size_t index = (place - row->start) / row->cell_size;
    bool counts = place >= row->start && row->has_pointers &&
                  (graph->contains == NULL || graph->contains(row, index, place));
    GraphNode target = counts ? find_node(graph, pointer) : NO_GRAPH_NODE;
    if (target != NO_GRAPH_NODE) {
      while (started <= row->first + index) {
        graph->first_edge[started++] = edge_count;
      }
      memcpy((GraphNode *)graph->notes + edge_count++, &target, sizeof target);
    }
  }
  while (started <= graph->node_count) {
    graph->first_edge[started++] = edge_count;
  }
  graph->edges = g_renew(GraphNode, (void *)g_steal_pointer(&graph->notes), edge_count);
}

void heap_graph_free(HeapGraph *graph) {
  g_free(graph->rows);
  g_free(graph->hints);
  g_free(graph->first_edge);
  g_free(graph->notes);
  g_free(graph->edges);
  g_free(graph->marks);
}
