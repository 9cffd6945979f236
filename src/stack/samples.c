#include "stack/samples.h"

#include "os/memory.h"
#include "os/system.h"

/* A sweep visits every bucket, so they start few. */
enum { FIRST_BUCKETS = 64 };

SampleTable *samples_create(size_t log_capacity, size_t extra) {
  SampleTable *table = os_map(sizeof *table);
  if (table != NULL && !stack_depot_start_privately(&table->depot, log_capacity, extra)) {
    os_unmap(table, sizeof *table);
    return NULL;
  }
  return table;
}

void samples_destroy(SampleTable *table) {
  for (Sample *batch; (batch = table->batch) != NULL;) {
    table->batch = batch->next;
    os_unmap(batch, SAMPLE_BATCH * sizeof(Sample));
  }
  if (table->buckets != NULL) {
    os_unmap(table->buckets, table->bucket_count * sizeof(Sample *));
  }
  stack_depot_close(&table->depot);
  os_unmap(table, sizeof *table);
}

static Sample **bucket_of(SampleTable *table, uintptr_t block) {
  return &table->buckets[(block * 0x9e3779b97f4a7c15 >> 32) & (table->bucket_count - 1)];
}

/* Under the lock: a stack's usage, ready to be changed. */
static Usage *open_usage(SampleTable *table, StackId stack) {
  Usage *usage = stack_depot_extra(&table->depot, stack);
  usage->saved = usage_at_peak(usage, table->depot.log);
  usage->saved_at = table->depot.log->peak_count;
  return usage;
}

static Sample *new_sample(SampleTable *table) {
  Sample *sample = table->spare;
  if (sample != NULL) {
    table->spare = sample->next;
    return sample;
  }
  Sample *batch = table->fresh_count == 0 ? os_map(SAMPLE_BATCH * sizeof(Sample)) : NULL;
  if (batch != NULL) {
    batch->next = table->batch;
    table->batch = batch;
    table->fresh_count = SAMPLE_BATCH - 1;
  }
  return table->fresh_count == 0 ? NULL : &table->batch[SAMPLE_BATCH - table->fresh_count--];
}

static void add_amount(Amount *total, Amount amount) {
  *total = (Amount){total->blocks + amount.blocks, total->bytes + amount.bytes};
}

/* A block without a gauge is part of the peak if the gauges still stand there. */
static void count_as_live(SampleTable *table, Sample *sample) {
  StackLog *log = table->depot.log;
  sample->is_pending = false;
  if (sample->stack != 0) {
    add_amount(&open_usage(table, sample->stack)->live, sample->amount);
  }
  table->live_bytes += sample->gauge;
  if (table->live_bytes + (sample->gauge == 0) > log->peak_bytes) {
    log->peak_bytes = table->live_bytes;
    log->peak_time = os_now();
    log->peak_count++;
  }
}

static void link_sample(SampleTable *table, Sample *sample) {
  Sample **bucket = bucket_of(table, sample->block);
  sample->next = *bucket;
  *bucket = sample;
}

/* Without memory for more buckets, the chains grow longer. */
static void grow_buckets(SampleTable *table) {
  Sample **old = table->buckets;
  size_t old_count = table->bucket_count, count = max_size(2 * old_count, FIRST_BUCKETS);
  Sample **buckets = os_map(count * sizeof(Sample *));
  if (buckets == NULL) {
    return;
  }
  table->buckets = buckets;
  table->bucket_count = count;
  for (size_t i = 0; i < old_count; i++) {
    for (Sample *sample = old[i], *next; sample != NULL; sample = next) {
      next = sample->next;
      link_sample(table, sample);
    }
  }
  if (old != NULL) {
    os_unmap(old, old_count * sizeof(Sample *));
  }
}

