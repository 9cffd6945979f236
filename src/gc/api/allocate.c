#include "gc/api/allocate.h"

#include "gc/api/collect.h"
#include "gc/cycle/trigger.h"
#include "gc/dirty/written.h"
#include "gc/heap/large.h"
#include "gc/heap/sweep.h"
#include "gc/weak/finalizers.h"
#include "os/options.h"

/* What a list holds at least: enough that the call costs little for each, and few enough that they
   are still in the cache when they are used. */
#define LIST_BYTES (3 * KIB)

/* The second full collection reclaims what the first one's finalizers have let go. */
enum { LAST_RESORTS = 2 };

typedef struct Allocation {
  size_t request; /* what the client asked for */
  size_t size;    /* with any padding */
  size_t alignment;
  unsigned kind;
  unsigned size_class;
  void **list; /* where a list of cells goes, or NULL for one cell */
} Allocation;

/* Whether spare cells that look allocated would be noticed. */
static bool goes_singly(unsigned kind) {
  return kinds.all[kind].uncollectable || kinds.all[kind].disclaim != NULL || GC_find_leak ||
         options.gc_stress != 0;
}

static inline void *take_small(CellCache *cache, const Allocation *wanted) {
  if (wanted->list == NULL) {
    return cache_take(cache, wanted->kind, wanted->size_class, goes_singly(wanted->kind));
  }
  bool stressed = options.gc_stress != 0;
  void *list = cache_take_list(cache, wanted->kind, wanted->size_class,
                               stressed ? LIST_BYTES / 16 : LIST_BYTES, stressed);
  *wanted->list = list;
  return list;
}

static void *take_large(const Allocation *wanted) {
  void *object = large_take(wanted->size, wanted->alignment, wanted->size_class, wanted->kind,
                            wanted->list != NULL);
  if (wanted->list != NULL && object != NULL) {
    *wanted->list = object;
  }
  return object;
}

static void *take_locked(CellCache *cache, const Allocation *wanted) {
  if (heap.phase == PHASE_IDLE) {
    sweep_freed();
  }
  heap.has_uncollectable |= kinds.all[wanted->kind].uncollectable;
  if (wanted->size_class >= CLASS_LARGE) {
    return take_large(wanted);
  }
  void *cell = NULL;
  while ((cell = take_small(cache, wanted)) == NULL &&
         cache_refill(cache, wanted->kind, wanted->size_class)) {
  }
  return cell;
}

static COLD void *give_up(const Allocation *wanted) {
  if (cell_sampling_is_on() && wanted->size <= LARGEST_OBJECT) {
    cell_sampling_note_refusal(wanted->request);
  }
  if (wanted->list != NULL) {
    *wanted->list = NULL;
    return NULL;
  }
  if (!heap_is_locked() && wanted->size <= LARGEST_OBJECT) {
    settings_warn("GC Warning: Out of memory, with a heap of %lu MiB\n", heap.size / MIB);
  }
  return load_relaxed(&GC_oom_fn)(wanted->request);
}

static NOINLINE void *allocate_from_heap(const Allocation *wanted) {
  if (wanted->size > LARGEST_OBJECT) {
    return give_up(wanted);
  }
  size_t large = wanted->size_class >= CLASS_LARGE ? wanted->size : 0;
  bool may_collect = !heap_is_locked() && !collector_is_starting_helper;
  if (may_collect) {
    finalizers_notify();
  }
  for (size_t failures = 0;; may_collect = false) {
    heap_lock();
    if (heap.phase == PHASE_PAUSED) {
      settings_abort("a mark procedure or a hook allocated while the world was stopped");
    }
    CellCache *cache = mutator_cache();
    cache_report(cache);
    cycle.allocations++;
    bool due = may_collect && trigger_advance(large, false);
    void *object = due ? NULL : take_locked(cache, wanted);
    heap_unlock();
    if (object != NULL) {
      return object;
    }
    if (due) {
      collect(REASON_DUE, large, settings.stop);
    } else if (failures++ >= LAST_RESORTS + GC_max_retries || !collect(REASON_EXHAUSTED, 0, NULL)) {
      return give_up(wanted);
    }
  }
}

ALWAYS_INLINE void *allocate_unsampled(const Allocation *wanted) {
  Mutator *self = mutator_active;
  if (likely(self != NULL && wanted->size_class < CLASS_LARGE && options.gc_stress == 0)) {
    world_defer(&self->thread);
    void *cell = take_small(&self->cache, wanted);
    __asm__ volatile("" : "+r"(cell));
    world_allow(&self->thread);
    if (likely(cell != NULL)) {
      return cell;
    }
  }
  return allocate_from_heap(wanted);
}

