/* tcmalloc's MallocExtension: a C++ object with virtual functions, and the same calls for C. */
#include "libc/peers/common.h"

#include <string.h>

/* An object of the class: it has no fields. Each method takes it first, and none looks at it. */
typedef const struct Extension { const void *methods; } Extension;

enum { HISTOGRAM_SIZE = 64, OWNED = 1, NOT_OWNED = 2 };

static bool get_property(UNUSED Extension *self, const char *name, size_t *value) {
  croft_stats stats = backend_stats();
  size_t unmapped = excess_of(stats.address_space, stats.held);
  const struct {
    char name[44];
    size_t value;
  } properties[] = {
      {"generic.current_allocated_bytes", stats.in_use},
      {"generic.heap_size", stats.held + unmapped},
      {"generic.total_physical_bytes", stats.held},
      {"tcmalloc.current_total_thread_cache_bytes", stats.cached},
      {"tcmalloc.thread_cache_free_bytes", stats.cached},
      {"tcmalloc.central_cache_free_bytes", stats.holes},
      {"tcmalloc.transfer_cache_free_bytes", 0},
      {"tcmalloc.pageheap_free_bytes", stats.idle},
      {"tcmalloc.pageheap_unmapped_bytes", unmapped},
      {"tcmalloc.pageheap_committed_bytes", stats.held},
      {"tcmalloc.pageheap_total_decommit_bytes", stats.purged},
      {"tcmalloc.slack_bytes", stats.idle + unmapped},
  };
  for (size_t i = 0; i < COUNT_OF(properties); i++) {
    if (strcmp(name, properties[i].name) == 0) {
      *value = properties[i].value;
      return true;
    }
  }
  return false;
}

static void get_stats(UNUSED Extension *self, char *text, int capacity) {
  if (capacity > 0) {
    peers_describe(text, (size_t)capacity);
  }
}

/* tcmalloc too fills these with zeros. */
static bool get_histogram(UNUSED Extension *self, int *blocks, size_t *total, int *histogram) {
  *blocks = 0;
  *total = 0;
  memset(histogram, 0, HISTOGRAM_SIZE * sizeof *histogram);
  return true;
}

static void mark_idle(UNUSED Extension *self) {
  backend_flush_thread_cache();
}

static void release(UNUSED Extension *self, size_t size) {
  if (size != 0) {
    backend_trim(excess_of(backend_stats().idle, size));
  }
}

static void release_all(UNUSED Extension *self) {
  backend_trim(0);
}

/* Croft keeps to its own rule of retention, so the rate is only remembered. Anyone, atomically. */
static double release_rate = 1;

static void set_release_rate(UNUSED Extension *self, double rate) {
  __atomic_store(&release_rate, &rate, __ATOMIC_RELAXED);
}

static double get_release_rate(UNUSED Extension *self) {
  double rate = 0;
  __atomic_load(&release_rate, &rate, __ATOMIC_RELAXED);
  return rate;
}

static size_t estimate_size(UNUSED Extension *self, size_t size) {
  return backend_good_size(size);
}

static size_t get_size(UNUSED Extension *self, const void *block) {
  return backend_usable_size(block);
}

static int get_ownership(UNUSED Extension *self, const void *pointer) {
  return backend_owns(pointer) ? OWNED : NOT_OWNED;
}

/* For the methods that tcmalloc's own base class leaves empty. They ignore their arguments. */
static bool yes(void) {
  return true;
}

static size_t nothing(void) {
  return 0;
}

/* The virtual table, in the order of gperftools 2, after the two words that describe the type. */
static const void *const methods[] = {
    NULL,
    NULL,
    nothing, /* the two destructors */
    nothing,
    yes, /* VerifyAllMemory, VerifyNewMemory, VerifyArrayNewMemory and VerifyMallocMemory */
    yes,
    yes,
    yes,
    get_histogram,
    get_stats,
    nothing, /* GetHeapSample */
    nothing, /* GetHeapGrowthStacks */
    nothing, /* Ranges */
    get_property,
    nothing, /* SetNumericProperty */
    mark_idle,
    nothing, /* MarkThreadBusy */
    nothing, /* GetSystemAllocator */
    nothing, /* SetSystemAllocator */
    release,
    release_all,
    set_release_rate,
    get_release_rate,
    estimate_size,
    get_size,
    get_ownership,
    nothing, /* GetFreeListSizes */
    nothing, /* ReadStackTraces */
    nothing, /* ReadHeapGrowthStackTraces */
    backend_thread_cache_size,
    mark_idle, /* MarkThreadTemporarilyIdle */
};

static Extension extension = {&methods[2]};

/* clang-format off */
RETURNS(Extension *_ZN15MallocExtension8instanceEv(void), &extension)

RETURNS(int MallocExtension_GetNumericProperty(const char *name, size_t *value),
        get_property(NULL, name, value))
RETURNS(int MallocExtension_SetNumericProperty(UNUSED const char *name, UNUSED size_t value), false)
DOES(void MallocExtension_GetStats(char *text, int capacity), get_stats(NULL, text, capacity))
DOES(void MallocExtension_MarkThreadIdle(void), mark_idle(NULL))
DOES(void MallocExtension_MarkThreadTemporarilyIdle(void), mark_idle(NULL))
DOES(void MallocExtension_MarkThreadBusy(void), nothing())
DOES(void MallocExtension_ReleaseToSystem(size_t size), release(NULL, size))
DOES(void MallocExtension_ReleaseFreeMemory(void), release_all(NULL))
DOES(void MallocExtension_SetMemoryReleaseRate(double rate), set_release_rate(NULL, rate))
RETURNS(double MallocExtension_GetMemoryReleaseRate(void), get_release_rate(NULL))
RETURNS(size_t MallocExtension_GetEstimatedAllocatedSize(size_t size), estimate_size(NULL, size))
RETURNS(size_t MallocExtension_GetAllocatedSize(const void *block), get_size(NULL, block))
RETURNS(size_t MallocExtension_GetThreadCacheSize(void), backend_thread_cache_size())
RETURNS(int MallocExtension_GetOwnership(const void *pointer), get_ownership(NULL, pointer))
/* clang-format on */
