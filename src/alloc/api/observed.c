#include "alloc/api/observed.h"

#include "alloc/api/heap.h"
#include "alloc/api/serve.h"
#include "alloc/observe/guard.h"
#include "alloc/observe/sampling.h"
#include "alloc/purge/upkeep.h"
#include "alloc/thread/registry.h"

#include <errno.h>
#include <string.h>

#define CALLER ((uintptr_t)__builtin_return_address(0))

/* Inside the gate. NULL if there is no memory for it. */
static Heap *need_sample_heap(void) {
  static Lock lock;
  if (unlikely(load_acquire(&watch.heap) == NULL)) {
    lock_acquire(&lock);
    Heap *heap = watch.heap == NULL ? heap_create() : NULL;
    if (heap != NULL) {
      heap->walkers = 1; /* which keeps its blocks out of caches */
      store_release(&watch.heap, heap);
    }
    lock_release(&lock);
  }
  return load_acquire(&watch.heap);
}

void *observed_take_uncached(Request request) {
  int saved = errno;
  void *block = NULL;
  if (request.size > CLASS_MAX) {
    block = alloc_serve(NULL, request);
  } else if (gate_try_enter()) {
    Heap *heap = need_sample_heap();
    request.size = rounded_size(request.size);
    block = heap != NULL ? alloc_serve(heap, request) : NULL;
    gate_leave();
  }
  errno = saved;
  return block;
}

static NOINLINE void *allocate_sample(Request request, uint64_t weight, uintptr_t caller) {
  StackId stack = sampling_capture(caller);
  void *block = stack != 0 ? observed_take_uncached(request) : NULL;
  if (block != NULL) {
    Amount amount = {(double)weight / (double)request.size, weight};
    sampling_add((Sample){.block = (uintptr_t)block, .amount = amount, .stack = stack}, amount);
  }
  return block;
}

void *observed_allocate_plainly(Heap *heap, Request request) {
  void *block = NULL;
  if (heap == NULL && request.size <= CLASS_MAX && request_alignment(request) == 1 &&
      local.countdown > 0 && bin_pop(&local.cache->bins[class_of(request.size)], &block)) {
    return request.zeroed ? memset(block, 0, request.size) : block;
  }
  return alloc_serve(heap, request);
}

static NOINLINE void *allocate_watched(Heap *heap, Request request, bool is_diverted,
                                       uintptr_t caller) {
  if (!sampling_is_due(request.size, is_diverted)) {
    upkeep_hurry();
    return observed_allocate_plainly(heap, request);
  }
  SamplingChoice choice = sampling_choose(request.size, !is_diverted);
  void *block = NULL;
  if (heap == NULL && request.size != 0) {
    block = choice.weight != 0  ? allocate_sample(request, choice.weight, caller)
            : choice.is_guarded ? guard_allocate(request, caller)
                                : NULL;
  }
  block = block != NULL ? block : observed_allocate_plainly(heap, request);
  sampling_resume();
  return block;
}

NOINLINE void *observed_allocate(Heap *heap, Request request) {
  bool is_diverted = alloc_is_diverted();
  void *block = !is_diverted && sampling_passes(request.size)
                    ? alloc_serve(heap, request)
                    : allocate_watched(heap, request, is_diverted, CALLER);
  if (unlikely(block == NULL) && heap == NULL) { /* a first-class heap's limit is its own */
    sampling_note_refusal(request.size, CALLER);
  }
  return block;
}
