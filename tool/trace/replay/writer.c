#include "trace/replay/writer.h"

#include "support/message.h"
#include "trace/replay/script.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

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

struct ScriptWriter {
  FILE *file;
  StepCounts *counts;
  ScriptHeader header;
  uint64_t steps_before_epoch, next_measuring;
  uint64_t live_bytes;
  uint64_t most_live_bytes; /* however the steps of this epoch interleave */
  bool has_peaked;

  GArray *blocks;     /* of ScriptedBlock */
  GArray *slot_links; /* of uint32_t: for a vacant slot, the next */
  uint32_t vacant;

  uint32_t *worker_of_thread;
  WorkerPlan workers[SCRIPT_MAX_WORKERS];
  uint32_t free_workers[SCRIPT_MAX_WORKERS];
  uint32_t free_worker_count, ended_threads;

  ScriptEpoch epoch;
  ScriptPart parts[SCRIPT_MAX_WORKERS];
  ScriptStep steps[EPOCH_MAX_STEPS], sorted[EPOCH_MAX_STEPS];
  uint32_t part_of_step[EPOCH_MAX_STEPS], place_of_step[EPOCH_MAX_STEPS];
};

StepCounts step_counts_new(void) {
  return (StepCounts){.steps_of_thread = g_array_new(FALSE, TRUE, sizeof(uint64_t))};
}

void step_counts_add(void *context, const Event *event) {
  StepCounts *counts = context;
  if (event->kind == EVENT_ABANDON) {
    return;
  }
  if (event->thread >= counts->steps_of_thread->len) {
    g_array_set_size(counts->steps_of_thread, event->thread + 1);
  }
  g_array_index(counts->steps_of_thread, uint64_t, event->thread)++;
  counts->steps++;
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

ScriptWriter *writer_open(FILE *file, StepCounts *counts, uint64_t peak_live_bytes) {
  ScriptWriter *writer = g_new0(ScriptWriter, 1);
  writer->blocks = g_array_new(FALSE, TRUE, sizeof(ScriptedBlock));
  writer->slot_links = g_array_new(FALSE, TRUE, sizeof(uint32_t));
  writer->file = file;
  writer->counts = counts;
  writer->header.peak_live_bytes = peak_live_bytes;
  writer->next_measuring = counts->steps / MEASURINGS;
  writer->worker_of_thread =
      g_malloc0_n(counts->steps_of_thread->len, sizeof *writer->worker_of_thread);
  put(writer, &writer->header, 1, sizeof writer->header);
  return writer;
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
  epoch->ends_with_measuring |= writer->steps_before_epoch == writer->counts->steps;
  if (writer->steps_before_epoch >= writer->next_measuring) {
    epoch->ends_with_measuring = true;
    writer->next_measuring = writer->steps_before_epoch + writer->counts->steps / MEASURINGS;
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

static ScriptPart *find_part(ScriptWriter *writer, uint32_t thread) {
  StepCounts *counts = writer->counts;
  if (thread >= counts->steps_of_thread->len ||
      g_array_index(counts->steps_of_thread, uint64_t, thread) == 0) {
    fail(EXIT_FAILURE, "the trace changed while it was being read");
  }
  bool is_new = writer->worker_of_thread[thread] == 0;
  if (is_new) {
    writer->worker_of_thread[thread] = take_worker(writer) + 1;
  }
  uint32_t number = writer->worker_of_thread[thread] - 1;
  WorkerPlan *worker = &writer->workers[number];
  if (worker->part == 0) {
    worker->part = ++writer->epoch.part_count;
    writer->parts[worker->part - 1] =
        (ScriptPart){.worker = number, .starts_thread = is_new && number != 0};
  }
  ScriptPart *part = &writer->parts[worker->part - 1];
  part->ends_thread =
      --g_array_index(counts->steps_of_thread, uint64_t, thread) == 0 && number != 0;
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

static bool may_drift_too_far(const ScriptWriter *writer) {
  uint64_t peak = writer->header.peak_live_bytes;
  uint64_t allowed = peak / DRIFT_DIVISOR > DRIFT_BYTES ? peak / DRIFT_DIVISOR : DRIFT_BYTES;
  return writer->most_live_bytes > peak + allowed;
}

void writer_add(void *context, const Event *event) {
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
  if (!writer->has_peaked && writer->live_bytes == writer->header.peak_live_bytes) {
    writer->has_peaked = true;
    writer->epoch.ends_with_measuring = true;
  }
  if (writer->epoch.ends_with_measuring || writer->epoch.step_count == EPOCH_MAX_STEPS ||
      may_drift_too_far(writer)) {
    end_epoch(writer);
  }
}

void writer_close(ScriptWriter *writer) {
  if (writer->epoch.step_count != 0) {
    end_epoch(writer);
  }
  writer->header.slot_count = writer->slot_links->len;
  check_written(fseek(writer->file, 0, SEEK_SET) == 0);
  put(writer, &writer->header, 1, sizeof writer->header);
  check_written(fflush(writer->file) == 0);
  g_array_unref(writer->blocks);
  g_array_unref(writer->slot_links);
  g_array_unref(writer->counts->steps_of_thread);
  free(writer->worker_of_thread);
  free(writer);
}
