/* The croft_ entry points that handle blocks, telling Valgrind and AddressSanitizer about each.
   A block is followed by a red zone, which ends with the size that was asked for. */
#include "libc/blocks.h"

#include "alloc/api/foreign.h"

#include <string.h>
#include <valgrind/memcheck.h>

enum { RED_ZONE = 32 };

extern void __asan_poison_memory_region(const void *start, size_t size)
    __attribute__((weak, visibility("default")));
extern void __asan_unpoison_memory_region(const void *start, size_t size)
    __attribute__((weak, visibility("default")));

/* The allocator works on memory that the program may not touch. It is not compiled with
   AddressSanitizer, and Valgrind is told to look away. */
#define UNWATCHED(statement)                                                                       \
  do {                                                                                             \
    VALGRIND_DISABLE_ERROR_REPORTING;                                                              \
    statement;                                                                                     \
    VALGRIND_ENABLE_ERROR_REPORTING;                                                               \
  } while (false)

static void poison(const void *start, size_t size, bool poisoned) {
  if (__asan_poison_memory_region != NULL) {
    (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(start, size);
  }
}

static size_t *size_slot(const void *block, size_t usable) {
  return (size_t *)((char *)block + usable) - 1;
}

static size_t requested_size(const void *block, size_t usable) {
  size_t size = 0;
  UNWATCHED(size = *size_slot(block, usable));
  VALGRIND_MAKE_MEM_DEFINED(&size, sizeof size);
  return size;
}

static void *take_watched(Heap *heap, size_t size, size_t alignment) {
  char *block = NULL;
  size_t usable = 0;
  UNWATCHED({
    block = take_plainly(heap, size > PTRDIFF_MAX ? size : size + RED_ZONE, alignment, false);
    usable = alloc_usable_size(block);
    if (block != NULL) {
      *size_slot(block, usable) = size;
    }
  });
  VALGRIND_MAKE_MEM_DEFINED(&block, sizeof block);
  VALGRIND_MAKE_MEM_DEFINED(&usable, sizeof usable);
  if (block != NULL) {
    VALGRIND_MAKE_MEM_NOACCESS(block, usable);
    VALGRIND_MALLOCLIKE_BLOCK(block, size, 0, false);
    poison(block, usable, true);
    poison(block, size, false);
  }
  return block;
}

ALWAYS_INLINE void *take(Heap *heap, size_t size, size_t alignment, bool zeroed) {
  void *block = take_watched(heap, size, alignment);
  return block != NULL && zeroed ? memset(block, 0, size) : block;
}

static bool retire(void *block, size_t usable, void *unused) {
  (void)unused;
  VALGRIND_FREELIKE_BLOCK(block, 0);
  /* A mapping's addresses go back to the kernel, and may be anybody's next. */
  poison(block, usable, range_of(block) != NULL);
  return true;
}

static Found lookup_unwatched(const void *block, const char *call) {
  Found found;
  UNWATCHED(found = lookup(block, call));
  VALGRIND_MAKE_MEM_DEFINED(&found, sizeof found);
  if (found.form == FORM_FOREIGN) {
    foreign_usable_size(block);
  }
  return found;
}

ALWAYS_INLINE void give(void *block) {
  if (block != NULL) {
    retire(block, lookup_unwatched(block, "free").size, NULL);
    UNWATCHED(alloc_free(block));
  }
}

/* It always moves, so that a stale pointer is caught. */
ALWAYS_INLINE void *resize(void *block, size_t size, size_t alignment) {
  if (block == NULL) {
    return croft_malloc(size);
  }
  Found found = lookup_unwatched(block, "realloc");
  void *moved = take_watched(found.arena->is_private ? (Heap *)found.arena : NULL, size, alignment);
  if (moved != NULL) {
    memcpy(moved, block, min_size(size, requested_size(block, found.size)));
    give(block);
  }
  return moved;
}

size_t croft_usable_size(const void *block) {
  return block == NULL ? 0 : requested_size(block, lookup_unwatched(block, "usable_size").size);
}

size_t croft_good_size(size_t size) {
  return size;
}

void croft_heap_destroy(croft_heap *heap) {
  if (heap != NULL) {
    UNWATCHED(heap_walk(heap, retire, NULL); heap_destroy(heap));
  }
}

typedef struct Visit {
  croft_visitor *visit;
  void *context;
} Visit;

static bool visit_watched(void *block, size_t usable, void *context) {
  const Visit *visit = context;
  size_t size = requested_size(block, usable);
  VALGRIND_MAKE_MEM_DEFINED(&block, sizeof block);
  VALGRIND_ENABLE_ERROR_REPORTING;
  bool going = visit->visit(block, size, visit->context);
  VALGRIND_DISABLE_ERROR_REPORTING;
  return going;
}

bool croft_heap_walk(croft_heap *heap, croft_visitor *visit, void *context) {
  bool finished = false;
  UNWATCHED(finished = heap_walk(heap, visit_watched, &(Visit){visit, context}));
  return finished;
}

void croft_verify(void) {
  UNWATCHED(verify_all());
}

size_t croft_trim(size_t keep) {
  size_t released = 0;
  UNWATCHED(released = alloc_trim(keep, true));
  return released;
}
