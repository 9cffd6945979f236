#include "preload/profile/census.h"

#include "os/array.h"
#include "preload/channel.h"
#include "preload/profile/collector.h"

#include <sys/syscall.h>
#include <unistd.h>

/* libgc's own kinds. */
enum { KIND_ATOMIC, KIND_NORMAL, KIND_UNCOLLECTABLE, KIND_ATOMIC_UNCOLLECTABLE };

/* As many as libgc takes in its usual build. Objects that only a later one holds get no root. */
enum { MAX_ROOTS = 2048 };

/* Anyone claims an entry by setting its `start`, which is inverted to hide it from the collector.
 * An entry is whole once its `end` is set too. No lock: a thread may be stopped at any point. */
static CensusRoot roots[MAX_ROOTS];

void census_add_root(uintptr_t start, uintptr_t end) {
  census_remove_roots(start, end);
  for (CensusRoot *root = roots; root < roots + MAX_ROOTS; root++) {
    if (root->start == 0 && __sync_bool_compare_and_swap(&root->start, 0, ~start)) {
      store_release(&root->end, ~end);
      return;
    }
  }
}

void census_remove_roots(uintptr_t start, uintptr_t end) {
  for (CensusRoot *root = roots; root < roots + MAX_ROOTS; root++) {
    uint64_t hidden_end = load_acquire(&root->end);
    if (hidden_end != 0 && ~root->start >= start && ~hidden_end <= end &&
        __sync_bool_compare_and_swap(&root->end, hidden_end, 0)) {
      store_release(&root->start, 0);
    }
  }
}

static void list_roots(Array *list) {
  for (const CensusRoot *root = roots; root < roots + MAX_ROOTS; root++) {
    CensusRoot *copy = root->end == 0 ? NULL : array_push(list, sizeof *copy);
    if (copy != NULL) {
      *copy = (CensusRoot){~root->start, ~root->end};
    }
  }
}

static void list_object(void *object, size_t size, void *list) {
  Array *runs = list;
  int kind = collector.GC_get_kind_and_size(object, NULL);
  CensusRun next = {(uintptr_t)object, size, 1,
                    kind != KIND_ATOMIC && kind != KIND_ATOMIC_UNCOLLECTABLE,
                    kind == KIND_UNCOLLECTABLE || kind == KIND_ATOMIC_UNCOLLECTABLE};
  CensusRun *run = runs->count == 0 ? NULL : (CensusRun *)runs->items + runs->count - 1;
  if (run != NULL && run->start + run->count * size == next.start && run->object_size == size &&
      run->has_pointers == next.has_pointers && run->is_uncollectable == next.is_uncollectable &&
      run->count < UINT32_MAX) {
    run->count++;
  } else if ((run = array_push(runs, sizeof *run)) != NULL) {
    *run = next;
  }
}

static void list_sample(const Sample *sample, void *list) {
  CensusSample *copy = array_push(list, sizeof *copy);
  if (copy != NULL) {
    *copy = (CensusSample){~sample->block, sample->amount.bytes, sample->stack};
  }
}

void census_take(SampleTable *table, uintptr_t stack) {
  Array runs = {0}, samples = {0}, ranges = {0};
  collector.GC_enumerate_reachable_objects_inner(list_object, &runs);
  samples_visit(table, list_sample, &samples);
  list_roots(&ranges);
  HeapCensus census = {.run_count = runs.count,
                       .sample_count = samples.count,
                       .root_count = ranges.count,
                       .collector = (uintptr_t)collector.GC_base,
                       .inspector = (uintptr_t)census_take,
                       .stack = stack,
                       .thread = syscall(SYS_gettid)};
  struct iovec parts[] = {{&census, sizeof census},
                          {runs.items, runs.count * sizeof(CensusRun)},
                          {samples.items, samples.count * sizeof(CensusSample)},
                          {ranges.items, ranges.count * sizeof(CensusRoot)}};
  channel_ask(TOPIC_CENSUS, parts, COUNT_OF(parts), -1);
  array_free(&runs);
  array_free(&samples);
  array_free(&ranges);
}
