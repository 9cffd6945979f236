#include "player/heap.h"

#include "classic/classic.h"
#include "os/lock.h"
#include "workloads/child/child.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static void **slots;
static ClassicHeap *classic_heap;
static Lock classic_lock;

void heap_open(const char *classic, size_t slot_count) {
  slots = scratch(slot_count, sizeof *slots);
  if (classic != NULL && (classic_heap = classic_open(classic, CLASSIC_USUAL_BREAK)) == NULL) {
    errx(EXIT_FAILURE, "cannot make a heap for the classic allocator '%s'", classic);
  }
}

static void *call_libc(const ScriptStep *step, void *block) {
  switch (step->kind) {
  case STEP_MALLOC:
    return malloc(step->size);
  case STEP_FREE:
    free(block);
    return NULL;
  case STEP_CALLOC:
    return calloc(1, step->size);
  case STEP_REALLOC:
    return realloc(block, max_size(step->size, 1)); /* the trace says that the block lived on */
  default: {
    size_t alignment = max_size((size_t)1 << step->detail, sizeof(void *));
    return posix_memalign(&block, alignment, step->size) == 0 ? block : NULL;
  }
  }
}

/* These have no memalign, so an aligned block is one with room to be aligned in. */
static NOINLINE void *call_classic(const ScriptStep *step, void *block) {
  lock_acquire(&classic_lock);
  if (step->kind == STEP_FREE) {
    classic_free(classic_heap, block);
  } else if (step->kind == STEP_REALLOC) {
    block = classic_realloc(classic_heap, block, step->size);
  } else {
    size_t padding = step->kind == STEP_ALIGNED ? ((size_t)1 << step->detail) - 1 : 0;
    block = classic_malloc(classic_heap, step->size + padding);
  }
  lock_release(&classic_lock);
  return step->kind == STEP_CALLOC && block != NULL ? memset(block, 0, step->size) : block;
}

void heap_perform(const ScriptStep *step) {
  void **slot = &slots[step->slot];
  char *block = likely(classic_heap == NULL) ? call_libc(step, *slot) : call_classic(step, *slot);
  if (step->kind == STEP_FREE) {
    return;
  }
  *slot = block;
  size_t size = step->size;
  if (size == 0) {
    return;
  }
  if (unlikely(block == NULL)) {
    errx(EXIT_FAILURE, "out of memory for a block of %zu bytes%s", size,
         classic_heap != NULL ? " (a classic heap ends at 2 GiB)" : "");
  }
  size_t touched = step->kind == STEP_REALLOC ? (size_t)step->detail * TOUCH_STRIDE : 0;
  for (size_t offset = touched; offset < size; offset += TOUCH_STRIDE) {
    block[offset] = 1;
  }
  block[size - 1] = 1;
}

size_t heap_growth(void) {
  return classic_heap != NULL ? classic_peak_growth(classic_heap) : resident().heap;
}