/* All the cells of a list count as allocated by the call that asks for it. */
static void *allocate_sampled_list(Mutator *self, const Allocation *wanted) {
  size_t before = self->cache.allocated;
  void **cell = allocate_unsampled(wanted);
  size_t bytes = max_size(excess_of(self->cache.allocated, before), LIST_BYTES);
  uint64_t weight = cell != NULL ? cell_sampling_count(&self->sampler, bytes) : 0;
  if (weight != 0) {
    size_t size = classes.all[wanted->size_class].size;
    void **chosen = cell;
    for (size_t i = sampler_random_below(&self->sampler.sampler, bytes / size + 1); i != 0; i--) {
      chosen = *chosen != NULL ? *chosen : cell;
    }
    cell_sampling_add(chosen, size, weight);
  }
  return cell;
}

/* A thread without a cache of its own gets its cells singly, or nearly so. */
static NOINLINE void *allocate_sampled(const Allocation *wanted) {
  Mutator *self = mutator_active;
  if (self == NULL || wanted->size_class >= CLASS_LARGE) {
    return cell_sampling_note(self != NULL ? &self->sampler : NULL, allocate_unsampled(wanted),
                              wanted->size);
  }
  if (wanted->list != NULL) {
    return allocate_sampled_list(self, wanted);
  }
  CellBin *bin = &self->cache.bins[wanted->kind][wanted->size_class];
  world_defer(&self->thread);
  uint64_t weight = bin->is_short ? cell_sampling_collect(&self->sampler, bin) : 0;
  bool is_counted = bin->open && bin->ready != 0;
  world_allow(&self->thread);
  void *cell = allocate_unsampled(wanted);
  if (!is_counted && cell != NULL) {
    size_t cells = 1 + (size_t)__builtin_popcountll(bin->ready);
    uint64_t due = cell_sampling_count(&self->sampler, cells * bin->cell_size);
    if (unlikely(due != 0)) {
      world_defer(&self->thread);
      weight += cell_sampling_postpone(&self->sampler, bin, due);
      world_allow(&self->thread);
    }
  }
  if (unlikely(weight != 0) && cell != NULL) {
    cell_sampling_add(cell, bin->cell_size, weight);
  }
  return cell;
}

ALWAYS_INLINE void *allocate_as(const Allocation *wanted) {
  return cell_sampling_is_on() ? allocate_sampled(wanted) : allocate_unsampled(wanted);
}

static unsigned class_for(size_t size) {
  return size <= LARGEST_CELL ? class_of_size(size) : CLASS_LARGE;
}

static inline Allocation allocation_of(size_t size, unsigned kind) {
  collector_start();
  if (unlikely(collector_is_starting_helper)) {
    kind = kinds.all[kind].scanned ? KIND_UNCOLLECTABLE : KIND_POINTER_FREE_UNCOLLECTABLE;
  }
  return (Allocation){
      size, size_with_padding(size), GRANULE, kind, class_for(size_with_padding(size)), NULL};
}

static NOINLINE void *allocate_afresh(size_t size, unsigned kind) {
  Allocation wanted = allocation_of(size, kind);
  return allocate_as(&wanted);
}

/* A client that frees what it allocates comes here every time, so that has a short way. */
void *allocate_slowly(size_t size, unsigned kind) {
  Mutator *self = mutator_active;
  if (self == NULL || size >= TABLED_REQUESTS || options.gc_stress != 0) {
    return allocate_afresh(size, kind);
  }
  CellBin *bin = &self->cache.bins[kind][classes.of_request[size]];
  world_defer(&self->thread);
  void *cell =
      bin->freed != NULL ? cache_reuse_freed(&self->cache, bin, kinds.all[kind].cleared) : NULL;
  __asm__ volatile("" : "+r"(cell));
  world_allow(&self->thread);
  if (cell == NULL) {
    return allocate_afresh(size, kind);
  }
  return cell_sampling_is_on() ? cell_sampling_note(&self->sampler, cell, bin->cell_size) : cell;
}

void *allocate_held_near(size_t size, unsigned kind) {
  if (size < LARGEST_CELL) {
    return allocate(size, kind);
  }
  Allocation wanted = allocation_of(size, kind);
  wanted.size_class = CLASS_LARGE_NEAR;
  return allocate_as(&wanted);
}

/* Blocks start on a page, so a cell is aligned if its size is a multiple of the alignment. */
void *allocate_aligned(size_t size, size_t alignment, unsigned kind) {
  Allocation wanted = allocation_of(size, kind);
  wanted.alignment = alignment;
  while (wanted.size_class < CLASS_LARGE &&
         (alignment > PAGE || classes.all[wanted.size_class].size % alignment != 0)) {
    wanted.size_class++;
  }
  if (alignment > LARGEST_OBJECT) {
    wanted.size = alignment;
  }
  return allocate_as(&wanted);
}

void allocate_list(size_t size, unsigned kind, void **result) {
  collector_start();
  Allocation wanted = {size, size, GRANULE, kind, class_for(size), result};
  allocate_as(&wanted);
  dirty_report(result);
}
