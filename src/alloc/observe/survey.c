#include "alloc/observe/survey.h"

#include "alloc/observe/survey_roots.h"

#include <unistd.h>

/* A deeper tree than chance gives: it ends a loop. */
enum { TREE_DEPTH_MAX = 128 };

_Static_assert(CLASS_UNCACHED < (int)SIZE_SUMS, "every class has a place");

static const void *view(const Survey *survey, const void *address, size_t size) {
  return survey->view != NULL ? survey->view(survey->context, address, size) : address;
}

#define VIEW(Type, address, count) ((Type const *)view(survey, address, (count) * sizeof(Type)))

static void add_to_size(Survey *survey, SizeClass size_class, size_t bytes) {
  if (survey->sizes != NULL) {
    survey->sizes[size_class].bytes += bytes;
  }
}

static void add_arena(Survey *survey, const Arena *arena) {
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    size_t out = load_relaxed(&arena->classes[size_class].out);
    survey->out += out;
    add_to_size(survey, size_class, out);
  }
  survey->sums.arena_count += !arena->is_private;
  survey->sums.arena_visits += load_relaxed(&arena->visits);
}

static void add_metadata_arena(Survey *survey, const Arena *arena) {
  size_t extents = load_relaxed(&arena->out);
  for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
    extents = excess_of(extents, load_relaxed(&arena->classes[size_class].out));
  }
  survey->record_extents = extents;
  survey->records = extents + load_relaxed(&arena->slab_bytes);
  survey->sums.global_visits += load_relaxed(&arena->visits);
}

static void add_cached(Survey *survey, SizeClass size_class, size_t blocks) {
  size_t bytes = blocks * survey->classes[size_class].size;
  survey->sums.cached += bytes;
  add_to_size(survey, size_class, -bytes);
}

static void add_shared_arena(Survey *survey, const SharedArena *shared) {
  for (size_t i = 0; i < COUNT_OF(shared->heap.extent_bytes); i++) {
    size_t out = load_relaxed(&shared->heap.extent_bytes[i]);
    survey->out += out;
    add_to_size(survey, SLAB_CLASSES_END + i, out);
  }
  survey->sums.idle += load_relaxed(&shared->heap.idle);
  for (SizeClass size_class = 1;
       load_relaxed(&shared->transfer.weight) != 0 && size_class < CLASSES_END; size_class++) {
    for (size_t i = 0; i < TRANSFER_PLACES; i++) {
      add_cached(survey, size_class,
                 transfer_unpack(load_relaxed(&shared->transfer.places[size_class][i])).count);
    }
  }
}

bool survey_arenas(Survey *survey, size_t end) {
  Arena *const *all =
      survey->roots->layout == SURVEY_LAYOUT ? VIEW(Arena *, survey->roots->arenas, end) : NULL;
  survey->classes = all != NULL ? VIEW(ClassInfo, survey->roots->classes, CLASSES_END) : NULL;
  for (size_t id = 0; survey->classes != NULL && id < end; id++) {
    const Arena *arena = load_acquire(&all[id]);
    arena = arena != NULL
                ? view(survey, arena, id < METADATA_ARENA ? sizeof(SharedArena) : sizeof(Arena))
                : NULL;
    if (arena != NULL && arena->id == id) { /* a first-class heap may have gone meanwhile */
      (id == METADATA_ARENA ? add_metadata_arena : add_arena)(survey, arena);
      if (id < METADATA_ARENA) {
        add_shared_arena(survey, (const SharedArena *)arena);
      }
    }
  }
  return survey->classes != NULL;
}

static bool add_cache_list(Survey *survey, const Cache *next) {
  for (size_t count = 0; next != NULL; count++) {
    const Cache *cache = count < SURVEY_CACHES_MAX ? VIEW(Cache, next, 1) : NULL;
    if (cache == NULL) {
      return false;
    }
    for (SizeClass size_class = 1; size_class < CLASSES_END; size_class++) {
      add_cached(survey, size_class, bin_count(&cache->bins[size_class]));
    }
    survey->sums.cached += load_relaxed(&cache->mixed_bytes);
    next = cache->next;
  }
  return true;
}

