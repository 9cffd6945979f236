#include "alloc/observe/sampling.h"

#include "alloc/api/heap.h"
#include "alloc/api/serve.h"
#include "alloc/thread/registry.h"
#include "os/memory.h"
#include "stack/unwind.h"

#include <errno.h>
#include <string.h>

/* Room for the frames of this file and of the unwinder, which are cut off. */
enum { OWN_FRAMES_MAX = 8 };

static RemoteReply *const reply = &alloc_published.reply;

static COLD void make_table(void) {
  size_t capacity = min_size(stack_depot_capacity(), REMOTE_LOG_CAPACITY);
  size_t size = sizeof(SampleTable) + capacity;
  SampleTable *table = os_map(size);
  Heap *heap = table != NULL ? heap_create() : NULL;
  if (heap == NULL) {
    if (table != NULL) {
      os_unmap(table, size);
    }
    store_relaxed(&reply->failed, true);
    return;
  }
  os_advise_huge(table, size, false);
  stack_depot_start(&table->depot, table + 1, capacity, sizeof(Usage));
  heap->walkers = 1; /* which keeps its blocks out of caches */
  store_relaxed(&watch.heap, heap);
  store_release(&watch.samples, table);
  store_release(&reply->log, (uintptr_t)table->depot.log);
}

/* NULL if there is no memory for it. */
static SampleTable *need_table(void) {
  static Lock lock;
  if (unlikely(load_acquire(&watch.samples) == NULL) && !load_relaxed(&reply->failed)) {
    int saved = errno;
    lock_acquire(&lock);
    if (watch.samples == NULL) {
      make_table();
    }
    lock_release(&lock);
    errno = saved;
  }
  return load_acquire(&watch.samples);
}

/* The stack from the return address `caller` outward, or zero if there is no room for it. */
static NOINLINE StackId capture(SampleTable *table, uintptr_t caller) {
  uintptr_t frames[OWN_FRAMES_MAX + MAX_STACK_DEPTH];
  size_t wanted = clamp_size(load_relaxed(&alloc_published.request.depth), 1, MAX_STACK_DEPTH);
  size_t depth = unwind(frames, OWN_FRAMES_MAX + wanted, OWN_FRAMES_KEPT), own = 0;
  while (own < depth && frames[own] != caller) {
    own++;
  }
  if (own == depth) { /* as in a static program that has no index of its unwind tables */
    return stack_depot_put(&table->depot, &caller, 1);
  }
  return stack_depot_put(&table->depot, frames + own, min_size(depth - own, wanted));
}

/* NULL leaves the request to the ordinary path. */
static void *allocate_sample(Request request, uint64_t weight, uintptr_t caller) {
  if (local.depth != 0 || !gate_try_enter()) {
    return NULL;
  }
  SampleTable *table = need_table();
  StackId stack = table != NULL ? capture(table, caller) : 0;
  gate_leave();
  int saved = errno;
  bool is_cacheable = request.size <= CLASS_MAX;
  void *block = stack != 0 && !is_cacheable ? alloc_serve(NULL, request) : NULL;
  if (stack != 0 && gate_try_enter()) {
    if (is_cacheable) {
      Request rounded =
          request_of(rounded_size(request.size), request_alignment(request), request.zeroed);
      block = alloc_serve(watch.heap, rounded);
    }
    if (block != NULL) {
      samples_add(table, block, request.size, weight, stack);
    }
    gate_leave();
  }
  errno = saved;
  watch_note_sample();
  return block;
}

/* Gives the thread its own countdown back, and returns the bytes that it has allocated since it was
   armed, before this request. */
static size_t disarm(Watched *watched, size_t size, bool is_counted_down) {
  local.countdown += is_counted_down ? (ptrdiff_t)size : 0;
  uint32_t epoch = load_relaxed(&watch.epoch);
  if (local.watch_epoch != epoch) {
    local.watch_epoch = epoch;
    *watched = (Watched){0};
  }
  ptrdiff_t passed = watched->span - (local.countdown > 0 ? local.countdown : 1);
  local.countdown += watched->withheld;
  watched->span = watched->withheld = 0;
  return passed > 0 ? (size_t)passed : 0;
}

