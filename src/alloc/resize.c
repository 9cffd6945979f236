/* realloc: in place where there is room, by mremap for a mapping, and otherwise by copying. */
#include "alloc/alloc.h"

#include "alloc/heap.h"
#include "alloc/locate.h"
#include "alloc/mappings.h"

#include <errno.h>
#include <string.h>

/* A growing block gains at least this share, so that small steps copy a linear total. */
static size_t with_headroom(size_t usable, size_t request) {
  return max_size(request, usable + usable / 8);
}

/* A block stays as it is while the request uses most of it. */
static bool still_suits(size_t usable, size_t request) {
  return request <= usable && usable - request <= max_size(usable / 4, 2 * ALIGNMENT);
}

/* Without the lock, a hint that growing in place is worth trying. */
static bool may_have_room(const char *block, size_t size) {
  uint32_t above = load_relaxed(&header_of(block + size)->word);
  return (above & HEADER_FREE) != 0 || above < ALIGNMENT;
}

static void *resize_medium(void *block, Located located, size_t request) {
  size_t usable = located_usable_size(located);
  bool grows = request > usable;
  if (request <= SMALL_MAX || (medium_size(request) >= LARGE_MIN) != located.arena->is_annex ||
      (grows && (request >= MAPPED_MIN || !may_have_room(block, located.size)))) {
    return NULL;
  }
  size_t wanted = cache_class_size(medium_size(grows ? with_headroom(usable, request) : request));
  return arena_resize_medium(located.arena, block, medium_size(request), wanted) ? block : NULL;
}

static void *resize_mapping(void *block, size_t size, size_t request) {
  if (request < MAPPED_MIN_GROWING / 2 && request <= size) {
    return NULL;
  }
  Mapping mapping = {block, size, 0};
  size_t ample = request > size ? align_up(with_headroom(size, request), HUGE_PAGE) : request;
  void *moved = mappings_resize(mapping, ample);
  return moved == NULL && ample != request ? mappings_resize(mapping, request) : moved;
}

static void *take_successor(size_t usable, size_t request) {
  size_t ample = request > usable ? with_headroom(usable, request) : request;
  void *block = alloc_cached(ample);
  if (block != NULL) {
    return block;
  }
  int saved = errno;
  if (request > usable && request >= MAPPED_MIN_GROWING && usable >= MAPPED_MIN_GROWING / 2) {
    block = mappings_create(align_up(ample, HUGE_PAGE), ALIGNMENT, 0, true);
  }
  block = block != NULL ? block : alloc_slowly(ample);
  if (block == NULL && ample != request) {
    block = alloc_slowly(request);
  }
  errno = saved;
  return block;
}

void *alloc_realloc(void *block, size_t request) {
  if (block == NULL) {
    return alloc_malloc(request);
  }
  Located located = locate(block, "realloc");
  if (unlikely(located.form == FORM_FOREIGN)) {
    return foreign_realloc(block, request);
  }
  size_t usable = located_usable_size(located);
  if (still_suits(usable, request)) {
    return block;
  }
  if (unlikely(request > PTRDIFF_MAX)) {
    errno = ENOMEM;
    return NULL;
  }
  if (unlikely(located_in_heap(located))) {
    return heap_realloc(block, located, request);
  }
  void *result = NULL;
  if (located.form == FORM_MEDIUM) {
    result = resize_medium(block, located, request);
  } else if (unlikely(located.form == FORM_MAPPED)) {
    result = resize_mapping(block, located.size, request);
  }
  if (result != NULL) {
    return result;
  }
  result = take_successor(usable, request);
  if (likely(result != NULL)) {
    memcpy(result, block, min_size(usable, request));
    alloc_free(block);
    return result;
  }
  if (request <= usable) {
    return block;
  }
  errno = ENOMEM;
  return NULL;
}
