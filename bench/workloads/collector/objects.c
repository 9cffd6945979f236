/* Heaps that are not trees: large blocks, strings, one long list, tables, finalized objects. */
#include "workloads/child/sizes.h"
#include "workloads/collector/jobs.h"

#include <err.h>
#include <gc/gc.h>
#include <stdlib.h>
#include <string.h>

static void *pointers_new(size_t count) {
  return required(GC_MALLOC(count * sizeof(void *)));
}

static uint64_t *box_new(uint64_t value) {
  uint64_t *box = required(GC_MALLOC_ATOMIC(sizeof *box));
  *box = value;
  return box;
}

/* The same requests as the malloc disciplines make, and likewise never touched. */
uint64_t run_large_churn(void) {
  size_t count = setting_count("slots");
  size_t steps = setting_count("steps");
  bool atomic = setting_is("discipline", "atomic");
  bool frees = setting_is("discipline", "free");
  void **slots = pointers_new(count);
  Sizes sizes = sizes_from_settings();
  Random random = {1};
  uint64_t requested = 0;
  uint64_t start = nanoseconds();
  for (size_t step = 0; step < steps; step++) {
    void **slot = &slots[random_below(&random, count)];
    size_t size = sizes_draw(sizes, &random);
    if (frees) {
      GC_FREE(*slot);
    }
    *slot = NULL;
    *slot = required(atomic ? GC_MALLOC_ATOMIC(size) : GC_MALLOC(size));
    requested += size;
  }
  report_real("step_s", seconds_since(start) / (double)steps);
  return requested;
}

typedef struct BoxedArray {
  size_t length;
  uint64_t *items[];
} BoxedArray;

/* Each large block must arrive cleared, and holds in its last word the only pointer to a box. */
uint64_t run_gc_large(void) {
  size_t count = setting_count("slots");
  bool frees = setting_is("frees", "yes");
  BoxedArray **slots = pointers_new(count);
  Sizes sizes = sizes_from_settings();
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = setting_count("steps"); step > 0; step--) {
    BoxedArray **slot = &slots[random_below(&random, count)];
    sum += *slot != NULL ? *(*slot)->items[(*slot)->length - 1] : 0;
    if (frees) {
      GC_FREE(*slot);
    }
    size_t length = sizes_draw(sizes, &random) / sizeof(void *);
    BoxedArray *array = *slot = pointers_new(1 + length);
    if (array->length != 0 || array->items[length / 2] != NULL ||
        array->items[length - 1] != NULL) {
      errx(EXIT_FAILURE, "GC_malloc returned memory that is not zero");
    }
    array->length = length;
    array->items[length / 2] = array->items[length - 1] = box_new(step);
  }
  return sum;
}

uint64_t run_gc_strings(void) {
  size_t count = setting_count("slots");
  unsigned char **slots = pointers_new(count);
  Sizes sizes = sizes_from_settings();
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = setting_count("steps"); step > 0; step--) {
    unsigned char **slot = &slots[random_below(&random, count)];
    sum += *slot != NULL ? **slot : 0;
    size_t size = sizes_draw(sizes, &random);
    *slot = memset(required(GC_MALLOC_ATOMIC(size)), (int)(step % 256), size);
  }
  return sum;
}

typedef struct QueueLink {
  struct QueueLink *next;
  uint64_t *payload;
} QueueLink;

/* The oldest object is always the next to die, and the marker has one long chain to follow. */
uint64_t run_gc_queue(void) {
  size_t length = setting_count("length");
  size_t steps = setting_count("steps");
  QueueLink *oldest = required(GC_MALLOC(sizeof *oldest));
  QueueLink *newest = oldest;
  uint64_t sum = 0;
  for (size_t step = 0; step < steps; step++) {
    newest->payload = box_new(step);
    newest->next = required(GC_MALLOC(sizeof *newest));
    newest = newest->next;
    if (step >= length) {
      QueueLink *done = oldest;
      sum += *done->payload;
      oldest = done->next;
      done->next = NULL; /* Or one stray pointer to it would keep all that came after. */
    }
  }
  return sum;
}

/* An interpreter's arrays: each doubles by GC_realloc as it fills with boxes, then is dropped. */
uint64_t run_gc_tables(void) {
  enum { FIRST_CAPACITY = 4 };
  size_t count = setting_count("slots");
  size_t longest = setting_count("length");
  BoxedArray **slots = pointers_new(count);
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = setting_count("steps"); step > 0; step--) {
    BoxedArray **slot = &slots[random_below(&random, count)];
    sum += *slot != NULL ? *(*slot)->items[(*slot)->length / 2] : 0;
    BoxedArray *array = pointers_new(1 + FIRST_CAPACITY);
    size_t length = random_scale_free(&random, 1, longest);
    for (size_t capacity = FIRST_CAPACITY; array->length < length; array->length++) {
      if (array->length == capacity) {
        capacity *= 2;
        array = required(GC_REALLOC(array, (1 + capacity) * sizeof(void *)));
      }
      array->items[array->length] = box_new(step + array->length);
    }
    *slot = array;
  }
  return sum;
}

static void count_finalized(void *object, void *counter) {
  (void)object;
  ++*(uint64_t *)counter;
}

/* Handles, each with a finalizer and a weak reference to it, as a binding to a C library has. */
uint64_t run_gc_finalizers(void) {
  static uint64_t finalized;
  size_t count = setting_count("slots");
  uint64_t **handles = pointers_new(count);
  void ***weak = pointers_new(count);
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = setting_count("steps"); step > 0; step--) {
    size_t i = random_below(&random, count);
    if (handles[i] != NULL && *weak[i] != handles[i]) {
      errx(EXIT_FAILURE, "a weak reference to a live object was cleared");
    }
    sum += handles[i] != NULL ? *handles[i] : 0;
    handles[i] = box_new(step);
    GC_REGISTER_FINALIZER_NO_ORDER(handles[i], count_finalized, &finalized, NULL, NULL);
    weak[i] = required(GC_MALLOC_ATOMIC(sizeof(void *)));
    *weak[i] = handles[i];
    GC_GENERAL_REGISTER_DISAPPEARING_LINK(weak[i], handles[i]);
  }
  report_count("finalized", finalized);
  return sum;
}
