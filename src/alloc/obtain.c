#include "alloc/obtain.h"

#include "alloc/alloc.h"
#include "alloc/mappings.h"
#include "alloc/threads.h"

#include <errno.h>
#include <string.h>

/* Padding a medium block for more alignment than this would cut up too much of a plot. */
#define MEDIUM_ALIGNMENT_MAX (2 * MIB)

static void *obtain_small(Arena *arena, size_t size, bool zeroed) {
  SizeClass size_class = small_class(size);
  Batch batch = arena_take_batch(arena, size_class, size, 1);
  if (batch.count == 0) {
    return NULL;
  }
  Block *block = batch.first;
  arena_dissolve(size_class, (Batch){block_next(block), batch.count - 1, batch.size});
  block->key = 0;
  return zeroed ? memset(block, 0, size) : block;
}

static void clear_around(char *block, size_t size, Span zero) {
  char *end = block + size;
  if (zero.start >= end || zero.end <= block) {
    memset(block, 0, size);
    return;
  }
  memset(block, 0, span_size((Span){block, zero.start}));
  if (zero.end < end) {
    memset(zero.end, 0, (size_t)(end - zero.end));
  }
}

static void *obtain_medium(Arena *arena, size_t request, size_t alignment, bool zeroed) {
  size_t size = max_size(medium_size(request), MEDIUM_MIN);
  if (size >= LARGE_MIN && !arena->is_private) {
    arena = threads_annex(arena);
  }
  Span zero;
  char *block = arena_take_medium(arena, arena->is_private ? size : cache_class_size(size),
                                  alignment, zeroed ? &zero : NULL);
  if (block != NULL && zeroed) {
    clear_around(block, request, zero);
  }
  return block;
}

static void *try_to_obtain(Arena *arena, size_t request, size_t alignment, bool zeroed) {
  if (fits_a_slab(request, alignment)) {
    return obtain_small(arena, align_up(max_size(request, 1), alignment), zeroed);
  }
  if (request >= load_relaxed(&alloc_tuning.mapped_min) || alignment > MEDIUM_ALIGNMENT_MAX) {
    void *block = mappings_create(request, alignment, arena->is_private ? arena->plot.owner : 0,
                                  zeroed ? TOUCH_UNLIKELY : TOUCH_LIKELY);
    if (block != NULL || request >= MEDIUM_MAX || alignment > MEDIUM_ALIGNMENT_MAX) {
      return block;
    }
  }
  return obtain_medium(arena, request, alignment, zeroed);
}

void gather_stranded_blocks(void) {
  threads_flush_parked();
  FOR_EACH_SHARED_ARENA(arena) {
    arena_empty_depot(arena);
  }
}

static void gather_free_pages(void) {
  if (thread_cache != &no_cache) {
    cache_flush(thread_cache);
  }
  gather_stranded_blocks();
  FOR_EACH_SHARED_ARENA(arena) {
    arena_trim(arena);
  }
}

void *obtain(Arena *arena, size_t request, size_t alignment, bool zeroed) {
  void *block = NULL;
  if (request <= PTRDIFF_MAX &&
      unlikely((block = try_to_obtain(arena, request, alignment, zeroed)) == NULL)) {
    gather_free_pages();
    supply_shorten();
    block = try_to_obtain(arena, request, alignment, zeroed);
    /* The last free bytes may be holes in other threads' arenas. */
    FOR_EACH_SHARED_ARENA(other) {
      if (block == NULL && other != arena && !other->is_annex && !arena->is_private &&
          request <= WIDE_HOLE) {
        block = try_to_obtain(other, request, alignment, zeroed);
      }
    }
  }
  if (block == NULL) {
    errno = ENOMEM;
  }
  return block;
}

void relinquish(void *block, Located located) {
  if (located.form == FORM_SMALL) {
    block_mark_free(block, LIST_END);
    arena_dissolve(small_class(located.size), (Batch){block, 1, (uint32_t)located.size});
  } else if (located.form == FORM_MEDIUM) {
    arena_give_medium(located.arena, block);
  } else if (!mappings_destroy(block)) {
    report_freed_block(block, "free");
  }
}

size_t alloc_trim(size_t keep) {
  size_t before = supply_figures().purged;
  gather_free_pages();
  supply_purge(keep);
  return supply_figures().purged - before;
}
