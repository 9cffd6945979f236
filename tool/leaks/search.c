/* A conservative trace of the process's heap. Any aligned word that points into a block keeps it.
 * The blocks left over are then traced from one another, to tell the directly lost from those that
 * hang from them. That part needs only the graph, so the process is let go before it. */
#include "leaks/search.h"

#include "leaks/roots.h"
#include "leaks/suppressions.h"
#include "preload/heap.h"
#include "process/heap_graph.h"
#include "support/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef enum Reachability {
  BLOCK_UNSEEN,
  BLOCK_REACHABLE,
  BLOCK_SUPPRESSED,
  BLOCK_DIRECT,
  BLOCK_INDIRECT
} Reachability;

/* What is known about the blocks of one stack. */
typedef struct StackNotes {
  uint16_t tried, suppressed; /* a bit for each Routine */
  uint32_t losses[2];         /* one more than the index of its indirect and direct LeakGroup */
} StackNotes;

typedef struct Search {
  const LeakRequest *request;
  const Words *suppressions;
  Findings *findings;
  HeapGraph graph; /* a row's detail is a copy of its Slab */
  AddressRange *regions;
  size_t region_count;
  uint8_t *states;    /* a Reachability for each node */
  GraphNode *pending; /* room for every node */
  size_t pending_count;
  StackNotes *notes; /* by StackId */
} Search;

static const BlockRecord *record_of(const CellRow *row, size_t index) {
  return &((const Slab *)row->detail)->records[index];
}

/* Empty and at zero if the cell holds no block. A record that makes no sense has been overwritten.
 */
static AddressRange block_in(const CellRow *row, size_t index) {
  const BlockRecord *record = record_of(row, index);
  if (record->state != CELL_LIVE || record->alignment >= 64 || record->size >= row->cell_size ||
      record->routine >= ROUTINE_COUNT) {
    return (AddressRange){0, 0};
  }
  uintptr_t cell = row->start + index * row->cell_size;
  uintptr_t start = align_up(cell, (size_t)1 << record->alignment);
  bool fits = start - cell <= row->cell_size - record->size;
  return fits ? (AddressRange){start, start + record->size} : (AddressRange){0, 0};
}

static bool block_contains(const CellRow *row, size_t index, uintptr_t address) {
  AddressRange block = block_in(row, index);
  return address >= block.start && address + sizeof address <= block.end;
}

/* C++ keeps an array's length before it, so the pointer to an empty array is its block's end. */
static bool is_empty_array(const Tracee *tracee, const BlockRecord *record, uintptr_t end) {
  size_t length;
  return (record->size == sizeof length || record->size == (size_t)1 << record->alignment) &&
         remote_read(tracee->id, end - sizeof length, &length, sizeof length) && length == 0;
}

static bool block_is_kept_by(const Tracee *tracee, const CellRow *row, size_t index,
                             uintptr_t address) {
  AddressRange block = block_in(row, index);
  return address == block.start || (address > block.start && address < block.end) ||
         (address == block.end && is_empty_array(tracee, record_of(row, index), address));
}

static bool copy_slab(Search *search, pid_t id, const Slab *address, const Slab *head) {
  if (head->used > head->cell_count || head->cell_count > MIB / CELL_ALIGNMENT) {
    return false;
  }
  if (head->used == 0) {
    return true;
  }
  size_t size = sizeof(Slab) + head->used * sizeof(BlockRecord);
  Slab *copy = must_resize(NULL, size, 1);
  *APPEND(search->graph.rows, search->graph.row_count) = (CellRow){.start = head->start,
                                                                   .cell_size = head->cell_size,
                                                                   .count = head->used,
                                                                   .has_pointers = true,
                                                                   .detail = copy};
  return remote_read(id, (uintptr_t)address, copy, size);
}

static int compare_ranges(const void *a, const void *b) {
  uintptr_t left = ((const AddressRange *)a)->start, right = ((const AddressRange *)b)->start;
  return (left > right) - (left < right);
}

