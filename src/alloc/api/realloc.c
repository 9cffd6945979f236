#include "alloc/api/realloc.h"

#include "alloc/api/alloc.h"
#include "alloc/api/foreign.h"
#include "alloc/arena/extent.h"
#include "alloc/observe/sampling.h"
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

/* A buffer that is full and grows in modest steps will go on being filled. */
static bool grows_densely(const void *block, size_t usable, size_t size) {
  return size > usable && size / 4 <= usable && usable >= HUGE_PAGE &&
         source_looks_dense(block, usable);
}

static void *resize_mapping(void *block, Found found, size_t size, bool may_move) {
  size_t named = load_relaxed(&alloc_mapping_from);
  if (size <= found.size && size < (named != 0 ? named : GROWING_MAPPING_FROM / 2)) {
    return NULL;
  }
  size_t ample = successor_size(found.size, size);
  bool dense = grows_densely(block, found.size, size);
  void *moved = mapping_resize(found.mapping, ample, dense, may_move);
  return moved == NULL && ample != size ? mapping_resize(found.mapping, size, dense, may_move)
                                        : moved;
}

static Heap *heap_of(Found found) {
  Heap *heap = found.arena->is_private ? (Heap *)found.arena : NULL;
  return heap != load_relaxed(&watch.heap) ? heap : NULL;
}

/* The block itself if it could be resized, a new mapping for it to move to, or NULL. */
static void *resize_extent(void *block, Found found, size_t size, bool may_move) {
  if (may_move && size > found.size && size > CLASS_MAX &&
      alloc_wants_mapping(found.arena, size, GROWING_MAPPING_FROM)) {
    Request request = request_of(successor_size(found.size, size), 1, false);
    return mapping_create(found.arena, request, grows_densely(block, found.size, size));
  }
  return size > SLAB_MAX && extent_resize(block, size) ? block : NULL;
}

static void *resize(void *block, Found found, size_t size, bool may_move) {
  if ((found.form != FORM_EXTENT && found.form != FORM_MAPPING) || found.arena->is_private ||
      size > PTRDIFF_MAX || sampling_forbids_resizing(size) || !gate_try_enter()) {
    return NULL;
  }
  Sample sample = sampling_remove(block);
  void *moved =
      (found.form == FORM_EXTENT ? resize_extent : resize_mapping)(block, found, size, may_move);
  if (unlikely(sample.block != 0 || load_relaxed(&watch.is_on))) {
    sampling_note_resize(sample, found.size, moved, size);
  }
  gate_leave();
  upkeep_after_miss();
  return moved;
}

static void *take_successor(Heap *heap, size_t usable, size_t size, size_t alignment) {
  size_t ample = alloc_aligned_size(successor_size(usable, size), alignment);
  Request request = request_of(ample, alignment, false);
  request.replaces = usable & SIZE_MAX >> 7;
  int saved = errno;
  void *block = heap != NULL             ? alloc_request(heap, request)
                : alignment <= ALIGNMENT ? alloc_malloc(ample)
                                         : alloc_aligned(alignment, ample);
  if (block == NULL && ample != size) {
    request.size = alloc_aligned_size(size, alignment);
    block = alloc_request(heap, request);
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
  if (may_stay && still_suits(found.size, size)) {
    return block;
  }
  void *moved = may_stay ? resize(block, found, size, alignment <= PAGE) : NULL;
  if (moved == block || (moved != NULL && found.form == FORM_MAPPING)) {
    return moved;
  }
  moved = moved != NULL ? moved : take_successor(heap, found.size, size, alignment);
  if (likely(moved != NULL)) {
    memcpy(moved, block, min_size(found.size, size));
    (found.form == FORM_EXTENT && size > found.size ? alloc_free_outgrown : alloc_free)(block);
    return moved;
  }
  if (may_stay && size <= found.size) {
    return block;
  }
  errno = ENOMEM;
  return NULL;
}

size_t alloc_resize_in_place(void *block, size_t least, size_t most) {
  Found found = lookup(block, "realloc");
  bool suits = found.size >= least && found.size <= alloc_good_size(most);
  if (found.form != FORM_FOREIGN && (!suits || found.size < most) &&
      resize(block, found, most, false) == NULL && found.size < least && least != most) {
    resize(block, found, least, false);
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
    memcpy(moved, block, min_size(usable, size));
  }
  if (unlikely(!bin_push(alloc_bin(scaled_class_of(usable)), block))) {
    alloc_free_overflowing(block, scaled_class_of(usable));
  }
  return moved;
}
