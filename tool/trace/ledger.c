#include "trace/ledger.h"

#include "trace/map.h"

#include <glib.h>
#include <stdlib.h>

/* Slots, threads and processes are stored in maps and links as their index plus one. */

typedef struct BlockSlot {
  uint64_t size;
  uint64_t birth; /* the count of allocations, this one included */
  uint32_t thread;
  uint32_t link; /* live: the next older block of the same name; vacant: the next vacant slot */
} BlockSlot;

/* The working state behind the TraceProcess of the same index. */
typedef struct ProcessHeap {
  Map blocks, threads;
  uint64_t live_bytes;
} ProcessHeap;

struct Ledger {
  TraceRequest request;
  Trace *trace;
  bool names_are_shared;
  GArray *slots; /* of BlockSlot */
  uint32_t vacant;
  uint64_t live_bytes, live_blocks;
  Map running;   /* the processes that have not exited */
  GArray *heaps; /* of ProcessHeap */
  /* Who made the last call, and by what names: most calls come from the same thread again. */
  bool has_caller;
  uint64_t process_name, thread_name;
  uint32_t process, thread;
};

Ledger *ledger_open(const TraceRequest *request, Trace *trace) {
  Ledger *ledger = g_new0(Ledger, 1);
  *ledger = (Ledger){*request, trace, .slots = g_array_new(FALSE, FALSE, sizeof(BlockSlot)),
                     .heaps = g_array_new(FALSE, TRUE, sizeof(ProcessHeap))};
  return ledger;
}

void ledger_share_names(Ledger *ledger) {
  ledger->names_are_shared = true;
}

static BlockSlot *slot_at(const Ledger *ledger, uint32_t index) {
  return &g_array_index(ledger->slots, BlockSlot, index);
}

static ProcessHeap *heap_at(const Ledger *ledger, uint64_t index) {
  return &g_array_index(ledger->heaps, ProcessHeap, index);
}

static void emit(const Ledger *ledger, const Event *event) {
  if (ledger->request.on_event != NULL) {
    ledger->request.on_event(ledger->request.context, event);
  }
}

static void raise_to(uint64_t *peak, uint64_t value) {
  *peak = value > *peak ? value : *peak;
}

static uint32_t take_slot(Ledger *ledger) {
  if (ledger->vacant == 0) {
    return g_array_set_size(ledger->slots, ledger->slots->len + 1)->len - 1;
  }
  uint32_t index = ledger->vacant - 1;
  ledger->vacant = slot_at(ledger, index)->link;
  return index;
}

/* Takes a block off the books, and yields the event of that. It keeps its slot for now. */
static Event retire(Ledger *ledger, EventKind kind, uint32_t index) {
  const BlockSlot *slot = slot_at(ledger, index);
  ledger->live_blocks--;
  ledger->live_bytes -= slot->size;
  heap_at(ledger, ledger->process)->live_bytes -= slot->size;
  return (Event){.kind = kind,
                 .thread = ledger->thread,
                 .slot = index,
                 .old_size = slot->size,
                 .age = ledger->trace->totals.allocations - slot->birth};
}

static void release(Ledger *ledger, EventKind kind, uint32_t index) {
  Event event = retire(ledger, kind, index);
  slot_at(ledger, index)->link = ledger->vacant;
  ledger->vacant = index + 1;
  emit(ledger, &event);
}

/* Finds the block that a free or realloc names, and counts it as freed. 0 if there is none. */
static uint32_t claim(Ledger *ledger, const TraceCall *call) {
  TraceTotals *totals = &ledger->trace->totals;
  Map *blocks = &heap_at(ledger, ledger->process)->blocks;
  uint32_t found = (uint32_t)map_take(blocks, call->old_block);
  if (found == 0) {
    totals->unknown_frees += !call->old_may_be_null;
    return 0;
  }
  const BlockSlot *slot = slot_at(ledger, found - 1);
  if (slot->link != 0) {
    map_put(blocks, call->old_block, slot->link);
  }
  totals->frees++;
  totals->cross_thread_frees += slot->thread != ledger->thread;
  return found;
}

static void count_allocation(Ledger *ledger, uint64_t size) {
  TraceTotals *totals = &ledger->trace->totals;
  TraceProcess *process = &ledger->trace->processes[ledger->process];
  totals->allocations++;
  process->allocations++;
  totals->allocated_bytes += totals->allocated_bytes <= INT64_MAX - size ? size : 0;
  raise_to(&totals->peak_live_blocks, ++ledger->live_blocks);
  raise_to(&totals->peak_live_bytes, ledger->live_bytes += size);
  raise_to(&process->peak_live_bytes, heap_at(ledger, ledger->process)->live_bytes += size);
}