static bool copy_records(Search *search, pid_t id) {
  InspectedHeap head;
  if (!remote_read(id, search->request->heap, &head, sizeof head)) {
    return false;
  }
  Region region;
  for (const Region *next = head.regions; next != NULL; next = region.next) {
    if (!remote_read(id, (uintptr_t)next, &region, sizeof region)) {
      return false;
    }
    *APPEND(search->regions, search->region_count) =
        (AddressRange){(uintptr_t)next, (uintptr_t)next + region.size};
  }
  Slab slab;
  for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
    for (const Slab *next = head.shards[shard].slabs; next != NULL; next = slab.next) {
      if (!remote_read(id, (uintptr_t)next, &slab, sizeof slab) ||
          !copy_slab(search, id, next, &slab)) {
        return false;
      }
    }
  }
  return true;
}

static void reach(Search *search, GraphNode node, Reachability state) {
  search->states[node] = (uint8_t)state;
  search->pending[search->pending_count++] = node;
}

/* Gives `state` to all that the pending nodes lead to. `origin` is the lost block at their head. */
static void spread(Search *search, Reachability state, GraphNode origin) {
  const HeapGraph *graph = &search->graph;
  while (search->pending_count != 0) {
    GraphNode node = search->pending[--search->pending_count];
    for (size_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
      GraphNode target = graph->edges[edge];
      if (search->states[target] == BLOCK_UNSEEN) {
        reach(search, target, state);
      } else if (search->states[target] == BLOCK_DIRECT && target != origin) {
        search->states[target] = BLOCK_INDIRECT; /* it only seemed to be directly lost */
      }
    }
  }
}

static void reach_from_roots(void *context, uintptr_t address, const uintptr_t *words,
                             size_t count) {
  (void)address;
  Search *search = context;
  for (size_t i = 0; i < count; i++) {
    GraphNode node = heap_graph_find(&search->graph, words[i]);
    if (node != NO_GRAPH_NODE && search->states[node] == BLOCK_UNSEEN) {
      reach(search, node, BLOCK_REACHABLE);
    }
  }
}

/* Leaves out the blocks that came through a fork, for which the parent answers. */
static void for_own_blocks(Search *search,
                           void (*action)(Search *, GraphNode, const BlockRecord *)) {
  for (size_t i = 0; i < search->graph.row_count; i++) {
    const CellRow *row = &search->graph.rows[i];
    for (uint32_t index = 0; index < row->count; index++) {
      const BlockRecord *record = record_of(row, index);
      if (block_in(row, index).start != 0 && record->generation == search->request->generation) {
        action(search, row->first + index, record);
      }
    }
  }
}

static StackId stack_of(const Search *search, const BlockRecord *record) {
  bool is_in_log = record->allocated < search->findings->log.capacity / sizeof(uint64_t);
  return is_in_log ? record->allocated : 0;
}

static void suppress_if_known(Search *search, GraphNode node, const BlockRecord *record) {
  if (search->states[node] != BLOCK_UNSEEN) {
    return;
  }
  StackNotes *notes = &search->notes[stack_of(search, record)];
  uint16_t routine = (uint16_t)(1 << record->routine);
  if (!(notes->tried & routine)) {
    Stack stack = stack_log_stack(&search->findings->log, stack_of(search, record));
    notes->tried |= routine;
    notes->suppressed |=
        suppressions_match(search->suppressions, record->routine, &stack) ? routine : 0;
    free(stack.locations);
  }
  if (notes->suppressed & routine) {
    reach(search, node, BLOCK_SUPPRESSED);
    spread(search, BLOCK_SUPPRESSED, node);
  }
}

static void trace_if_lost(Search *search, GraphNode node, const BlockRecord *record) {
  (void)record;
  if (search->states[node] == BLOCK_UNSEEN) {
    reach(search, node, BLOCK_DIRECT);
    spread(search, BLOCK_INDIRECT, node);
  }
}