static void insert(SampleTable *table, Sample taken, bool is_new, Amount allocated) {
  lock_acquire(&table->lock);
  if (table->count == table->bucket_count) {
    grow_buckets(table);
  }
  Sample *sample = table->buckets != NULL ? new_sample(table) : NULL;
  if (sample != NULL) {
    *sample = taken;
    link_sample(table, sample);
    table->count++;
    uint8_t *filter = samples_filter(table, taken.block);
    store_relaxed(filter, (uint8_t)(*filter + (*filter < UINT8_MAX)));
    table->depot.log->gauged += is_new;
    if (is_new && taken.stack != 0) {
      add_amount(&open_usage(table, taken.stack)->allocated, allocated);
    }
    if (!taken.is_pending) {
      count_as_live(table, sample);
    }
  } else {
    __atomic_add_fetch(&table->depot.log->lost, 1, __ATOMIC_RELAXED);
  }
  lock_release(&table->lock);
}

void samples_insert(SampleTable *table, Sample sample) {
  insert(table, sample, true, sample.amount);
}

void samples_carry(SampleTable *table, Sample sample, Amount allocated) {
  insert(table, sample, allocated.bytes != 0, allocated);
}

void samples_add(SampleTable *table, const void *block, size_t size, uint64_t weight,
                 StackId stack) {
  Amount amount = {(double)weight / (double)size, weight};
  samples_insert(
      table,
      (Sample){.block = (uintptr_t)block, .amount = amount, .gauge = weight, .stack = stack});
}

void samples_restore(SampleTable *table, Sample sample) {
  insert(table, sample, false, (Amount){0, 0});
}

static Sample unlink_sample(SampleTable *table, Sample **link) {
  Sample found = **link;
  **link = (Sample){.next = table->spare};
  table->spare = *link;
  *link = found.next;
  uint8_t *filter = samples_filter(table, found.block);
  store_relaxed(filter, (uint8_t)(*filter - (*filter < UINT8_MAX)));
  table->count--;
  table->live_bytes -= found.is_pending ? 0 : found.gauge;
  if (!found.is_pending && found.stack != 0) {
    add_amount(&open_usage(table, found.stack)->live,
               (Amount){-found.amount.blocks, -found.amount.bytes});
  }
  return found;
}

Sample samples_remove(SampleTable *table, const void *block) {
  Sample found = {0};
  lock_acquire(&table->lock);
  Sample *none = NULL, **link = table->count != 0 ? bucket_of(table, (uintptr_t)block) : &none;
  while (*link != NULL && (*link)->block != (uintptr_t)block) {
    link = &(*link)->next;
  }
  if (*link != NULL) {
    found = unlink_sample(table, link);
  }
  lock_release(&table->lock);
  return found;
}

void samples_sweep(SampleTable *table, bool (*is_live)(uintptr_t block)) {
  lock_acquire(&table->lock);
  for (size_t i = 0; i < table->bucket_count; i++) {
    for (Sample **link = &table->buckets[i]; *link != NULL;) {
      if (is_live((*link)->block)) {
        link = &(*link)->next;
      } else {
        unlink_sample(table, link);
      }
    }
  }
  for (size_t i = 0; i < table->bucket_count; i++) {
    for (Sample *sample = table->buckets[i]; sample != NULL; sample = sample->next) {
      if (sample->is_pending) {
        count_as_live(table, sample);
      }
    }
  }
  lock_release(&table->lock);
}

void samples_visit(SampleTable *table, void (*visit)(const Sample *, void *), void *context) {
  lock_acquire(&table->lock);
  for (size_t i = 0; i < table->bucket_count; i++) {
    for (const Sample *sample = table->buckets[i]; sample != NULL; sample = sample->next) {
      if (sample->stack != 0) {
        visit(sample, context);
      }
    }
  }
  lock_release(&table->lock);
}

void samples_clear(SampleTable *table) {
  lock_acquire(&table->lock);
  for (size_t i = 0; i < table->bucket_count; i++) {
    while (table->buckets[i] != NULL) {
      unlink_sample(table, &table->buckets[i]);
    }
  }
  StackLog *log = table->depot.log;
  for (StackId id = 0; (id = log_stack_after(log, table->depot.capacity, id)) != 0;) {
    *(Usage *)stack_depot_extra(&table->depot, id) = (Usage){0};
  }
  store_relaxed(&log->lost, 0);
  log->peak_bytes = log->gauged = 0;
  lock_release(&table->lock);
}
