#include "trace/ledger.h"

#include "trace/map.h"

/* Slots and threads are stored in maps and links as their index plus one. */

typedef struct BlockSlot {
  uint64_t size;
  uint64_t birth; /* the count of allocations, this one included */
  uint32_t thread;
  uint32_t link; /* live: the next older block of the same name; vacant: the next vacant slot */
} BlockSlot;

typedef struct LedgerProcess {
  TraceProcess facts;
  Map *blocks, *threads; /* NULL once it has ended */
  uint64_t live_bytes;
} LedgerProcess;

struct Ledger {
  TraceRequest request;
  Trace *trace;
  GArray *slots; /* of BlockSlot */
  uint32_t vacant;
  uint64_t live_bytes, live_blocks;
  GPtrArray *processes;
  Map *running; /* those that have not exited */
  /* Who made the last call, and by what names: most calls come from the same thread again. */
  LedgerProcess *process; /* NULL if that has to be looked up */
  uint32_t thread;
  uint64_t process_name, thread_name;
};

Ledger *ledger_open(const TraceRequest *request, Trace *trace) {
  Ledger ledger = {*request, trace, .slots = g_array_new(FALSE, FALSE, sizeof(BlockSlot)),
                   .processes = g_ptr_array_new_with_free_func(g_free), .running = map_new()};
  return g_memdup2(&ledger, sizeof ledger);
}

static BlockSlot *slot_at(const Ledger *ledger, uint32_t index) {
  return &g_array_index(ledger->slots, BlockSlot, index);
}

