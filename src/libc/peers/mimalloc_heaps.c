/* mimalloc's calls for heaps and figures. Its start-up, options and arenas are left to the real
   library, and have no effect on Croft. */
#include "libc/peers/mimalloc.h"

#include "libc/peers/shifted.h"
#include "os/dynamic_symbols.h"
#include "os/message.h"
#include "os/system.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

_Thread_local croft_heap *mimalloc_thread_heap;
bool mimalloc_has_heaps;

static HeapHandle handle_of(const croft_heap *heap) {
  static const uint64_t default_heap;
  return heap != NULL ? (HeapHandle)heap + 1 : (HeapHandle)&default_heap;
}

/* As it starts, the real library asks for its own heaps by their exported names, and looks inside.
   So a caller whose object defines the function gets that one's answer for the default heap. */
static HeapHandle answer(HeapHandle ours, const void *caller, const char *name) {
  static const void *outsider; /* anyone, atomically: the last caller that was not that library */
  if (heap_behind(ours) != NULL || caller == load_relaxed(&outsider)) {
    return ours;
  }
  HeapHandle (*real)(HeapHandle) = dynamic_symbols_beside(caller, name);
  if (real == NULL || dynamic_symbols_beside(caller, "croft_malloc") != NULL) {
    store_relaxed(&outsider, caller);
    return ours;
  }
  return real(ours);
}

croft_heap *mimalloc_heap_of(const void *block) {
  if (likely(!load_relaxed(&mimalloc_has_heaps))) {
    return NULL;
  }
  const void *base = shifted_base(block);
  return backend_heap_of(base != NULL ? base : block);
}

static HeapHandle create(void) {
  store_relaxed(&mimalloc_has_heaps, true);
  croft_heap *heap = backend_heap_create();
  return heap != NULL ? handle_of(heap) : NULL;
}

static void destroy(croft_heap *heap) {
  shifted_forget(heap);
  backend_heap_destroy(heap);
}

static void end(HeapHandle handle, void (*ending)(croft_heap *)) {
  croft_heap *heap = heap_behind(handle);
  if (heap != NULL) {
    mimalloc_thread_heap = mimalloc_thread_heap != heap ? mimalloc_thread_heap : NULL;
    ending(heap);
  }
}

static HeapHandle set_default(HeapHandle handle) {
  HeapHandle before = handle_of(mimalloc_thread_heap);
  mimalloc_thread_heap = handle != NULL ? heap_behind(handle) : mimalloc_thread_heap;
  return before;
}

static bool contains(const croft_heap *heap, const void *pointer) {
  return backend_owns(pointer) && mimalloc_heap_of(pointer) == heap;
}

/* Programs call this often without `is_forced`, and Croft gives memory back as it falls due. */
static void collect(bool is_forced) {
  if (is_forced) {
    backend_trim(0);
  }
}

typedef struct HeapArea {
  void *blocks;
  size_t reserved, committed, used, block_size, full_block_size;
  void *internal;
} HeapArea;

typedef bool AreaVisitor(HeapHandle handle, const HeapArea *area, void *block, size_t size,
                         void *context);

typedef struct AreaWalk {
  HeapHandle handle;
  bool visits_blocks;
  AreaVisitor *visit;
  void *context;
} AreaWalk;

/* Each block is shown as an area of its own. */
static bool visit_area(void *block, size_t size, void *context) {
  const AreaWalk *walk = context;
  HeapArea area = {block, size, size, 1, size, size, NULL};
  return walk->visit(walk->handle, &area, NULL, size, walk->context) &&
         (!walk->visits_blocks || walk->visit(walk->handle, &area, block, size, walk->context));
}

/* The default heap cannot be walked. */
static bool walk_areas(AreaWalk walk) {
  croft_heap *heap = heap_behind(walk.handle);
  return heap != NULL && backend_heap_walk(heap, visit_area, &walk);
}

typedef void TextOutput(const char *text, void *context);

static void print_stats(TextOutput *output, void *context) {
  char text[MESSAGE_MAX];
  peers_describe(text, sizeof text);
  if (output != NULL) {
    output(text, context);
  } else {
    text_write(STDERR_FILENO, text, strlen(text));
  }
}

static size_t milliseconds(struct timeval time) {
  return (size_t)time.tv_sec * 1000 + (size_t)time.tv_usec / 1000;
}

