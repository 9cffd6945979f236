#include "trace/replay/writer.h"

#include "support/format.h"
#include "support/message.h"
#include "trace/replay/script.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  /* Memory is measured at the peak of live bytes, and at this many even intervals. Each time walks
   * the page tables. */
  MEASURINGS = 16,
  /* Threads that run freely can have more live at once than they had when recorded. An epoch ends
   * once they could exceed the peak by this share of it, or by this many bytes if that is more. */
  DRIFT_DIVISOR = 32,
  DRIFT_BYTES = 256 << 10,
};

/* Links and references here are an index plus one, so that 0 is none. */

/* A live block, by its slot in the trace. */
typedef struct ScriptedBlock {
  uint32_t slot;      /* in the script */
  uint64_t last_step; /* counting through the whole trace */
} ScriptedBlock;

typedef struct WorkerPlan {
  uint32_t part; /* in the current epoch */
  /* Slots that it emptied in this epoch. Another thread would have to wait before it could use
   * them.
   */
  uint32_t vacant;
  int64_t growth, peak_growth; /* of live bytes, by its steps in this epoch */
} WorkerPlan;

typedef struct ThreadPlan {
  uint64_t steps_left;
  uint32_t worker;
} ThreadPlan;

typedef struct ScriptWriter {
  FILE *file;
  GArray *threads; /* of ThreadPlan */
  uint64_t step_count;
  ScriptHeader header;
  uint64_t steps_before_epoch, next_measuring;
  uint64_t live_bytes;
  uint64_t most_live_bytes; /* however the steps of this epoch interleave */
  bool has_peaked;

  GArray *blocks;     /* of ScriptedBlock */
  GArray *slot_links; /* of uint32_t: for a vacant slot, the next */
  uint32_t vacant;

  WorkerPlan workers[SCRIPT_MAX_WORKERS];
  uint32_t free_workers[SCRIPT_MAX_WORKERS];
  uint32_t free_worker_count, ended_threads;

  ScriptEpoch epoch;
  ScriptPart parts[SCRIPT_MAX_WORKERS];
  ScriptStep steps[EPOCH_MAX_STEPS], sorted[EPOCH_MAX_STEPS];
  uint32_t part_of_step[EPOCH_MAX_STEPS], place_of_step[EPOCH_MAX_STEPS];
} ScriptWriter;

static void count_step(void *context, const Event *event) {
  ScriptWriter *writer = context;
  if (event->kind != EVENT_ABANDON) {
    if (event->thread >= writer->threads->len) {
      g_array_set_size(writer->threads, event->thread + 1);
    }
    g_array_index(writer->threads, ThreadPlan, event->thread).steps_left++;
    writer->step_count++;
  }
}

static void check_written(bool is_written) {
  if (!is_written) {
    fail(EXIT_FAILURE, "cannot write a temporary file: %s (TMPDIR chooses where it goes)",
         strerror(errno));
  }
}

static void put(ScriptWriter *writer, const void *items, size_t count, size_t size) {
  check_written(fwrite(items, size, count, writer->file) == count);
}

static void move_slot(ScriptWriter *writer, uint32_t *from, uint32_t *to) {
  uint32_t slot = *from - 1;
  *from = g_array_index(writer->slot_links, uint32_t, slot);
  g_array_index(writer->slot_links, uint32_t, slot) = *to;
  *to = slot + 1;
}

static uint32_t take_slot(ScriptWriter *writer, WorkerPlan *worker) {
  uint32_t *list = worker->vacant != 0 ? &worker->vacant : &writer->vacant;
  if (*list == 0) {
    return g_array_set_size(writer->slot_links, writer->slot_links->len + 1)->len - 1;
  }
  uint32_t taken = 0;
  move_slot(writer, list, &taken);
  return taken - 1;
}

/* Groups the steps by part, keeping their order. */
static void sort_steps(ScriptWriter *writer) {
  uint32_t next = 0;
  for (ScriptPart *part = writer->parts; part < writer->parts + writer->epoch.part_count; part++) {
    part->first_step = next;
    next += part->step_count;
    part->step_count = 0;
  }
  for (uint32_t i = 0; i < writer->epoch.step_count; i++) {
    ScriptPart *part = &writer->parts[writer->part_of_step[i]];
    ScriptStep step = writer->steps[i];
    if (step.awaited != 0) {
      step.awaited = (uint16_t)(writer->place_of_step[step.awaited - 1] + 1);
    }
    writer->place_of_step[i] = part->first_step + part->step_count++;
    writer->sorted[writer->place_of_step[i]] = step;
  }
}

