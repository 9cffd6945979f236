/* realloc: in place where there is room, by mremap for a mapping, and otherwise by copying. */
#include "alloc/alloc.h"

#include "alloc/heap.h"
#include "alloc/locate.h"
#include "alloc/mappings.h"

#include <errno.h>
#include <string.h>

/* A growing block gains at least this share, so that small steps copy a linear total. */
static size_t successor_size(size_t usable, size_t request) {
  return request > usable ? max_size(request, usable + usable / 8) : request;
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
  size_t wanted = cache_class_size(medium_size(successor_size(usable, request)));
  return arena_resize_medium(located.arena, block, medium_size(request), wanted) ? block : NULL;
}

static void *resize_mapping(void *block, size_t size, size_t request) {
  /* A block that has shrunk moves to the heap, unless it would only get another mapping. */
  size_t smallest = min_size(MAPPED_MIN_GROWING / 2, load_relaxed(&alloc_tuning.mapped_min));
  if (request < smallest && request <= size) {
    return NULL;
  }
  Mapping mapping = {block, size, 0};
  size_t ample = successor_size(size, request);
  if (request > size && request >= MAPPED_MIN_GROWING) {
    ample = align_up(ample, HUGE_PAGE);
  }
  void *moved = mappings_resize(mapping, ample);
  return moved == NULL && ample != request ? mappings_resize(mapping, request) : moved;
}

static void *take_successor(size_t usable, size_t request) {
  size_t ample = successor_size(usable, request);
  void *block = alloc_cached(ample);
  if (block != NULL) {
    return block;
  }
  int saved = errno;
  if (request > usable && request >= MAPPED_MIN_GROWING && usable >= MAPPED_MIN_GROWING / 2) {
    block = mappings_create(align_up(ample, HUGE_PAGE), ALIGNMENT, 0, TOUCH_CERTAIN);
  }
  block = block != NULL ? block : alloc_slowly(ample);
  if (block == NULL && ample != request) {
    block = alloc_slowly(request);
  }
  errno = saved;
  return block;
}

static NOINLINE void *resize(void *block, size_t request) {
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

void *alloc_realloc(void *block, size_t request) {
  size_t usable = alloc_plain_usable_size(block);
  if (unlikely(usable == 0)) {
    return block != NULL ? resize(block, request) : alloc_malloc(request);
  }
  if (still_suits(usable, request)) {
    return block;
  }
  /* A small block cannot change its size where it is. */
  void *successor = usable <= SMALL_MAX ? alloc_cached(successor_size(usable, request)) : NULL;
  if (successor == NULL) {
    return resize(block, request);
  }
  for (size_t copied = 0; copied < min_size(usable, request); copied += ALIGNMENT) {
    /* Only a medium successor ends off a multiple of this, and it is the larger block. */
    __builtin_memcpy((char *)successor + copied, (char *)block + copied, ALIGNMENT);
  }
  alloc_free_to_stock(thread_cache, block, small_class(usable), 0);
  return successor;
}