static Tally *tally_of_group(Search *search, StackId stack, bool direct) {
  Findings *findings = search->findings;
  uint32_t *number = &search->notes[stack].losses[direct];
  if (*number == 0) {
    *APPEND(findings->losses, findings->loss_count) = (LeakGroup){.stack = stack, .direct = direct};
    *number = (uint32_t)findings->loss_count;
  }
  return &findings->losses[*number - 1].tally;
}

static void count_block(Search *search, GraphNode node, const BlockRecord *record) {
  Reachability state = search->states[node];
  Tally *tally = state == BLOCK_REACHABLE ? &search->findings->reachable
                 : state == BLOCK_SUPPRESSED
                     ? &search->findings->suppressed
                     : tally_of_group(search, stack_of(search, record), state == BLOCK_DIRECT);
  tally->blocks++;
  tally->bytes += record->size;
}

static void judge_blocks(Search *search) {
  search->notes =
      must_allocate(search->findings->log.capacity / sizeof(uint64_t) + 1, sizeof(StackNotes));
  spread(search, BLOCK_REACHABLE, NO_GRAPH_NODE);
  if (search->suppressions->count != 0) {
    for_own_blocks(search, suppress_if_known);
  }
  for_own_blocks(search, trace_if_lost);
  for_own_blocks(search, count_block);
}

static void copy_log(Search *search, pid_t id) {
  uintptr_t address;
  StackLog head;
  if (remote_read(id, search->request->log, &address, sizeof address) &&
      remote_read(id, address, &head, sizeof head)) {
    size_t size = min_size(head.used, GIB);
    StackLog *copy = must_resize(NULL, size, 1);
    remote_read(id, address, copy, size);
    search->findings->log = (StackLogReader){.log = copy, .capacity = size};
  }
}

static int check_identity(pid_t id, const LeakRequest *request) {
  uint64_t identity;
  if (!remote_read(id, request->identity_at, &identity, sizeof identity) && errno != EFAULT) {
    return errno;
  }
  return identity == request->identity ? 0 : ESRCH;
}

static int read_process(const Tracee *tracee, void *context) {
  Search *search = context;
  int error = check_identity(tracee->id, search->request);
  if (error == 0 &&
      !(copy_records(search, tracee->id) && heap_graph_read(&search->graph, tracee))) {
    error = EBADMSG;
  }
  if (error == 0 && search->graph.node_count != 0) {
    search->states = must_allocate(search->graph.node_count, sizeof *search->states);
    search->pending = must_allocate(search->graph.node_count, sizeof *search->pending);
    qsort(search->regions, search->region_count, sizeof *search->regions, compare_ranges);
    roots_visit(tracee, search->regions, search->region_count, reach_from_roots, search);
    copy_log(search, tracee->id);
  }
  /* A process that was killed meanwhile reads as zeros, in which everything is lost. */
  int vanished = check_identity(tracee->id, search->request);
  return vanished != 0 ? vanished : error;
}

int search_process(pid_t pid, const LeakRequest *request, const Words *suppressions,
                   Findings *findings) {
  *findings = (Findings){0};
  /* Never stop a stranger that was given the process id. */
  int error = request->thread == 0 ? check_identity(tracee_live_thread(pid), request) : 0;
  if (error != 0) {
    return error;
  }
  Thread waiting = {.id = request->thread, .stack = request->stack};
  memcpy(waiting.words, request->registers, sizeof request->registers);
  Search search = {.request = request,
                   .suppressions = suppressions,
                   .findings = findings,
                   .graph = {.contains = block_contains, .is_kept_by = block_is_kept_by}};
  error = tracee_hold(pid, request->thread == 0 ? NULL : &waiting, read_process, &search);
  if (error == 0) {
    judge_blocks(&search);
  }
  for (size_t i = 0; i < search.graph.row_count; i++) {
    free((void *)search.graph.rows[i].detail);
  }
  heap_graph_free(&search.graph);
  free(search.regions);
  free(search.states);
  free(search.pending);
  free(search.notes);
  return error;
}

void findings_free(Findings *findings) {
  free(findings->losses);
  free((void *)findings->log.log);
  stack_log_close(&findings->log);
}