static void end_epoch(ScriptWriter *writer) {
  ScriptEpoch *epoch = &writer->epoch;
  writer->steps_before_epoch += epoch->step_count;
  epoch->ends_with_measuring |= writer->steps_before_epoch == writer->step_count;
  if (writer->steps_before_epoch >= writer->next_measuring) {
    epoch->ends_with_measuring = true;
    writer->next_measuring = writer->steps_before_epoch + writer->step_count / MEASURINGS;
  }
  sort_steps(writer);
  put(writer, epoch, 1, sizeof *epoch);
  put(writer, writer->parts, epoch->part_count, sizeof(ScriptPart));
  put(writer, writer->sorted, epoch->step_count, sizeof(ScriptStep));

  for (const ScriptPart *part = writer->parts; part < writer->parts + epoch->part_count; part++) {
    WorkerPlan *worker = &writer->workers[part->worker];
    while (worker->vacant != 0) {
      move_slot(writer, &worker->vacant, &writer->vacant);
    }
    *worker = (WorkerPlan){0};
    if (part->ends_thread) {
      writer->free_workers[writer->free_worker_count++] = part->worker;
    }
  }
  writer->header.epoch_count++;
  writer->most_live_bytes = writer->live_bytes;
  writer->ended_threads = 0;
  *epoch = (ScriptEpoch){0};
}

static uint32_t take_worker(ScriptWriter *writer) {
  /* A thread that started after another ended must not run beside it. */
  if (writer->ended_threads != 0) {
    end_epoch(writer);
  }
  if (writer->free_worker_count != 0) {
    return writer->free_workers[--writer->free_worker_count];
  }
  if (writer->header.worker_count == SCRIPT_MAX_WORKERS) {
    fail(EXIT_USAGE, "the trace has more threads at once than the limit of 4,096 for a replay");
  }
  return writer->header.worker_count++;
}

static ScriptPart *find_part(ScriptWriter *writer, uint32_t index) {
  ThreadPlan *thread = &g_array_index(writer->threads, ThreadPlan, index);
  if (index >= writer->threads->len || thread->steps_left == 0) {
    fail(EXIT_FAILURE, "the trace changed while it was being read");
  }
  bool is_new = thread->worker == 0;
  thread->worker = is_new ? take_worker(writer) + 1 : thread->worker;
  uint32_t number = thread->worker - 1;
  WorkerPlan *worker = &writer->workers[number];
  if (worker->part == 0) {
    worker->part = ++writer->epoch.part_count;
    writer->parts[worker->part - 1] =
        (ScriptPart){.worker = number, .starts_thread = is_new && number != 0};
  }
  ScriptPart *part = &writer->parts[worker->part - 1];
  part->ends_thread = --thread->steps_left == 0 && number != 0;
  writer->ended_threads += part->ends_thread;
  return part;
}

static void add_step(ScriptWriter *writer, ScriptPart *part, const Event *event) {
  static const StepKind kinds[] = {[EVENT_MALLOC] = STEP_MALLOC,   [EVENT_CALLOC] = STEP_CALLOC,
                                   [EVENT_ALIGNED] = STEP_ALIGNED, [EVENT_REALLOC] = STEP_REALLOC,
                                   [EVENT_FREE] = STEP_FREE,       [EVENT_MISSED_FREE] = STEP_FREE};
  if (event->slot >= writer->blocks->len) {
    g_array_set_size(writer->blocks, event->slot + 1);
  }
  ScriptedBlock *block = &g_array_index(writer->blocks, ScriptedBlock, event->slot);
  WorkerPlan *worker = &writer->workers[part->worker];
  uint32_t index = writer->epoch.step_count++;
  ScriptStep step = {.size = event->size & (2 * TRACE_MAX_SIZE - 1),
                     .kind = kinds[event->kind] & 7,
                     .detail = event->kind == EVENT_ALIGNED
                                   ? event->alignment_log
                                   : (uint32_t)(event->old_size / TOUCH_STRIDE)};
  writer->part_of_step[index] = worker->part - 1;
  part->step_count++;
  if (step.kind < STEP_REALLOC) {
    block->slot = take_slot(writer, worker);
  } else if (block->last_step >= writer->steps_before_epoch) {
    uint16_t earlier = (uint16_t)(block->last_step - writer->steps_before_epoch);
    if (writer->part_of_step[earlier] != writer->part_of_step[index]) {
      writer->steps[earlier].is_awaited = true;
      step.awaited = (uint16_t)(earlier + 1);
    }
  }
  if (step.kind == STEP_FREE) {
    g_array_index(writer->slot_links, uint32_t, block->slot) = worker->vacant;
    worker->vacant = block->slot + 1;
  }
  block->last_step = writer->steps_before_epoch + index;
  step.slot = block->slot;
  writer->steps[index] = step;
}

