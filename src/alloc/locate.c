#include "alloc/locate.h"

#include "alloc/mappings.h"
#include "alloc/threads.h"
#include "os/memory.h"
#include "os/message.h"

#include <string.h>

static Located found(Form form, size_t size, Arena *arena) {
  return (Located){(uint8_t)form, size & SIZE_MAX >> 8, arena};
}

static const char *misuse_of_freed(const char *call) {
  return strcmp(call, "free") == 0 ? "double free" : "use after free";
}

void report_freed_block(const void *block, const char *call) {
  fatal("%s(%p): %s: this block is already free", call, block, misuse_of_freed(call));
}

static __attribute__((cold, noreturn)) void report_no_block(const void *block, const char *call) {
  fatal("%s(%p): invalid pointer: this is not the start of a block", call, block);
}

static __attribute__((cold, noreturn)) void report_no_memory(const void *block, const char *call) {
  fatal("%s(%p): %s or invalid pointer: no block is in use there", call, block,
        misuse_of_freed(call));
}

/* Settles a suspicion by searching wherever a free block can be, short of other threads' lists. */
static COLD void require_live(const Block *block, Arena *home, SizeClass size_class,
                              const char *call) {
  const Cache *own = thread_cache;
  bool is_free = list_contains(own->first[size_class], stock_count(own, size_class), block) ||
                 threads_just_freed(size_class, block) ||
                 (home->is_private && arena_holds_free(home, size_class, block));
  FOR_EACH_SHARED_ARENA(arena) {
    is_free = is_free || arena_holds_free(arena, size_class, block);
  }
  if (is_free) {
    report_freed_block(block, call);
  }
}

static Located locate_small(const Block *block, Arena *arena, Kind kind, const char *call) {
  if (kind == KIND_SPARE) {
    report_no_memory(block, call);
  }
  uint32_t size = (uint32_t)small_size(kind_class(kind));
  uint32_t offset = (uintptr_t)block % SLAB;
  if (offset % size != 0 || offset + size > SLAB) {
    report_no_block(block, call);
  }
  if (unlikely(block_looks_free(block))) {
    require_live(block, arena, kind_class(kind), call);
  }
  return found(FORM_SMALL, size, arena);
}

static Located locate_medium(const Block *block, Arena *arena, const char *call) {
  if (is_misaligned(block)) {
    report_no_block(block, call);
  }
  if (!fit_is_sealed(&arena->plot.fit, block)) {
    /* A slab that has gone back to the plot leaves its blocks' keys behind. */
    (block_looks_free(block) ? report_freed_block : report_no_block)(block, call);
  }
  size_t size = header_size(header_of(block));
  if (load_relaxed(&header_of(block)->word) & HEADER_FREE || size == 0) {
    report_freed_block(block, call);
  }
  if (size <= CACHED_MAX && unlikely(block_looks_free(block))) {
    require_live(block, arena, medium_class(size), call);
  }
  return found(FORM_MEDIUM, size, arena);
}

static NOINLINE Located locate_outside(const void *block, const char *call) {
  Mapping mapping = mappings_at_or_above(block);
  if (mapping.start == block) {
    return found(FORM_MAPPED, mapping.size, arenas[mapping.heap]);
  }
  if (mapping.start != NULL && (uintptr_t)mapping.start < (uintptr_t)block) {
    report_no_block(block, call);
  }
  /* It may have been a mapping of Croft's, if it starts a page. */
  if ((uintptr_t)block % os_page_size() == 0 && os_is_unmapped(block)) {
    report_no_memory(block, call);
  }
  return found(FORM_FOREIGN, 0, NULL);
}

Located locate(const void *block, const char *call) {
  const Range *range = supply_range(block);
  if (unlikely(range == NULL)) {
    return locate_outside(block, call);
  }
  Arena *arena = arena_at(range, block);
  if (unlikely(arena == NULL)) {
    report_no_memory(block, call);
  }
  Kind kind = *kind_at(range, block);
  return kind != KIND_MEDIUM ? locate_small(block, arena, kind, call)
                             : locate_medium(block, arena, call);
}
