/* Croft's figures under jemalloc's names, and malloc_stats_print. */
#include "libc/mallctl/mallctl.h"

#include "alloc/observe/stats.h"
#include "alloc/thread/heap_cache.h"
#include "alloc/thread/registry.h"
#include "os/memory.h"
#include "os/message.h"

#include <string.h>
#include <unistd.h>

typedef struct Figures {
  size_t bytes[JEMALLOC_FIGURE_COUNT];
  JemallocBin bins[SLAB_CLASSES_END]; /* by class */
} Figures;

/* Of all arenas. Anyone, a word at a time: two readings that overlap are too close to differ much.
 */
static Figures latest;
static uint64_t epoch;

/* Blocks in mixed pages count as if they had slabs of their own: Redis subtracts the blocks from
   the room in the slabs. */
static JemallocBin bin_of(const Arena *arena, SizeClass size_class) {
  ClassInfo info = class_info[size_class];
  size_t blocks = load_relaxed(&arena->classes[size_class].out) / info.size;
  size_t room = blocks + load_relaxed(&arena->classes[size_class].spare);
  return (JemallocBin){blocks, (room + info.blocks - 1) / info.blocks};
}

static void add_bins(Figures *figures, const Arena *arena) {
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    JemallocBin bin = bin_of(arena, size_class);
    figures->bins[size_class].blocks += bin.blocks;
    figures->bins[size_class].slabs += bin.slabs;
  }
}

static void gather(Figures *figures) {
  SizeSum sizes[SIZE_SUMS] = {0};
  HeapSums stats = stats_survey(sizes);
  size_t *bytes = figures->bytes;
  gate_enter();
  lock_acquire(&arenas_lock);
  for (size_t id = 0; id < arenas_end(); id++) {
    if (arenas[id] != NULL && id != METADATA_ARENA) {
      add_bins(figures, arenas[id]);
    }
  }
  lock_release(&arenas_lock);
  gate_leave();
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    bytes[JEMALLOC_SMALL] += sizes[size_class].bytes;
  }
  bytes[JEMALLOC_METADATA] = stats.metadata;
  bytes[JEMALLOC_ALLOCATED] = stats.live;
  bytes[JEMALLOC_SMALL] = min_size(bytes[JEMALLOC_SMALL], stats.live);
  bytes[JEMALLOC_LARGE] = stats.live - bytes[JEMALLOC_SMALL];
  bytes[JEMALLOC_ACTIVE] = align_up(stats.held - stats.idle, os_page_size());
  bytes[JEMALLOC_DIRTY] = stats.idle;
  bytes[JEMALLOC_RESIDENT] = bytes[JEMALLOC_ACTIVE] + stats.idle + bytes[JEMALLOC_METADATA];
  bytes[JEMALLOC_RETAINED] = excess_of(stats.address_space, stats.held);
}

void jemalloc_refresh(void) {
  Figures figures = {0};
  gather(&figures);
  for (size_t i = 0; i < JEMALLOC_FIGURE_COUNT; i++) {
    store_relaxed(&latest.bytes[i], figures.bytes[i]);
  }
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    store_relaxed(&latest.bins[size_class].blocks, figures.bins[size_class].blocks);
    store_relaxed(&latest.bins[size_class].slabs, figures.bins[size_class].slabs);
  }
  __atomic_add_fetch(&epoch, 1, __ATOMIC_RELEASE);
}

uint64_t jemalloc_epoch(void) {
  if (load_acquire(&epoch) == 0) {
    jemalloc_refresh();
  }
  return load_acquire(&epoch);
}

static size_t cached_extent_bytes(const Heap *heap) {
  size_t bytes = 0;
  for (size_t i = 0; i < HEAP_CACHES; i++) {
    const Cache *cache = load_acquire(&heap->caches[i]);
    for (SizeClass size_class = SLAB_CLASSES_END; cache != &no_cache && size_class < CLASSES_END;
         size_class++) {
      bytes += bin_count(&cache->bins[size_class]) * class_size(size_class);
    }
  }
  return bytes;
}

/* A created arena is read as it is now. Free pages and tables belong to all heaps, and are counted
   with arena 0. */