static void script_event(void *context, const Event *event) {
  ScriptWriter *writer = context;
  if (event->kind == EVENT_ABANDON) {
    return;
  }
  ScriptPart *part = find_part(writer, event->thread);
  add_step(writer, part, event);

  WorkerPlan *worker = &writer->workers[part->worker];
  writer->live_bytes += event->size - event->old_size;
  worker->growth += (int64_t)event->size - (int64_t)event->old_size;
  if (worker->growth > worker->peak_growth) {
    writer->most_live_bytes += (uint64_t)(worker->growth - worker->peak_growth);
    worker->peak_growth = worker->growth;
  }
  uint64_t peak = writer->header.peak_live_bytes;
  if (!writer->has_peaked && writer->live_bytes == peak) {
    writer->has_peaked = true;
    writer->epoch.ends_with_measuring = true;
  }
  if (writer->epoch.ends_with_measuring || writer->epoch.step_count == EPOCH_MAX_STEPS ||
      writer->most_live_bytes > peak + MAX(peak / DRIFT_DIVISOR, DRIFT_BYTES)) {
    end_epoch(writer);
  }
}

/* Each process had a heap of its own, so only one can be replayed. */
static uint32_t choose_process(const Trace *trace) {
  const TraceProcess *busiest = trace->processes;
  for (size_t i = 1; i < trace->process_count; i++) {
    busiest =
        trace->processes[i].allocations > busiest->allocations ? &trace->processes[i] : busiest;
  }
  complain("replaying process %" PRIu64
           "%s%s%s, which allocates most of the %zu; --process chooses",
           busiest->pid, busiest->name[0] ? " (" : "", busiest->name, busiest->name[0] ? ")" : "",
           trace->process_count);
  return busiest->number;
}

static void check_playable(const TraceTotals *totals, const char *path) {
  if (totals->allocations == 0) {
    fail(EXIT_USAGE, "%s has no allocations to replay", path);
  }
  double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  if ((double)totals->peak_live_bytes > memory) {
    fail(EXIT_USAGE, "%s has %s live at its peak, beyond the limit of this machine's memory (%s)",
         path, format_bytes((double)totals->peak_live_bytes).text, format_bytes(memory).text);
  }
  if (totals->unknown_frees != 0) {
    complain("%s: frees of unknown blocks, left out: %s", path,
             format_count((double)totals->unknown_frees).text);
  }
}

static Trace count_steps(ScriptWriter *writer, FILE *file, const char *path, TraceRequest request) {
  writer->step_count = 0;
  g_array_set_size(writer->threads, 0);
  rewind(file);
  return trace_must_read(file, path, &request);
}

void script_write(FILE *script, FILE *file, const char *path, uint64_t pid) {
  g_autofree ScriptWriter *writer = g_new0(ScriptWriter, 1);
  g_autoptr(GArray) threads = g_array_new(FALSE, TRUE, sizeof(ThreadPlan));
  g_autoptr(GArray) blocks = g_array_new(FALSE, TRUE, sizeof(ScriptedBlock));
  g_autoptr(GArray) links = g_array_new(FALSE, TRUE, sizeof(uint32_t));
  writer->threads = threads;
  writer->blocks = blocks;
  writer->slot_links = links;
  TraceRequest request = {pid, .on_event = count_step, .context = writer};
  Trace trace = count_steps(writer, file, path, request);
  trace_warn(&trace, path);
  if (trace.process_count > 1) {
    request.number = choose_process(&trace);
    g_free(trace.processes);
    trace = count_steps(writer, file, path, request);
  }
  g_free(trace.processes);
  check_playable(&trace.totals, path);

  writer->file = script;
  writer->header.peak_live_bytes = trace.totals.peak_live_bytes;
  writer->next_measuring = writer->step_count / MEASURINGS;
  put(writer, &writer->header, 1, sizeof writer->header);
  request.on_event = script_event;
  rewind(file);
  g_free(trace_must_read(file, path, &request).processes);
  if (writer->epoch.step_count != 0) {
    end_epoch(writer);
  }
  writer->header.slot_count = links->len;
  check_written(fseek(script, 0, SEEK_SET) == 0);
  put(writer, &writer->header, 1, sizeof writer->header);
  check_written(fflush(script) == 0);
}
