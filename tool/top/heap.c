/* The same sums as alloc/process/stats.c makes from inside, but with no lock: a list may change
 * while it is followed, so a reading that makes no sense is taken again. */
#include "top/heap.h"

#include "alloc/arena/mapping.h"
#include "alloc/thread/registry.h"
#include "process/request.h"
#include "support/memory.h"

#include <stdlib.h>

/* More caches than a process has threads to own; it ends a list that loops. */
enum { CACHES_MAX = 1 << 18, ATTEMPTS = 3 };

_Static_assert(CLASS_UNCACHED < (int)SIZES_MAX, "a reading has a place for every class");

typedef struct Survey {
  const Target *target;
  PublishedAllocator published;
  ClassInfo classes[CLASSES_END];
  /* In bytes by class. Blocks that are out are live or cached. */
  uint64_t out[CLASS_UNCACHED + 1], cached[CLASS_UNCACHED + 1];
  uint64_t idle, metadata, metadata_extents;
} Survey;

static bool read_object(const Survey *survey, RemoteObject object, void *copy, size_t size) {
  return object.size == size && target_read(survey->target, (uintptr_t)object.address, copy, size);
}

#define READ_OBJECT(survey, name, copy)                                                            \
  read_object(survey, (survey)->published.name, copy, sizeof *(copy))

static bool add_arenas(Survey *survey) {
  static uintptr_t addresses[ARENAS_MAX];
  Arena arena;
  if (!READ_OBJECT(survey, arenas, &addresses) || !READ_OBJECT(survey, metadata_arena, &arena)) {
    return false;
  }
  survey->metadata_extents = arena.out;
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    survey->metadata_extents = excess_of(survey->metadata_extents, arena.classes[size_class].out);
  }
  survey->metadata = survey->metadata_extents + arena.slab_bytes;
  for (size_t id = 0; id < ARENAS_MAX; id++) {
    /* A first-class heap may have been destroyed meanwhile. */
    if (addresses[id] != 0 && id != METADATA_ARENA &&
        target_read(survey->target, addresses[id], &arena, sizeof arena) && arena.id == id) {
      for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
        survey->out[size_class] += arena.classes[size_class].out;
      }
    }
  }
  return true;
}

static bool add_page_heaps(Survey *survey) {
  static PageHeap heaps[PAGE_HEAPS_MAX];
  size_t count;
  if (!READ_OBJECT(survey, page_heap_count, &count) || count > PAGE_HEAPS_MAX ||
      !READ_OBJECT(survey, page_heaps, &heaps)) {
    return false;
  }
  for (const PageHeap *heap = heaps; heap < heaps + count; heap++) {
    for (size_t i = 0; i < COUNT_OF(heap->extent_bytes); i++) {
      survey->out[SLAB_CLASSES_END + i] += heap->extent_bytes[i];
    }
    survey->idle += heap->idle;
  }
  survey->out[CLASS_UNCACHED] = excess_of(survey->out[CLASS_UNCACHED], survey->metadata_extents);
  return true;
}

static bool add_cache_list(Survey *survey, const Cache *first) {
  Cache cache = {.next = (Cache *)first};
  for (size_t count = 0; cache.next != NULL; count++) {
    if (count == CACHES_MAX ||
        !target_read(survey->target, (uintptr_t)cache.next, &cache, sizeof cache)) {
      return false;
    }
    for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
      int64_t blocks = (int64_t)cache.bins[size_class].count - cache.bins[size_class].floor;
      survey->cached[size_class] +=
          blocks > 0 ? (uint64_t)blocks * survey->classes[size_class].size : 0;
    }
  }
  return true;
}

static bool add_caches(Survey *survey) {
  Registry all;
  return survey->published.no_cache.size == sizeof(Cache) && READ_OBJECT(survey, registry, &all) &&
         add_cache_list(survey, all.threads) && add_cache_list(survey, all.heaps);
}

static void add_to_reading(const Survey *survey, uint64_t held, uint64_t mapped, Reading *reading) {
  uint64_t out = 0, cached = 0;
  for (SizeClass size_class = 1; size_class <= CLASS_UNCACHED; size_class++) {
    uint64_t live = excess_of(survey->out[size_class], survey->cached[size_class]);
    out += survey->out[size_class];
    cached += survey->out[size_class] - live;
    reading->sizes[size_class].bytes += live;
    reading->sizes[size_class].size =
        size_class == CLASS_UNCACHED ? 0 : survey->classes[size_class].size;
  }
  reading->sizes[CLASS_UNCACHED].bytes += mapped;
  uint64_t pages = excess_of(held, mapped);
  reading->parts[PART_LIVE] += out - cached + mapped;
  reading->parts[PART_CACHED] += cached;
  reading->parts[PART_HOLES] += excess_of(pages, out + survey->idle + survey->metadata);
  reading->parts[PART_IDLE] += survey->idle;
  reading->parts[PART_METADATA] += survey->metadata + page_map_bytes(pages);
  reading->counted_bytes += survey->published.reply.counted_bytes;
}

bool heap_add_figures(const Target *target, uintptr_t allocator, Reading *reading) {
  for (int attempt = 0;; attempt++) {
    Survey survey = {.target = target};
    Source source;
    MappingTotals mappings;
    if (!request_read(target, allocator, &survey.published)) {
      return false;
    }
    if (attempt == ATTEMPTS) {
      fail(EXIT_FAILURE, "Croft's tables in %s are damaged, or are from an incompatible build",
           target->label);
    }
    if (READ_OBJECT(&survey, class_info, &survey.classes) && add_arenas(&survey) &&
        add_page_heaps(&survey) && READ_OBJECT(&survey, page_source, &source) &&
        READ_OBJECT(&survey, mapping_totals, &mappings) && add_caches(&survey)) {
      add_to_reading(&survey, source.held, mappings.bytes, reading);
      return true;
    }
  }
}
