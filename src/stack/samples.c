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

static void count_as_live(SampleTable *table, Sample *sample) {
  sample->is_pending = false;
  add_amount(&open_usage(table, sample->stack)->live, sample->amount);
  table->live_bytes += sample->amount.bytes;
  if (table->live_bytes > table->peak_bytes) {
    table->peak_bytes = table->live_bytes;
    table->depot.log->peak_count++;
  }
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
    add_amount(&open_usage(table, taken.stack)->allocated, allocated);
    if (!taken.is_pending) {
      count_as_live(table, sample);
    }
  }
  lock_release(&table->lock);
}

static Sample make_sample(const void *block, size_t size, uint64_t weight, StackId stack) {
  Amount amount = {(double)weight / (double)size, weight};
  return (Sample){.block = (uintptr_t)block, .amount = amount, .stack = stack};
}

void samples_add(SampleTable *table, const void *block, size_t size, uint64_t weight,
                 StackId stack) {
  Sample sample = make_sample(block, size, weight, stack);
  insert(table, sample, sample.amount);
}

void samples_add_pending(SampleTable *table, const void *block, size_t size, uint64_t weight,
                         StackId stack) {
  Sample sample = make_sample(block, size, weight, stack);
  sample.is_pending = true;
  insert(table, sample, sample.amount);
}

void samples_restore(SampleTable *table, Sample sample) {
  insert(table, sample, (Amount){0, 0});
}

static Sample unlink_sample(SampleTable *table, Sample **link) {
  Sample found = **link;
  (*link)->next = table->spare;
  table->spare = *link;
  *link = found.next;
  uint8_t *filter = samples_filter(table, found.block);
  store_relaxed(filter, (uint8_t)(*filter - (*filter < UINT8_MAX)));
  if (!found.is_pending) {
    add_amount(&open_usage(table, found.stack)->live,
               (Amount){-found.amount.blocks, -found.amount.bytes});
    table->live_bytes -= found.amount.bytes;
  }
  return found;
}

Sample samples_remove(SampleTable *table, const void *block) {
  Sample found = {0};
  lock_acquire(&table->lock);
  Sample **link = bucket_of(table, (uintptr_t)block);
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
  for (size_t i = 0; i < SAMPLE_BUCKET_COUNT; i++) {
    for (Sample **link = &table->buckets[i]; *link != NULL;) {
      if (is_live((*link)->block)) {
        link = &(*link)->next;
      } else {
        unlink_sample(table, link);
      }
    }
  }
  for (size_t i = 0; i < SAMPLE_BUCKET_COUNT; i++) {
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
  for (size_t i = 0; i < SAMPLE_BUCKET_COUNT; i++) {
    for (const Sample *sample = table->buckets[i]; sample != NULL; sample = sample->next) {
      visit(sample, context);
    }
  }
  lock_release(&table->lock);
}

void samples_clear(SampleTable *table) {
  lock_acquire(&table->lock);
  for (size_t i = 0; i < SAMPLE_BUCKET_COUNT; i++) {
    while (table->buckets[i] != NULL) {
      unlink_sample(table, &table->buckets[i]);
    }
  }
  StackLog *log = table->depot.log;
  for (size_t at = sizeof *log, used = load_acquire(&log->used); at < used;) {
    const LogEntry *entry = (const LogEntry *)((const char *)log + at);
    if (entry->kind == ENTRY_STACK) {
      *(Usage *)stack_depot_extra(&table->depot, (StackId)(at / sizeof(uint64_t))) = (Usage){0};
    }
    at += entry->size;
  }
  store_relaxed(&log->lost, 0);
  table->peak_bytes = 0;
  lock_release(&table->lock);
}