static size_t created_figure(size_t arena, JemallocFigure figure) {
  const Heap *heap = jemalloc_arena_heap(arena);
  if (heap == NULL) {
    return 0;
  }
  size_t used = croft_heap_used(heap), large = load_relaxed(&heap->arena.out), in_slabs = 0;
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    JemallocBin bin = bin_of(&heap->arena, size_class);
    large = excess_of(large, bin.blocks * class_size(size_class));
    in_slabs += bin.slabs * class_info[size_class].pages * PAGE;
  }
  size_t active = align_up(in_slabs + large, os_page_size());
  large = excess_of(large, cached_extent_bytes(heap));
  const size_t bytes[JEMALLOC_FIGURE_COUNT] = {[JEMALLOC_ALLOCATED] = used,
                                               [JEMALLOC_SMALL] = excess_of(used, large),
                                               [JEMALLOC_LARGE] = large,
                                               [JEMALLOC_ACTIVE] = active,
                                               [JEMALLOC_RESIDENT] = active};
  return bytes[figure];
}

size_t jemalloc_figure(size_t arena, JemallocFigure figure) {
  if (arena != 0 && arena != JEMALLOC_ALL_ARENAS) {
    return created_figure(arena, figure);
  }
  jemalloc_epoch();
  size_t bytes = load_relaxed(&latest.bytes[figure]);
  for (size_t other = 1; arena == 0 && other < jemalloc_arena_count(); other++) {
    bytes = excess_of(bytes, created_figure(other, figure));
  }
  return bytes;
}

static JemallocBin created_bin(size_t arena, SizeClass size_class) {
  const Heap *heap = jemalloc_arena_heap(arena);
  return heap != NULL ? bin_of(&heap->arena, size_class) : (JemallocBin){0, 0};
}

JemallocBin jemalloc_bin(size_t arena, size_t bin) {
  SizeClass size_class = bin + 1;
  if (arena != 0 && arena != JEMALLOC_ALL_ARENAS) {
    return created_bin(arena, size_class);
  }
  jemalloc_epoch();
  JemallocBin all = {load_relaxed(&latest.bins[size_class].blocks),
                     load_relaxed(&latest.bins[size_class].slabs)};
  for (size_t other = 1; arena == 0 && other < jemalloc_arena_count(); other++) {
    JemallocBin part = created_bin(other, size_class);
    all = (JemallocBin){excess_of(all.blocks, part.blocks), excess_of(all.slabs, part.slabs)};
  }
  return all;
}

void (*malloc_message)(void *context, const char *text);
const char *malloc_conf;

static void write_to_standard_error(void *context, const char *text) {
  (void)context;
  text_write(STDERR_FILENO, text, strlen(text));
}

/* Monitoring scripts look for the line that starts with "Allocated:". */
#define STATS_AS_TEXT                                                                              \
  "___ Begin jemalloc statistics ___\n"                                                            \
  "Version: \"" JEMALLOC_VERSION "\"\n"                                                            \
  "The allocator is Croft. 'croft top PID' shows more.\n"                                          \
  "Allocated: %zu, active: %zu, metadata: %zu, resident: %zu, mapped: %zu, retained: %zu\n"        \
  "--- End jemalloc statistics ---\n"

#define STATS_AS_JSON                                                                              \
  "{\"jemalloc\":{\"version\":\"" JEMALLOC_VERSION "\",\"stats\":{\"allocated\":%zu,"              \
  "\"active\":%zu,\"metadata\":%zu,\"resident\":%zu,\"mapped\":%zu,\"retained\":%zu}}}\n"

/* Of the letters only J, for JSON, matters. The others leave out sections that are not there. */
void malloc_stats_print(void (*write)(void *, const char *), void *context, const char *letters) {
  jemalloc_refresh();
  size_t figures[JEMALLOC_FIGURE_COUNT];
  for (JemallocFigure figure = 0; figure < JEMALLOC_FIGURE_COUNT; figure++) {
    figures[figure] = jemalloc_figure(JEMALLOC_ALL_ARENAS, figure);
  }
  char text[MESSAGE_MAX];
  text_format(text, sizeof text,
              letters != NULL && strchr(letters, 'J') != NULL ? STATS_AS_JSON : STATS_AS_TEXT,
              figures[JEMALLOC_ALLOCATED], figures[JEMALLOC_ACTIVE], figures[JEMALLOC_METADATA],
              figures[JEMALLOC_RESIDENT], figures[JEMALLOC_RESIDENT], figures[JEMALLOC_RETAINED]);
  write = write != NULL ? write : malloc_message;
  (write != NULL ? write : write_to_standard_error)(context, text);
}
