#include "alloc/api/realloc.h"

#include "alloc/api/alloc.h"
#include "alloc/api/copy.h"
#include "alloc/api/foreign.h"
#include "alloc/api/observed_resize.h"
#include "alloc/arena/extent.h"
#include "alloc/purge/upkeep.h"
#include "alloc/thread/registry.h"

#include <errno.h>

/* From here, a growing block is cheaper to remap than to copy. */
#define GROWING_MAPPING_FROM (8 * MIB)

/* A block that has to move gains at least an eighth, so that small steps copy a linear total. */
static size_t successor_size(size_t usable, size_t size) {
  return size > usable ? max_size(size, usable + usable / 8) : size;
}

/* A block stays as it is while the request uses most of it. */
static bool still_suits(size_t usable, size_t size) {
  return size <= usable && usable - size <= max_size(usable / 4, 2 * ALIGNMENT);
}

/* A large one gives back what it shrinks by, unless that is only a few pages. */
static bool large_still_suits(Found found, size_t size) {
  return still_suits(found.size, size) &&
         size + MAPPING_NEVER_BELOW / 2 >= found.size - *found.slack;
}

/* A mapping that is a multiple of a huge page keeps its huge pages when it moves. */
static size_t mapping_size(size_t usable, size_t size) {
  size_t ample = successor_size(usable, size);
  return size > usable && size >= GROWING_MAPPING_FROM
             ? align_up(ample + os_page_size(), HUGE_PAGE) - os_page_size()
             : ample;
}

static void *resize_mapping(Found found, size_t size, bool may_move) {
  if (found.arena->is_private ||
      (size <= found.size && size < alloc_mapping_threshold(GROWING_MAPPING_FROM / 2))) {
    return NULL;
  }
  size_t ample = mapping_size(found.size, size);
  void *moved = mapping_resize(found.mapping, ample, may_move);
  return moved == NULL && ample != size ? mapping_resize(found.mapping, size, may_move) : moved;
}

static Heap *heap_of(Found found) {
  Heap *heap = found.arena->is_private ? (Heap *)found.arena : NULL;
  return heap != load_relaxed(&watch.heap) ? heap : NULL;
}

/* The block itself if it could be resized, a new mapping for it to move to, or NULL. */
static void *resize_extent(void *block, Found found, size_t size, bool may_move) {
  if (may_move && size > found.size && size > CLASS_MAX && !found.arena->is_private &&
      alloc_wants_mapping(size, GROWING_MAPPING_FROM)) {
    return mapping_create(found.arena, request_of(mapping_size(found.size, size), 1, false));
  }
  return size > SLAB_MAX && extent_resize(block, size) ? block : NULL;
}

static void *resize(void *block, Found found, size_t size, bool may_move) {
  if ((found.form != FORM_EXTENT && found.form != FORM_MAPPING) ||
      found.arena == (Arena *)load_relaxed(&watch.heap) || size > PTRDIFF_MAX ||
      !gate_try_enter()) {
    return NULL;
  }
  void *moved = found.form == FORM_EXTENT ? resize_extent(block, found, size, may_move)
                                          : resize_mapping(found, size, may_move);
  gate_leave();
  upkeep_after_miss(max_size(size, found.size), false);
  return moved;
}

static bool is_observed(const Heap *heap) {
  return unlikely(alloc_is_observed() || load_relaxed(&watch.samples) != NULL) && heap == NULL;
}

ALWAYS_INLINE void *take(Heap *heap, Request request, ObservedResize *observed) {
  size_t alignment = request_alignment(request);
  return observed != NULL         ? observed_resize_take(observed, request)
         : heap != NULL           ? alloc_request(heap, request)
         : alignment <= ALIGNMENT ? alloc_malloc(request.size)
                                  : alloc_aligned(alignment, request.size);
}

