/* Searching the heap of a process that has libcroft-leaks.so. */
#include "leaks/search.h"

#include "leaks/roots.h"
#include "preload/heap.h"

#include <errno.h>

/* A row's detail is a copy of its Slab. */
typedef struct RequestedHeap {
  SearchedHeap searched;
  const LeakRequest *request;
  GPtrArray *slabs; /* owns the copies */
} RequestedHeap;

static const BlockRecord *record_of(const CellRow *row, size_t index) {
  return &((const Slab *)row->detail)->records[index];
}

/* Empty and at zero if the cell holds no block. A senseless record has been overwritten. */
static AddressRange range_of(const CellRow *row, size_t index) {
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
  AddressRange block = range_of(row, index);
  return address >= block.start && address < block.end;
}

/* C++ keeps an array's length before it, so the pointer to an empty array is its block's end. */
static bool is_empty_array(const Tracee *tracee, const BlockRecord *record, uintptr_t end) {
  size_t length;
  return (record->size == sizeof length || record->size == (size_t)1 << record->alignment) &&
         target_read(&tracee->target, end - sizeof length, &length, sizeof length) && length == 0;
}

static bool block_is_kept_by(const Tracee *tracee, const CellRow *row, size_t index,
                             uintptr_t address) {
  AddressRange block = range_of(row, index);
  return address == block.start || (address > block.start && address < block.end) ||
         (address == block.end && is_empty_array(tracee, record_of(row, index), address));
}

static CellUse use_of(const SearchedHeap *searched, const CellRow *row, uint32_t index) {
  const BlockRecord *record = record_of(row, index);
  if (range_of(row, index).start == 0) {
    return USE_NONE;
  }
  if (record->generation != ((const RequestedHeap *)searched)->request->generation) {
    return USE_INHERITED;
  }
  return record->is_ignored ? USE_IGNORED : USE_OWN;
}

static LiveBlock block_in(const SearchedHeap *searched, const CellRow *row, uint32_t index) {
  (void)searched;
  const BlockRecord *record = record_of(row, index);
  return (LiveBlock){record->size, record->allocated, record->routine};
}

static bool copy_slabs(RequestedHeap *requested, const Target *target, const Slab *first,
                       GArray *rows) {
  Slab slab;
  for (const Slab *next = first; next != NULL; next = slab.next) {
    if (!target_read(target, (uintptr_t)next, &slab, sizeof slab) || slab.used > slab.cell_count ||
        slab.cell_count > MIB / CELL_ALIGNMENT) {
      return false;
    }
    size_t size = sizeof(Slab) + slab.used * sizeof(BlockRecord);
    Slab *copy = g_malloc(size);
    g_ptr_array_add(requested->slabs, copy);
    if (!target_read(target, (uintptr_t)next, copy, size)) {
      return false;
    }
    CellRow row = {slab.start, slab.cell_size, slab.used, .has_pointers = true, .detail = copy};
    g_array_append_vals(rows, &row, slab.used != 0);
  }
  return true;
}

/* A seal that is broken shows that the stack has another thread by now, or another use. */
static void exclude_dead_stacks(const Tracee *tracee, uintptr_t list, GArray *excluded) {
  uintptr_t places[DEAD_STACK_SLOTS];
  size_t count = target_read(&tracee->target, list, places, sizeof places) ? DEAD_STACK_SLOTS : 0;
  for (size_t i = 0; i < count && places[i] != 0; i++) {
    DeadStack stack;
    if (target_read(&tracee->target, places[i], &stack, sizeof stack) &&
        stack.seal == (places[i] ^ DEAD_STACK_SEAL)) {
      roots_add_dead_stack(tracee, stack.thread_pointer, stack.dead_below, excluded);
    }
  }
  ranges_add(excluded, list, list + sizeof places);
}

static bool is_requester(const Target *target, const LeakRequest *request) {
  uint64_t identity;
  return target_read(target, request->identity_at, &identity, sizeof identity) &&
         identity == request->identity;
}

static int read_heap(SearchedHeap *searched, const Tracee *tracee, GArray *rows, GArray *excluded) {
  RequestedHeap *requested = (RequestedHeap *)searched;
  const LeakRequest *request = requested->request;
  const Target *target = &tracee->target;
  InspectedHeap head;
  if (!is_requester(target, request) || !target_read(target, request->heap, &head, sizeof head)) {
    return ESRCH;
  }
  Region region;
  for (const Region *next = head.regions; next != NULL; next = region.next) {
    if (!target_read(target, (uintptr_t)next, &region, sizeof region)) {
      return EBADMSG;
    }
    ranges_add(excluded, (uintptr_t)next, (uintptr_t)next + region.size);
  }
  for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
    if (!copy_slabs(requested, target, head.shards[shard].slabs, rows)) {
      return EBADMSG;
    }
  }
  exclude_dead_stacks(tracee, request->dead_stacks, excluded);
  target_read(target, request->log, &searched->log, sizeof searched->log);
  return 0;
}

static void add_own_suppressions(Suppressions *suppressions, const Target *target,
                                 const LeakRequest *request, BlindSpots *spots) {
  size_t size = request->suppressions_size;
  g_autofree char *source = g_strconcat(target->name, "'s __lsan_default_suppressions", NULL);
  g_autofree char *text = g_malloc0(MIN(size, MAX_SUPPRESSIONS_SIZE) + 1), *mistake = NULL;
  if (size > MAX_SUPPRESSIONS_SIZE) {
    blind_spots_add(spots, "%s returns more than 1 MiB, and is left out", source);
  } else if (target_read(target, request->suppressions, text, size) &&
             (mistake = suppressions_add(suppressions, source, text)) != NULL) {
    blind_spots_add(spots, "%s", mistake);
  }
}

int inspected_heap_search(const LeakRequest *request, const Suppressions *suppressions,
                          LeakReport *report, BlindSpots *spots) {
  /* Never stop a stranger that was given the process id. */
  Target target;
  int error = target_try_open(report->process.pid, &target);
  error = error == 0 && !is_requester(&target, request) ? ESRCH : error;
  if (error == 0) {
    Suppressions *all = suppressions_new(suppressions);
    add_own_suppressions(all, &target, request, spots);
    Thread waiting = {request->thread, request->stack, request->thread_pointer, {0}};
    memcpy(waiting.words, request->registers, sizeof request->registers);
    g_autoptr(GPtrArray) slabs = g_ptr_array_new_with_free_func(g_free);
    RequestedHeap requested = {
        {read_heap, use_of, block_in,
         .graph = {.contains = block_contains, .is_kept_by = block_is_kept_by}},
        request,
        slabs};
    error = search_heap(&requested.searched, request->thread == 0 ? NULL : &waiting, all, report);
    suppressions_free(all);
  }
  target_close(&target);
  return proc_is_of_own_namespace() ? error : EXDEV;
}