static void emit(const Ledger *ledger, const Event *event) {
  if (ledger->request.on_event != NULL) {
    ledger->request.on_event(ledger->request.context, event);
  }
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
  ledger->process->live_bytes -= slot->size;
  return (Event){kind, .thread = ledger->thread, .slot = index, .old_size = slot->size,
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
  uint32_t found = (uint32_t)map_take(ledger->process->blocks, call->old_block);
  if (found == 0) {
    totals->unknown_frees += !call->old_may_be_null;
    return 0;
  }
  const BlockSlot *slot = slot_at(ledger, found - 1);
  if (slot->link != 0) {
    map_put(ledger->process->blocks, call->old_block, slot->link);
  }
  totals->frees++;
  totals->cross_thread_frees += slot->thread != ledger->thread;
  return found;
}

static void count_allocation(Ledger *ledger, uint64_t size) {
  TraceTotals *totals = &ledger->trace->totals;
  LedgerProcess *process = ledger->process;
  totals->allocations++;
  process->facts.allocations++;
  totals->allocated_bytes += totals->allocated_bytes <= INT64_MAX - size ? size : 0;
  ledger->live_blocks++;
  ledger->live_bytes += size;
  process->live_bytes += size;
  totals->peak_live_blocks = MAX(totals->peak_live_blocks, ledger->live_blocks);
  totals->peak_live_bytes = MAX(totals->peak_live_bytes, ledger->live_bytes);
  process->facts.peak_live_bytes = MAX(process->facts.peak_live_bytes, process->live_bytes);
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
  EventKind fresh = call->kind == CALL_REALLOC ? EVENT_MALLOC : (EventKind)call->kind;
  Event event = resized != 0 ? retire(ledger, EVENT_REALLOC, resized - 1)
                             : (Event){fresh, call->alignment_log, .thread = ledger->thread,
                                       .slot = take_slot(ledger)};
  event.size = call->size;
  totals->reallocations += resized != 0;

  uint32_t namesake = (uint32_t)map_get(ledger->process->blocks, call->block);
  map_put(ledger->process->blocks, call->block, event.slot + 1);
  if (namesake != 0 && !call->shares_name) {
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

static void abandon(void *name, void *newest, void *context) {
  (void)name;
  Ledger *ledger = context;
  for (uint32_t next = GPOINTER_TO_UINT(newest); next != 0;) {
    uint32_t index = next - 1;
    next = slot_at(ledger, index)->link;
    ledger->trace->totals.never_freed_blocks++;
    release(ledger, EVENT_ABANDON, index);
  }
}

static void end_process(Ledger *ledger, LedgerProcess *process) {
  if (process != NULL && process->blocks != NULL) {
    uint64_t *never_freed = &ledger->trace->totals.never_freed_bytes;
    *never_freed += *never_freed < TRACE_MAX_LIVE_BYTES ? process->live_bytes : 0;
    ledger->process = process;
    g_hash_table_foreach(process->blocks, abandon, ledger);
    g_clear_pointer(&process->blocks, g_hash_table_unref);
    g_hash_table_unref(process->threads);
    ledger->process = NULL;
  }
}

static const char *start_process(Ledger *ledger, uint64_t key, uint64_t pid, const char *name) {
  if (ledger->processes->len == TRACE_MAX_PROCESSES) {
    return "more processes than the limit of 262,144";
  }
  LedgerProcess *process = g_new(LedgerProcess, 1);
  g_ptr_array_add(ledger->processes, process);
  *process = (LedgerProcess){{ledger->processes->len, .pid = pid}, map_new(), map_new(), 0};
  for (size_t i = 0; i < TRACE_MAX_NAME && name[i] != '\0'; i++) {
    process->facts.name[i] = g_ascii_isprint(name[i]) ? name[i] : '?';
  }
  map_put(ledger->running, key, (uintptr_t)process);
  ledger->process = NULL;
  return NULL;
}

/* Sets `process`, unless the call is to be ignored. */
static const char *identify_caller(Ledger *ledger, const TraceCall *call) {
  const TraceRequest *request = &ledger->request;
  ledger->process = NULL;
  LedgerProcess *process = (LedgerProcess *)map_get(ledger->running, call->process);
  if (process == NULL) {
    const char *problem = start_process(ledger, call->process, call->process, "");
    return problem != NULL ? problem : identify_caller(ledger, call);
  }
  if ((request->pid != 0 && request->pid != process->facts.pid) ||
      (request->number != 0 && request->number != process->facts.number)) {
    return NULL;
  }
  if (map_get(process->threads, call->thread) == 0) {
    if (ledger->trace->totals.threads == TRACE_MAX_THREADS) {
      return "more threads than the limit of 1,048,576";
    }
    process->facts.threads++;
    map_put(process->threads, call->thread, ++ledger->trace->totals.threads);
  }
  ledger->process = process;
  ledger->thread = (uint32_t)map_get(process->threads, call->thread) - 1;
  ledger->process_name = call->process;
  ledger->thread_name = call->thread;
  return NULL;
}

const char *ledger_enter(Ledger *ledger, const TraceCall *call) {
  if (call->kind == CALL_START) {
    return start_process(ledger, call->process, call->pid, call->name);
  }
  if (call->kind == CALL_EXIT) {
    end_process(ledger, (LedgerProcess *)map_take(ledger->running, call->process));
    return NULL;
  }
  if (ledger->process == NULL || call->process != ledger->process_name ||
      call->thread != ledger->thread_name) {
    const char *problem = identify_caller(ledger, call);
    if (ledger->process == NULL) {
      return problem;
    }
  }
  uint32_t freed = call->kind == CALL_FREE ? claim(ledger, call) : 0;
  if (freed != 0) {
    release(ledger, EVENT_FREE, freed - 1);
  }
  ledger->trace->totals.failed_allocations += call->kind == CALL_FAILED;
  return call->kind <= CALL_REALLOC ? allocate(ledger, call) : NULL;
}

void ledger_close(Ledger *ledger) {
  Trace *trace = ledger->trace;
  trace->processes = g_new(TraceProcess, ledger->processes->len);
  for (guint i = 0; i < ledger->processes->len; i++) {
    LedgerProcess *process = ledger->processes->pdata[i];
    end_process(ledger, process);
    if (process->facts.threads != 0) {
      trace->processes[trace->process_count++] = process->facts;
    }
  }
  g_hash_table_unref(ledger->running);
  g_ptr_array_unref(ledger->processes);
  g_array_unref(ledger->slots);
  g_free(ledger);
}
