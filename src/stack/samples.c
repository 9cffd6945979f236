#include "stack/samples.h"

#include "os/memory.h"

/* Samples are mapped this many at a time. */
enum { SAMPLE_BATCH = 4096 };

static Sample **bucket_of(SampleTable *table, uintptr_t block) {
  return &table->buckets[(block * 0x9e3779b97f4a7c15 >> 32) % SAMPLE_BUCKET_COUNT];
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
  if (table->fresh_count == 0) {
    table->fresh = os_map(SAMPLE_BATCH * sizeof(Sample));
    table->fresh_count = table->fresh == NULL ? 0 : SAMPLE_BATCH;
  }
  return table->fresh_count == 0 ? NULL : &table->fresh[--table->fresh_count];
}

static void add_amount(Amount *total, Amount amount) {
  *total = (Amount){total->blocks + amount.blocks, total->bytes + amount.bytes};
}

static void insert(SampleTable *table, Sample taken, Amount allocated) {
  lock_acquire(&table->lock);
  Sample *sample = new_sample(table);
  if (sample != NULL) {
    *sample = taken;
    sample->next = *bucket_of(table, taken.block);
    *bucket_of(table, taken.block) = sample;
    uint8_t *filter = samples_filter(table, taken.block);
    store_relaxed(filter, (uint8_t)(*filter + (*filter < UINT8_MAX)));
    Usage *usage = open_usage(table, taken.stack);
    add_amount(&usage->allocated, allocated);
    add_amount(&usage->live, taken.amount);
    table->live_bytes += taken.amount.bytes;
    if (table->live_bytes > table->peak_bytes) {
      table->peak_bytes = table->live_bytes;
      table->depot.log->peak_count++;
    }
  }
  lock_release(&table->lock);
}

void samples_add(SampleTable *table, const void *block, size_t size, uint64_t weight,
                 StackId stack) {
  Amount amount = {(double)weight / (double)size, weight};
  insert(table, (Sample){.block = (uintptr_t)block, .amount = amount, .stack = stack}, amount);
}

void samples_restore(SampleTable *table, Sample sample) {
  insert(table, sample, (Amount){0, 0});
}

Sample samples_remove(SampleTable *table, const void *block) {
  Sample found = {0};
  lock_acquire(&table->lock);
  Sample **link = bucket_of(table, (uintptr_t)block);
  while (*link != NULL && (*link)->block != (uintptr_t)block) {
    link = &(*link)->next;
  }
  if (*link != NULL) {
    found = **link;
    (*link)->next = table->spare;
    table->spare = *link;
    *link = found.next;
    uint8_t *filter = samples_filter(table, found.block);
    store_relaxed(filter, (uint8_t)(*filter - (*filter < UINT8_MAX)));
    add_amount(&open_usage(table, found.stack)->live,
               (Amount){-found.amount.blocks, -found.amount.bytes});
    table->live_bytes -= found.amount.bytes;
  }
  lock_release(&table->lock);
  return found;
}
