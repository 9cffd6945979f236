/* Random allocation checked against a model: each slot records its block's size and fill, so any
   overlap, lost content or missed clearing shows. Threads share the slots, and so each other's
   blocks. */
#pragma once

#include "common.h"

typedef struct Slot {
  bool busy; /* atomically; its holder owns the rest */
  unsigned char fill;
  unsigned char *block;
  size_t usable;
} Slot;

typedef struct Model {
  Slot slots[2048];
  size_t steps;
  size_t steps_between_checks;
  bool may_fail; /* allocations may be refused */
  croft_heap *heap;
  uint64_t next_seed;
} Model;

/* Long blocks are written at their ends and every so often between. */
enum { STRIDE = 32 << 10, PATCH = 512 };

static inline void paint(const Slot *slot) {
  for (size_t at = 0; at < slot->usable; at += STRIDE) {
    memset(slot->block + at, slot->fill, slot->usable - at < STRIDE ? slot->usable - at : PATCH);
  }
}

static inline void check_paint(const Slot *slot, const unsigned char *block, size_t size) {
  for (size_t at = 0; at < size; at += STRIDE) {
    size_t painted = slot->usable - at < STRIDE ? slot->usable - at : PATCH;
    REQUIRE(all_bytes_are(block + at, painted < size - at ? painted : size - at, slot->fill));
  }
}

static inline size_t pick_size(uint64_t *random) {
  size_t roll = random_below(random, 10000);
  if (roll < 9700) {
    return roll < 5000 ? random_below(random, 300) : random_size(random, 6, roll < 9000 ? 12 : 16);
  }
  return roll < 9997 ? random_size(random, 15, 19) : random_size(random, 21, 26);
}

static inline unsigned char *allocate_somehow(Model *model, uint64_t *random, size_t size) {
  croft_heap *heap = random_below(random, 8) == 0 ? model->heap : NULL;
  size_t roll = random_below(random, 10);
  size_t alignment = roll == 0 ? (size_t)1 << random_below(random, size % 64 == 0 ? 23 : 13) : 1;
  unsigned char *block = NULL;
  if (roll == 0) {
    block = (unsigned char *)croft_heap_aligned_alloc(heap, alignment, size);
  } else if (roll < 3) {
    block = (unsigned char *)croft_heap_calloc(heap, 1, size);
    REQUIRE(block == NULL || all_bytes_are(block, size < MIB ? size : MIB, 0));
  } else {
    block = (unsigned char *)croft_heap_malloc(heap, size);
  }
  REQUIRE((uintptr_t)block % alignment == 0);
  return block;
}

static inline void model_step(Model *model, Slot *slot, uint64_t *random, bool draining) {
  size_t size = pick_size(random);
  unsigned char *block = NULL;
  check_paint(slot, slot->block, slot->usable);
  errno = 0;
  if (!draining && random_below(random, 4) == 0) {
    size = random_below(random, 2) ? size : slot->usable + random_below(random, 64);
    block = (unsigned char *)croft_realloc(slot->block, size);
    if (block == NULL) {
      REQUIRE(model->may_fail && errno == ENOMEM && (size > slot->usable || slot->block == NULL));
      return;
    }
    check_paint(slot, block, size < slot->usable ? size : slot->usable);
  } else {
    croft_free(slot->block);
    REQUIRE(errno == 0);
    block = draining ? NULL : allocate_somehow(model, random, size);
    REQUIRE(block != NULL || draining || (model->may_fail && errno == ENOMEM));
  }
  slot->block = block;
  slot->usable = croft_usable_size(block);
  slot->fill = (unsigned char)(1 + random_below(random, 255));
  REQUIRE(block == NULL || (slot->usable >= size && (uintptr_t)block % 16 == 0));
  paint(slot);
}

static inline void *model_run(void *argument) {
  Model *model = (Model *)argument;
  uint64_t random = __atomic_add_fetch(&model->next_seed, 1, __ATOMIC_RELAXED);
  for (size_t step = 1; step <= model->steps; step++) {
    Slot *slot = &model->slots[random_below(&random, COUNT_OF(model->slots))];
    if (!__atomic_exchange_n(&slot->busy, true, __ATOMIC_ACQUIRE)) {
      /* Every fourth stretch mostly frees, so that the heap shrinks as well as grows. */
      model_step(model, slot, &random, step / 4096 % 4 == 3 && step % 16 != 0);
      __atomic_store_n(&slot->busy, false, __ATOMIC_RELEASE);
    }
    if (step % model->steps_between_checks == 0) {
      croft_verify();
    }
    if (random_below(&random, 20000) == 0) {
      croft_trim(random_below(&random, MIB));
      croft_stats figures = stats();
      REQUIRE(figures.held == figures.in_use + figures.cached + figures.holes + figures.idle);
    }
  }
  return NULL;
}

/* Frees all that is left, and requires that nothing has leaked. */
static inline void model_finish(Model *model, size_t in_use_before) {
  for (size_t i = 0; i < COUNT_OF(model->slots); i++) {
    check_paint(&model->slots[i], model->slots[i].block, model->slots[i].usable);
    croft_free(model->slots[i].block);
  }
  REQUIRE(model->heap == NULL || croft_heap_used(model->heap) == 0);
  croft_heap_destroy(model->heap);
  croft_trim(0);
  croft_verify();
  REQUIRE(stats().in_use == in_use_before);
}