/* The time elapsed counts from the first call. */
STAND_IN(void mi_process_info(size_t *elapsed, size_t *user, size_t *system, size_t *resident,
                              size_t *peak_resident, size_t *committed, size_t *peak_committed,
                              size_t *faults)) {
  static uint64_t start; /* anyone sets it, once */
  __atomic_compare_exchange_n(&start, &(uint64_t){0}, os_now(), false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
  croft_stats stats = backend_stats();
  const struct {
    size_t *place, value;
  } figures[] = {{elapsed, (os_now() - load_relaxed(&start)) / 1000000},
                 {user, milliseconds(usage.ru_utime)},
                 {system, milliseconds(usage.ru_stime)},
                 {resident, stats.held},
                 {peak_resident, (size_t)usage.ru_maxrss * KIB},
                 {committed, stats.held},
                 {peak_committed, stats.peak_held},
                 {faults, (size_t)usage.ru_majflt}};
  for (size_t i = 0; i < COUNT_OF(figures); i++) {
    if (figures[i].place != NULL) {
      *figures[i].place = figures[i].value;
    }
  }
}

/* clang-format off */
RETURNS(HeapHandle mi_heap_new(void), create())
RETURNS(HeapHandle mi_heap_new_in_arena(UNUSED intptr_t arena), create())
RETURNS(HeapHandle mi_heap_new_ex(UNUSED int tag, UNUSED bool may_destroy, UNUSED intptr_t arena),
        create())
DOES(void mi_heap_destroy(HeapHandle handle), end(handle, destroy))
DOES(void mi_heap_delete(HeapHandle handle), end(handle, backend_heap_abandon))

#define ANSWER(handle) answer(handle, __builtin_return_address(0), __func__)

RETURNS(HeapHandle mi_heap_main(void), ANSWER(handle_of(NULL)))
RETURNS(HeapHandle mi_heap_get_backing(void), ANSWER(handle_of(NULL)))
RETURNS(HeapHandle mi_heap_theap(HeapHandle handle),
        handle != handle_of(NULL) ? ANSWER(handle) : handle)
RETURNS(HeapHandle mi_heap_get_default(void), ANSWER(handle_of(mimalloc_thread_heap)))
RETURNS(HeapHandle mi_theap_get_default(void), ANSWER(handle_of(mimalloc_thread_heap)))
RETURNS(HeapHandle mi_heap_set_default(HeapHandle handle), set_default(handle))
RETURNS(HeapHandle mi_theap_set_default(HeapHandle handle), set_default(handle))

RETURNS(HeapHandle mi_heap_of(const void *block),
        backend_owns(block) ? handle_of(mimalloc_heap_of(block)) : NULL)
RETURNS(bool mi_heap_contains(HeapHandle handle, const void *block),
        contains(heap_behind(handle), block))
RETURNS(bool mi_heap_contains_block(HeapHandle handle, const void *block),
        contains(heap_behind(handle), block))
RETURNS(bool mi_heap_check_owned(HeapHandle handle, const void *pointer),
        contains(heap_behind(handle), pointer))
RETURNS(bool mi_check_owned(const void *pointer), contains(mimalloc_thread_heap, pointer))
RETURNS(bool mi_any_heap_contains(const void *pointer), backend_owns(pointer))
RETURNS(bool mi_is_in_heap_region(const void *pointer), backend_owns(pointer))

RETURNS(bool mi_heap_visit_blocks(HeapHandle handle, bool all, AreaVisitor *visit, void *context),
        walk_areas((AreaWalk){handle, all, visit, context}))
RETURNS(bool mi_theap_visit_blocks(HeapHandle handle, bool all, AreaVisitor *visit, void *context),
        walk_areas((AreaWalk){handle, all, visit, context}))

DOES(void mi_collect(bool is_forced), collect(is_forced))
DOES(void mi_heap_collect(UNUSED HeapHandle handle, bool is_forced), collect(is_forced))
DOES(void mi_theap_collect(UNUSED HeapHandle handle, bool is_forced), collect(is_forced))

DOES(void mi_stats_print(UNUSED void *obsolete), print_stats(NULL, NULL))
DOES(void mi_stats_print_out(TextOutput *output, void *context), print_stats(output, context))
DOES(void mi_thread_stats_print_out(TextOutput *output, void *context),
     print_stats(output, context))
DOES(void mi_heap_stats_print_out(UNUSED HeapHandle handle, TextOutput *output, void *context),
     print_stats(output, context))

/* The real library would take Croft's handles for its own in these, whose arguments go unused.
   They do nothing, and those that have a result report failure. */
#define IS_IDLE(name) RETURNS(size_t mi_##name(void), 0)

IS_IDLE(process_done) IS_IDLE(thread_done)
IS_IDLE(thread_set_in_threadpool) IS_IDLE(stats_reset) IS_IDLE(stats_merge) IS_IDLE(stats_get)
IS_IDLE(stats_get_json) IS_IDLE(heap_stats_get) IS_IDLE(heap_stats_get_json)
IS_IDLE(heap_stats_merge_to_subproc) IS_IDLE(heap_set_numa_affinity)
IS_IDLE(heap_visit_abandoned_blocks) IS_IDLE(unsafe_heap_page_is_under_utilized)
IS_IDLE(heap_unload) IS_IDLE(heap_reload)
IS_IDLE(heap_guarded_set_sample_rate) IS_IDLE(heap_guarded_set_size_bound)
IS_IDLE(theap_guarded_set_sample_rate) IS_IDLE(theap_guarded_set_size_bound)
    /* clang-format on */
