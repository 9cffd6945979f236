#include "alloc/api/observed_resize.h"

#include "alloc/api/alloc.h"
#include "alloc/observe/sampling.h"
#include "alloc/thread/gate.h"

/* Ends the sample at an address, if there is one, and puts it at `to` unless that is NULL. */
static Sample move_sample(const void *from, const void *to) {
  Sample sample = {0};
  SampleTable *table = load_acquire(&watch.samples);
  if (table != NULL && unlikely(samples_may_hold(table, from)) && gate_try_enter()) {
    sample = samples_remove(table, from);
    if (sample.block != 0 && to != NULL) {
      sample.block = (uintptr_t)to;
      samples_restore(table, sample);
    }
    gate_leave();
  }
  return sample;
}

/* The fast path has counted the request down if that left nothing, and perhaps otherwise. */
void observed_resize_begin(ObservedResize *resize, void *block, const Found *found, size_t size,
                           size_t alignment) {
  *resize =
      (ObservedResize){.block = block, .usable = found->size, .size = size, .alignment = alignment};
  resize->has_sample = observed_may_be_sample(*found) && move_sample(block, resize).block != 0;
  bool is_diverted = alloc_is_diverted();
  if (!is_diverted && sampling_passes(size) && local.countdown > (ptrdiff_t)size) {
    local.countdown -= (ptrdiff_t)size;
  } else if ((resize->is_watched = sampling_is_due(size, is_diverted))) {
    resize->weight = sampling_choose(size, local.countdown <= 0).weight;
  }
}

/* A block that will have a sample goes straight to where those lie, and is copied only once. */
void *observed_resize_take(ObservedResize *resize, Request request) {
  bool is_sampled = (resize->has_sample || resize->weight != 0) && request.size <= CLASS_MAX;
  void *block = is_sampled ? observed_take_uncached(request) : NULL;
  resize->is_uncached = block != NULL;
  return block != NULL ? block : observed_allocate_plainly(NULL, request);
}

/* Where every block has had its chance, a resized one is a new block. Otherwise its bytes may be
   older than the samples, and only those that it gains can be told apart. */
static Amount resized_amount(const ObservedResize *resize, Amount old, size_t after,
                             Amount *added) {
  size_t before = resize->usable;
  double share = (double)resize->weight / (double)max_size(resize->size, 1);
  if (load_relaxed(&alloc_published.reply.from_start)) {
    return *added = (Amount){share, resize->weight};
  }
  *added = (Amount){0, (uint64_t)(share * (double)excess_of(after, before))};
  double lost = (double)excess_of(before, after);
  lost *= old.bytes > before ? (double)old.bytes / (double)before : 1;
  size_t bytes = excess_of(old.bytes, (size_t)lost) + added->bytes;
  /* A block that stands for itself alone counts without the room that it was given to grow. */
  bool is_itself = resize->weight == resize->size && old.bytes <= before;
  return (Amount){old.blocks, is_itself ? min_size(bytes, resize->size) : bytes};
}

/* Returns where the block is once it has its sample. */
static void *sample_resized(const ObservedResize *resize, void *block, Sample sample,
                            uintptr_t caller) {
  size_t usable = alloc_usable_size(block);
  Amount added;
  sample.amount = resized_amount(resize, sample.amount, usable, &added);
  sample.stack = added.bytes != 0 ? sampling_capture(caller) : sample.stack;
  if (sample.amount.bytes == 0 || sample.stack == 0) {
    return block;
  }
  if (usable <= CLASS_MAX && !resize->is_uncached) {
    void *uncached = resize->alignment != MAY_NOT_MOVE
                         ? observed_take_uncached(request_of(usable, resize->alignment, false))
                         : NULL;
    if (uncached == NULL) {
      return block;
    }
    memcpy(uncached, block, usable);
    alloc_free(block);
    block = uncached;
  }
  sample.block = (uintptr_t)block;
  sampling_add(sample, added);
  return block;
}

NOINLINE void *observed_resize_end(ObservedResize *resize, void *resized) {
  uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  Sample sample = {0};
  if (unlikely(resize->has_sample)) {
    sample = move_sample(resize, resized == NULL ? resize->block : NULL);
  }
  if (unlikely(resized == NULL) && resize->alignment != MAY_NOT_MOVE) {
    sampling_note_refusal(resize->size, caller);
  } else if (unlikely(resize->has_sample || resize->weight != 0) && resized != NULL) {
    resized = sample_resized(resize, resized, sample, caller);
  }
  if (resize->is_watched) {
    sampling_resume();
  }
  return resized;
}