bool survey_caches(Survey *survey) {
  const Registry *all = VIEW(Registry, survey->roots->registry, 1);
  if (all == NULL) {
    return false;
  }
  for (SizeClass size_class = 1; survey->sizes != NULL && size_class < CLASSES_END; size_class++) {
    survey->sizes[size_class].size = survey->classes[size_class].size;
  }
  survey->sums.thread_count = all->attached;
  survey->sums.global_visits += all->visits;
  return add_cache_list(survey, all->threads) && add_cache_list(survey, all->heaps);
}

/* Other threads go on meanwhile, so the parts are made to fit the whole. */
bool survey_finish(Survey *survey) {
  const Pages *layer = VIEW(Pages, survey->roots->pages, 1);
  const MappingTotals *mappings = VIEW(MappingTotals, survey->roots->mapping_totals, 1);
  if (layer == NULL || mappings == NULL) {
    return false;
  }
  HeapSums *sums = &survey->sums;
  sums->mapped = load_relaxed(&mappings->bytes);
  sums->mapping_count = load_relaxed(&mappings->count);
  size_t pages = excess_of(load_relaxed(&layer->held), sums->mapped + survey->records);
  sums->idle = min_size(sums->idle + load_relaxed(&layer->idle_bytes), pages);
  size_t out = min_size(excess_of(survey->out, survey->record_extents), pages - sums->idle);
  sums->cached = min_size(sums->cached, out);
  sums->live = out - sums->cached + sums->mapped;
  sums->holes = pages - sums->idle - out;
  sums->held = pages + sums->mapped;
  sums->metadata = survey->records + page_map_bytes(pages + survey->records);
  sums->peak_held = max_size(sums->held, excess_of(load_relaxed(&layer->peak), survey->records));
  sums->purged = load_relaxed(&layer->purged);
  sums->address_space = load_relaxed(&layer->mapped) + sums->mapped;
  sums->global_visits += load_relaxed(&layer->visits) + load_relaxed(&mappings->visits);
  add_to_size(survey, CLASS_UNCACHED, sums->mapped - survey->record_extents);
  for (size_t i = 0; survey->sizes != NULL && i < SIZE_SUMS; i++) {
    survey->sizes[i].bytes = survey->sizes[i].bytes <= PTRDIFF_MAX ? survey->sizes[i].bytes : 0;
  }
  return true;
}

bool survey_heap(Survey *survey) {
  return survey_arenas(survey, ARENAS_MAX) && survey_caches(survey) && survey_finish(survey);
}

bool survey_space(const Survey *survey, const void *space, SurveyRangeVisitor *visit) {
  const Space *copy = VIEW(Space, space, 1);
  if (copy == NULL || copy->count > MAX_RANGES) {
    return false;
  }
  for (const Range *range = copy->ranges; range < copy->ranges + copy->count; range++) {
    visit(survey->context, range->base, range->base + range->size);
    for (size_t i = 0; i < RANGE_TABLES; i++) {
      uintptr_t table = (uintptr_t)range->table[i];
      size_t size = range->described / PAGE * copy->table_bytes[i];
      if (size != 0) {
        visit(survey->context, table, table + size);
      }
    }
  }
  return true;
}

bool survey_mappings(const Survey *survey, SurveyRangeVisitor *visit) {
  Mapping *const *tree = VIEW(Mapping *, survey->roots->mapping_tree, 1);
  if (tree == NULL) {
    return false;
  }
  const Mapping *waiting[TREE_DEPTH_MAX] = {*tree};
  for (size_t depth = *tree != NULL, left = SURVEY_CACHES_MAX; depth != 0; left--) {
    const Mapping *address = waiting[--depth], *mapping = VIEW(Mapping, address, 1);
    if (mapping == NULL || left == 0 || depth + 2 > TREE_DEPTH_MAX) {
      return false;
    }
    uintptr_t start = (uintptr_t)address;
    visit(survey->context, start, start + (size_t)getpagesize() + mapping->size);
    for (size_t side = 0; side < COUNT_OF(mapping->child); side++) {
      waiting[depth] = mapping->child[side];
      depth += mapping->child[side] != NULL;
    }
  }
  return true;
}

bool survey_ranges(const Survey *survey, SurveyRangeVisitor *visit) {
  return survey->roots->layout == SURVEY_LAYOUT &&
         survey_space(survey, &((const Pages *)survey->roots->pages)->space, visit) &&
         survey_mappings(survey, visit);
}