static void arm(Watched *watched, bool is_sampling) {
  ptrdiff_t distance = is_sampling ? watched->sampler.countdown : PTRDIFF_MAX;
  watched->span = distance < local.countdown ? distance : local.countdown;
  watched->withheld = local.countdown - watched->span;
  local.countdown = watched->span;
}

/* What the fast path would have done, and then the slow one. */
static void *allocate_plainly(Heap *heap, Request request) {
  void *block = NULL;
  if (heap == NULL && request.size <= CLASS_MAX && request_alignment(request) == 1 &&
      local.countdown > 0 && bin_pop(&local.cache->bins[class_of(request.size)], &block)) {
    return request.zeroed ? memset(block, 0, request.size) : block;
  }
  return alloc_serve(heap, request);
}

/* Blocks of a first-class heap are not sampled, since they can go without being freed. */
static void *allocate_watched(Heap *heap, Request request, bool is_diverted, uintptr_t caller) {
  Watched *watched = &local.cache->watched;
  size_t size = request.size, passed = disarm(watched, size, !is_diverted && size <= CLASS_MAX);
  local.countdown -= size <= CLASS_MAX ? (ptrdiff_t)size : 0;
  if (load_relaxed(&watch.is_counting)) {
    __atomic_add_fetch(&reply->counted_bytes, passed + size, __ATOMIC_RELAXED);
  }
  bool is_sampling = load_acquire(&watch.is_sampling);
  void *block = NULL;
  if (is_sampling) {
    watched->sampler.countdown -= (int64_t)passed;
    uint64_t weight = sampler_weigh(&watched->sampler, size, load_relaxed(&reply->interval));
    if (weight != 0 && size != 0 && heap == NULL) {
      block = allocate_sample(request, weight, caller);
    }
  }
  block = block != NULL ? block : allocate_plainly(heap, request);
  arm(watched, is_sampling);
  return block;
}

NOINLINE void *sampling_allocate(Heap *heap, Request request) {
  bool is_diverted = alloc_is_diverted();
  if (!is_diverted && request.size <= CLASS_MAX && local.countdown > 0 &&
      local.watch_epoch == load_relaxed(&watch.epoch)) {
    return alloc_serve(heap, request); /* a miss in the cache, and no more */
  }
  registry_attach();
  watch_attend();
  if (is_diverted) {
    watch_note_diversion();
  }
  if (!load_relaxed(&watch.is_on) || !local_has_cache() || request.size > PTRDIFF_MAX) {
    return allocate_plainly(heap, request);
  }
  return allocate_watched(heap, request, is_diverted, (uintptr_t)__builtin_return_address(0));
}

/* Of a large block that is older than the samples, only the growth counts. */
NOINLINE void sampling_note_resize(Sample old, size_t old_size, const void *resized, size_t size) {
  if (resized == NULL && old.block != 0) {
    samples_restore(watch.samples, old);
  }
  if (resized == NULL || size <= CLASS_MAX) {
    return;
  }
  size = rounded_size(size);
  if (load_relaxed(&watch.is_counting)) {
    __atomic_add_fetch(&reply->counted_bytes, excess_of(size, old_size), __ATOMIC_RELAXED);
  }
  bool is_older = old_size > CLASS_MAX && !load_relaxed(&reply->from_start);
  size_t unseen = old.block != 0 ? excess_of(old_size, old.amount.bytes) : is_older ? old_size : 0;
  SampleTable *table = old.block != 0 || load_relaxed(&watch.is_sampling) ? need_table() : NULL;
  if (table != NULL && size > unseen) {
    StackId stack =
        old.block != 0 ? old.stack : capture(table, (uintptr_t)__builtin_return_address(0));
    if (stack != 0) {
      samples_add(table, resized, size - unseen, size - unseen, stack);
    }
  }
}