static void *take_successor(Heap *heap, size_t usable, size_t size, size_t alignment,
                            ObservedResize *observed) {
  size_t ample = alloc_aligned_size(successor_size(usable, size), alignment);
  Request request = request_of(ample, alignment, false);
  request.replaces = usable & SIZE_MAX >> 9;
  int saved = errno;
  void *block = take(heap, request, observed);
  if (block == NULL && ample != size) {
    request.size = alloc_aligned_size(size, alignment);
    block = observed != NULL ? take(heap, request, observed) : alloc_request(heap, request);
  }
  errno = saved;
  return block;
}

void *alloc_realloc_aligned(Heap *heap, void *block, size_t size, size_t alignment) {
  Found found = lookup(block, "realloc");
  if (unlikely(found.form == FORM_FOREIGN)) {
    return foreign_realloc(block, size);
  }
  heap = heap != NULL ? heap : heap_of(found);
  bool may_stay = heap == heap_of(found) && ((uintptr_t)block & (alignment - 1)) == 0;
  if (may_stay &&
      (found.slack != NULL ? large_still_suits(found, size) : still_suits(found.size, size))) {
    if (found.slack != NULL) {
      *found.slack = min_size(*found.slack, found.size - size);
    }
    return block;
  }
  ObservedResize observed;
  bool observes = is_observed(heap);
  if (observes) {
    observed_resize_begin(&observed, block, &found, size, alignment);
  }
  void *moved = may_stay ? resize(block, found, size, alignment <= PAGE) : NULL;
  if (moved == NULL || (moved != block && found.form != FORM_MAPPING)) {
    moved = moved != NULL
                ? moved
                : take_successor(heap, found.size, size, alignment, observes ? &observed : NULL);
    if (likely(moved != NULL)) {
      copy_touched(moved, block, min_size(found.size, size));
      (found.form == FORM_EXTENT && size > found.size ? alloc_free_outgrown : alloc_free)(block);
    }
  }
  moved = observes ? observed_resize_end(&observed, moved) : moved;
  if (size > CLASS_MAX && size > found.size && moved != NULL) {
    Found grown = lookup(moved, "realloc");
    *(grown.slack != NULL ? grown.slack : &grown.size) = grown.size - size;
  }
  if (likely(moved != NULL) || (may_stay && size <= found.size)) {
    return moved != NULL ? moved : block;
  }
  errno = ENOMEM;
  return NULL;
}

static bool resize_in_place(void *block, Found found, size_t size) {
  if (!is_observed(heap_of(found))) {
    return resize(block, found, size, false) != NULL;
  }
  ObservedResize observed;
  observed_resize_begin(&observed, block, &found, size, MAY_NOT_MOVE);
  return observed_resize_end(&observed, resize(block, found, size, false)) != NULL;
}

size_t alloc_resize_in_place(void *block, size_t least, size_t most) {
  Found found = lookup(block, "realloc");
  bool suits = found.size >= least && found.size <= alloc_good_size(most);
  if (found.form != FORM_FOREIGN && (!suits || found.size < most) &&
      !resize_in_place(block, found, most) && found.size < least && least != most) {
    resize_in_place(block, found, least);
  }
  return alloc_usable_size(block);
}

void *alloc_realloc(void *block, size_t size) {
  size_t usable = alloc_plain_size(block);
  if (unlikely(usable == 0)) {
    return block != NULL ? alloc_realloc_aligned(NULL, block, size, 1) : alloc_malloc(size);
  }
  if (still_suits(usable, size)) {
    return block;
  }
  /* A block in a slab cannot change its size where it is. */
  void *moved = NULL;
  if (usable > SLAB_MAX || !alloc_cached(successor_size(usable, size), &moved)) {
    return alloc_realloc_aligned(NULL, block, size, 1);
  }
  if (usable <= 2 * ALIGNMENT && size > usable) {
    memcpy(moved, block, ALIGNMENT);
    memcpy((char *)moved + usable - ALIGNMENT, (char *)block + usable - ALIGNMENT, ALIGNMENT);
  } else {
    copy_short(moved, block, min_size(usable, size));
  }
  if (unlikely(!bin_push(alloc_bin(scaled_class_of(usable)), block))) {
    alloc_free_overflowing(block, scaled_class_of(usable));
  }
  return moved;
}