static const char *allocate(Ledger *ledger, const TraceCall *call) {
  if (call->size > TRACE_MAX_SIZE || call->alignment_log > TRACE_MAX_ALIGNMENT_LOG) {
    return "a size or alignment above the limit of 1 TiB";
  }
  if (ledger->live_blocks == TRACE_MAX_LIVE_BLOCKS || ledger->live_bytes > TRACE_MAX_LIVE_BYTES) {
    return "more live at once than the limit of 2^30 blocks or 2^60 bytes";
  }
  TraceTotals *totals = &ledger->trace->totals;
  uint32_t resized = call->kind == CALL_REALLOC ? claim(ledger, call) : 0;
  Event event = {.kind = call->kind == CALL_REALLOC ? EVENT_MALLOC : (EventKind)call->kind,
                 .alignment_log = call->alignment_log,
                 .thread = ledger->thread};
  if (resized != 0) {
    event = retire(ledger, EVENT_REALLOC, resized - 1);
    totals->reallocations++;
  } else {
    event.slot = take_slot(ledger);
  }
  event.size = call->size;

  Map *blocks = &heap_at(ledger, ledger->process)->blocks;
  uint32_t namesake = (uint32_t)map_put(blocks, call->block, event.slot + 1);
  if (namesake != 0 && !ledger->names_are_shared) {
    totals->missed_frees++;
    release(ledger, EVENT_MISSED_FREE, namesake - 1);
    namesake = 0;
  }
  count_allocation(ledger, call->size);
  *slot_at(ledger, event.slot) =
      (BlockSlot){call->size, totals->allocations, ledger->thread, namesake};
  emit(ledger, &event);
  return NULL;
}

static void end_process(Ledger *ledger, uint32_t process) {
  TraceTotals *totals = &ledger->trace->totals;
  ProcessHeap *heap = heap_at(ledger, process);
  ledger->has_caller = false;
  ledger->process = process;
  totals->never_freed_bytes +=
      totals->never_freed_bytes < TRACE_MAX_LIVE_BYTES ? heap->live_bytes : 0;
  for (size_t i = 0; i < heap->blocks.capacity; i++) {
    for (uint32_t next = (uint32_t)heap->blocks.entries[i].value; next != 0;) {
      uint32_t index = next - 1;
      next = slot_at(ledger, index)->link;
      totals->never_freed_blocks++;
      release(ledger, EVENT_ABANDON, index);
    }
  }
  map_clear(&heap->blocks);
  map_clear(&heap->threads);
}

static bool is_wanted(const TraceRequest *request, const TraceProcess *process) {
  return (request->pid == 0 || request->pid == process->pid) &&
         (request->number == 0 || request->number == process->number);
}

static const char *start_process(Ledger *ledger, uint64_t key, uint64_t pid, const char *name) {
  Trace *trace = ledger->trace;
  if (trace->process_count == TRACE_MAX_PROCESSES) {
    return "more processes than the limit of 262,144";
  }
  trace->processes = g_renew(TraceProcess, trace->processes, trace->process_count + 1);
  TraceProcess *process = &trace->processes[trace->process_count++];
  *process = (TraceProcess){(uint32_t)trace->process_count, .pid = pid};
  g_array_set_size(ledger->heaps, process->number);
  for (size_t i = 0; i < TRACE_MAX_NAME && name[i] != '\0'; i++) {
    process->name[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';
  }
  map_put(&ledger->running, key, trace->process_count);
  ledger->has_caller = false;
  return NULL;
}

/* Sets `has_caller`, unless the call is to be ignored. */
static const char *identify_caller(Ledger *ledger, const TraceCall *call) {
  Trace *trace = ledger->trace;
  ledger->has_caller = false;
  uint64_t process = map_get(&ledger->running, call->process);
  if (process == 0) {
    const char *problem = start_process(ledger, call->process, call->process, "");
    if (problem != NULL) {
      return problem;
    }
    process = trace->process_count;
  }
  if (!is_wanted(&ledger->request, &trace->processes[process - 1])) {
    return NULL;
  }
  Map *threads = &heap_at(ledger, process - 1)->threads;
  uint64_t thread = map_get(threads, call->thread);
  if (thread == 0) {
    if (trace->totals.threads == TRACE_MAX_THREADS) {
      return "more threads than the limit of 1,048,576";
    }
    thread = ++trace->totals.threads;
    trace->processes[process - 1].threads++;
    map_put(threads, call->thread, thread);
  }
  ledger->has_caller = true;
  ledger->process_name = call->process;
  ledger->thread_name = call->thread;
  ledger->process = (uint32_t)process - 1;
  ledger->thread = (uint32_t)thread - 1;
  return NULL;
}

const char *ledger_enter(Ledger *ledger, const TraceCall *call) {
  if (call->kind == CALL_START) {
    return start_process(ledger, call->process, call->pid, call->name);
  }
  if (call->kind == CALL_EXIT) {
    uint64_t process = map_take(&ledger->running, call->process);
    if (process != 0) {
      end_process(ledger, (uint32_t)process - 1);
    }
    return NULL;
  }
  if (!ledger->has_caller || call->process != ledger->process_name ||
      call->thread != ledger->thread_name) {
    const char *problem = identify_caller(ledger, call);
    if (!ledger->has_caller) {
      return problem;
    }
  }
  if (call->kind == CALL_FAILED) {
    ledger->trace->totals.failed_allocations++;
  } else if (call->kind == CALL_FREE) {
    uint32_t freed = claim(ledger, call);
    if (freed != 0) {
      release(ledger, EVENT_FREE, freed - 1);
    }
  } else {
    return allocate(ledger, call);
  }
  return NULL;
}

void ledger_close(Ledger *ledger) {
  Trace *trace = ledger->trace;
  size_t kept = 0;
  for (uint32_t process = 0; process < ledger->heaps->len; process++) {
    end_process(ledger, process);
    if (trace->processes[process].threads != 0) {
      trace->processes[kept++] = trace->processes[process];
    }
  }
  trace->process_count = kept;
  map_clear(&ledger->running);
  g_array_unref(ledger->heaps);
  g_array_unref(ledger->slots);
  free(ledger);
}
