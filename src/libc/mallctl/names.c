/* mallctl: the names that jemalloc's clients use, where Croft has a true answer.

   "thread.allocatedp" is not among them, since malloc's fast path counts nothing. folly takes its
   absence to mean that the allocator is not jemalloc, and keeps to malloc and free. */
#include "libc/mallctl/mallctl.h"

#include "alloc/base/size_class.h"
#include "libc/peers/backend.h"
#include "os/memory.h"

#include <errno.h>
#include <string.h>

/* The most parts, and the most numbers among them, that a name has. */
enum { PARTS_MAX = 6, NUMBERS_MAX = 2 };

typedef struct Call {
  void *old;
  size_t *old_size;
  const void *new;
  size_t new_size;
  size_t numbers[NUMBERS_MAX]; /* from the name */
  size_t argument;             /* from the name's row of the table */
} Call;

/* As in jemalloc, a buffer of the wrong size gets as much as fits, and EINVAL. */
static int reply(const Call *call, const void *value, size_t size) {
  if (call->old == NULL || call->old_size == NULL) {
    return 0;
  }
  bool fits = *call->old_size == size;
  *call->old_size = min_size(*call->old_size, size);
  memcpy(call->old, value, *call->old_size);
  return fits ? 0 : EINVAL;
}

static bool writes(const Call *call) {
  return call->new != NULL || call->new_size != 0;
}

static bool reads(const Call *call) {
  return call->old != NULL || call->old_size != NULL;
}

#define READ_ONLY(call, type, value)                                                               \
  (writes(call) ? EPERM : reply(call, &(type){(type)(value)}, sizeof(type)))

static int constant_bool(const Call *call) {
  return READ_ONLY(call, bool, call->argument);
}

static int constant_unsigned(const Call *call) {
  return READ_ONLY(call, unsigned, call->argument);
}

static int constant_size(const Call *call) {
  return READ_ONLY(call, size_t, call->argument);
}

static int version(const Call *call) {
  return READ_ONLY(call, const char *, JEMALLOC_VERSION);
}

static int disabled(const Call *call) {
  return READ_ONLY(call, const char *, "disabled");
}

static int page_size(const Call *call) {
  return READ_ONLY(call, size_t, os_page_size());
}

static int epoch(const Call *call) {
  if (call->new != NULL && call->new_size != sizeof(uint64_t)) {
    return EINVAL;
  }
  if (call->new != NULL) {
    jemalloc_refresh();
  }
  return reply(call, &(uint64_t){jemalloc_epoch()}, sizeof(uint64_t));
}

static int background_thread(const Call *call) {
  if (call->new != NULL && call->new_size != sizeof(bool)) {
    return EINVAL;
  }
  char value[8] = "";
  croft_get_option("background", value, sizeof value);
  if (call->new != NULL &&
      !croft_set_option("background", *(const char *)call->new ? "on" : "off")) {
    return EFAULT;
  }
  return reply(call, &(bool){strcmp(value, "on") == 0}, sizeof(bool));
}

static int total_bytes(const Call *call) {
  return READ_ONLY(call, size_t,
                   jemalloc_figure(JEMALLOC_ALL_ARENAS, (JemallocFigure)call->argument));
}

/* The index after the last arena is the older way to say "all". */
static size_t arena_named(const Call *call) {
  return call->numbers[0] == jemalloc_arena_count() ? JEMALLOC_ALL_ARENAS : call->numbers[0];
}

static bool arena_exists(size_t arena) {
  return arena == 0 || arena == JEMALLOC_ALL_ARENAS || jemalloc_arena_heap(arena) != NULL;
}

static int arena_figure(const Call *call, size_t unit) {
  size_t arena = arena_named(call);
  return !arena_exists(arena)
             ? ENOENT
             : READ_ONLY(call, size_t,
                         jemalloc_figure(arena, (JemallocFigure)call->argument) / unit);
}

static int arena_bytes(const Call *call) {
  return arena_figure(call, 1);
}

static int arena_pages(const Call *call) {
  return arena_figure(call, os_page_size());
}

enum { BINS = SLAB_CLASSES_END - 1 };
enum { BIN_SIZE, BIN_SLAB_BLOCKS, BIN_SLAB_SIZE, BIN_BLOCKS, BIN_SLABS };

static int bin_shape(const Call *call) {
  if (call->numbers[0] >= BINS) {
    return ENOENT;
  }
  ClassInfo info = class_info[call->numbers[0] + 1];
  if (call->argument == BIN_SLAB_BLOCKS) {
    return READ_ONLY(call, uint32_t, info.blocks);
  }
  return READ_ONLY(call, size_t, call->argument == BIN_SIZE ? info.size : info.pages * PAGE);
}

/* The sizes past the bins: Croft's other classes, and then sixteen a doubling, as rallocx gives, up
   to the largest that mallocx tries for. */
enum {
  LARGE_CLASSES = CLASSES_END - SLAB_CLASSES_END,
  STEPS = 16,
  LARGE_SIZES = LARGE_CLASSES + STEPS * (62 - __builtin_ctz(CLASS_MAX)) - 1,
};

static int large_size(const Call *call) {
  size_t index = call->numbers[0];
  if (index >= LARGE_SIZES) {
    return ENOENT;
  }
  size_t step = index - LARGE_CLASSES + 1;
  return READ_ONLY(call, size_t,
                   index < LARGE_CLASSES
                       ? class_size(SLAB_CLASSES_END + index)
                       : CLASS_MAX / STEPS * (STEPS + step % STEPS) << step / STEPS);
}

static int bin_use(const Call *call) {
  size_t arena = arena_named(call);
  if (!arena_exists(arena) || call->numbers[1] >= BINS) {
    return ENOENT;
  }
  JemallocBin bin = jemalloc_bin(arena, call->numbers[1]);
  return READ_ONLY(call, size_t, call->argument == BIN_BLOCKS ? bin.blocks : bin.slabs);
}

static int arena_count(const Call *call) {
  return READ_ONLY(call, unsigned, jemalloc_arena_count());
}

static int arena_initialized(const Call *call) {
  return READ_ONLY(call, bool, arena_exists(arena_named(call)));
}

/* A new value would be extent hooks, which Croft cannot call. */
static int arena_create(const Call *call) {
  if (writes(call)) {
    return EINVAL;
  }
  size_t arena = jemalloc_arena_create();
  return arena == 0 ? EAGAIN : READ_ONLY(call, unsigned, arena);
}

/* Croft lets free pages go as their time comes, so a request for decay finds none overdue. */
enum { DECAY, PURGE, RESET, DESTROY };

static int arena_act(const Call *call) {
  size_t arena = arena_named(call);
  if (arena >= jemalloc_arena_count() && arena != JEMALLOC_ALL_ARENAS) {
    return ENOENT;
  }
  if (reads(call) || writes(call)) {
    return EPERM;
  }
  if (call->argument == PURGE) {
    croft_trim(0);
  } else if (call->argument == RESET) {
    return jemalloc_arena_reset(arena) ? 0 : EFAULT;
  } else if (call->argument == DESTROY) {
    return jemalloc_arena_destroy(arena) ? 0 : EFAULT;
  }
  return 0;
}

static int flush_thread_cache(const Call *call) {
  if (reads(call) || writes(call)) {
    return EPERM;
  }
  backend_flush_thread_cache();
  return 0;
}

/* Like the flags for caches, this is a hint. Switching the cache off empties it. */
static int thread_cache_enabled(const Call *call) {
  static _Thread_local bool is_off;
  if (call->new != NULL && call->new_size != sizeof(bool)) {
    return EINVAL;
  }
  bool was_on = !is_off;
  if (call->new != NULL && (is_off = !*(const char *)call->new)) {
    backend_flush_thread_cache();
  }
  return reply(call, &was_on, sizeof was_on);
}

static int thread_arena(const Call *call) {
  unsigned before = jemalloc_thread_arena, wanted = before;
  if (call->new != NULL) {
    if (call->new_size != sizeof wanted) {
      return EINVAL;
    }
    memcpy(&wanted, call->new, sizeof wanted);
    if (wanted != 0 && jemalloc_arena_heap(wanted) == NULL) {
      return EFAULT;
    }
  }
  jemalloc_thread_arena = wanted;
  return reply(call, &before, sizeof before);
}

static int arena_lookup(const Call *call) {
  const void *block = NULL;
  if (call->new == NULL || call->new_size != sizeof block) {
    return EINVAL;
  }
  memcpy(&block, call->new, sizeof block);
  if (!backend_owns(block)) {
    return EINVAL;
  }
  const croft_heap *heap = backend_heap_of(block);
  size_t arena = heap != NULL ? jemalloc_arena_count() - 1 : 0;
  while (arena != 0 && jemalloc_arena_heap(arena) != heap) {
    arena--;
  }
  return reply(call, &(unsigned){(unsigned)arena}, sizeof(unsigned));
}

/* Croft never uses sbrk. As a jemalloc that is built without it, it refuses to prefer it. */
static int arena_dss(const Call *call) {
  const char *wanted = "disabled";
  if (!arena_exists(arena_named(call))) {
    return ENOENT;
  }
  if (call->new != NULL && call->new_size != sizeof wanted) {
    return EINVAL;
  }
  if (call->new != NULL) {
    memcpy(&wanted, call->new, sizeof wanted);
  }
  return strcmp(wanted, "disabled") == 0 ? reply(call, &wanted, sizeof wanted) : EFAULT;
}

/* Every explicit cache is number 0, which stands for the calling thread's own. */
static int explicit_cache_act(const Call *call) {
  if (reads(call)) {
    return EPERM;
  }
  return call->new != NULL && call->new_size == sizeof(unsigned) ? 0 : EINVAL;
}

/* # stands for a number. No name is the beginning of another. */
static const struct Control {
  char name[40]; /* in place, which spares a relocation */
  int (*answer)(const Call *call);
  size_t argument;
} controls[] = {
    {"epoch", epoch, 0},
    {"version", version, 0},
    {"background_thread", background_thread, 0},
    {"stats.allocated", total_bytes, JEMALLOC_ALLOCATED},
    {"stats.active", total_bytes, JEMALLOC_ACTIVE},
    {"stats.metadata", total_bytes, JEMALLOC_METADATA},
    {"stats.resident", total_bytes, JEMALLOC_RESIDENT},
    {"stats.mapped", total_bytes, JEMALLOC_RESIDENT},
    {"stats.retained", total_bytes, JEMALLOC_RETAINED},
    {"stats.arenas.#.small.allocated", arena_bytes, JEMALLOC_SMALL},
    {"stats.arenas.#.large.allocated", arena_bytes, JEMALLOC_LARGE},
    {"stats.arenas.#.resident", arena_bytes, JEMALLOC_RESIDENT},
    {"stats.arenas.#.mapped", arena_bytes, JEMALLOC_RESIDENT},
    {"stats.arenas.#.retained", arena_bytes, JEMALLOC_RETAINED},
    {"stats.arenas.#.pactive", arena_pages, JEMALLOC_ACTIVE},
    {"stats.arenas.#.pdirty", arena_pages, JEMALLOC_DIRTY},
    {"stats.arenas.#.pmuzzy", constant_size, 0}, /* no page is given back lazily */
    {"stats.arenas.#.bins.#.curregs", bin_use, BIN_BLOCKS},
    {"stats.arenas.#.bins.#.curslabs", bin_use, BIN_SLABS},
    {"arenas.narenas", arena_count, 0},
    {"arenas.page", page_size, 0},
    {"arenas.quantum", constant_size, ALIGNMENT},
    {"arenas.nbins", constant_unsigned, BINS},
    {"arenas.bin.#.size", bin_shape, BIN_SIZE},
    {"arenas.bin.#.nregs", bin_shape, BIN_SLAB_BLOCKS},
    {"arenas.bin.#.slab_size", bin_shape, BIN_SLAB_SIZE},
    {"arenas.nlextents", constant_unsigned, LARGE_SIZES},
    {"arenas.lextent.#.size", large_size, 0},
    {"arenas.create", arena_create, 0},
    {"arenas.lookup", arena_lookup, 0},
    {"arena.#.dss", arena_dss, 0},
    {"arena.#.initialized", arena_initialized, 0},
    {"arena.#.decay", arena_act, DECAY},
    {"arena.#.purge", arena_act, PURGE},
    {"arena.#.reset", arena_act, RESET},
    {"arena.#.destroy", arena_act, DESTROY},
    {"thread.arena", thread_arena, 0},
    {"thread.idle", flush_thread_cache, 0},
    {"thread.tcache.enabled", thread_cache_enabled, 0},
    {"thread.tcache.flush", flush_thread_cache, 0},
    {"tcache.create", constant_unsigned, 0},
    {"tcache.flush", explicit_cache_act, 0},
    {"tcache.destroy", explicit_cache_act, 0},
    {"opt.narenas", constant_unsigned, 1},
    {"opt.percpu_arena", disabled, 0},
    {"opt.dss", disabled, 0},
    {"opt.tcache", constant_bool, true},
    {"opt.prof", constant_bool, false},
    {"config.stats", constant_bool, true},
    {"config.prof", constant_bool, false},
    {"config.debug", constant_bool, false},
    {"config.fill", constant_bool, false},
};

static bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

/* A name's MIB has an element for each part: the number itself, or for a word the row of the table.
   Returns how many parts there are if `name` is that row's or its first parts, and otherwise zero.
   Sets `whole` in the first case. */
static size_t translate_as(size_t row, const char *name, size_t mib[PARTS_MAX], bool *whole) {
  const char *pattern = controls[row].name;
  for (size_t parts = 1;; parts++, pattern++, name++) {
    size_t element = row;
    if (*pattern == '#' && is_digit(*name)) {
      for (element = 0; is_digit(*name) && element <= UINT32_MAX; name++) {
        element = element * 10 + (size_t)(*name - '0');
      }
      pattern++;
    }
    for (; *pattern == *name && *name != '\0' && *name != '.' && *name != '#'; name++) {
      pattern++;
    }
    mib[parts - 1] = element;
    if (*name == '\0' && (*pattern == '\0' || *pattern == '.')) {
      *whole = *pattern == '\0';
      return parts;
    }
    if (*name != '.' || *pattern != '.') {
      return 0;
    }
  }
}

static size_t translate(const char *name, size_t mib[PARTS_MAX], bool *whole) {
  size_t parts = 0;
  for (size_t row = 0; name != NULL && parts == 0 && row < COUNT_OF(controls); row++) {
    parts = translate_as(row, name, mib, whole);
  }
  return parts;
}

/* Every name ends with a word, so the last element names the row. */
static int answer(const size_t *mib, size_t length, Call *call) {
  if (length == 0 || mib[length - 1] >= COUNT_OF(controls)) {
    return ENOENT;
  }
  const struct Control *control = &controls[mib[length - 1]];
  size_t part = 0, numbers = 0;
  for (const char *pattern = control->name; *pattern != '\0' && part < length; pattern++) {
    if (*pattern == '#') {
      call->numbers[numbers++] = mib[part];
    }
    part += *pattern == '.';
  }
  call->argument = control->argument;
  return part == length - 1 ? control->answer(call) : ENOENT;
}

int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size) {
  size_t mib[PARTS_MAX];
  bool whole = false;
  size_t length = translate(name, mib, &whole);
  return whole ? answer(mib, length, &(Call){old, old_size, new, new_size, {0}, 0}) : ENOENT;
}

int mallctlnametomib(const char *name, size_t *mib, size_t *length) {
  size_t all[PARTS_MAX];
  size_t parts = translate(name, all, &(bool){false});
  if (parts == 0) {
    return ENOENT;
  }
  *length = min_size(*length, parts);
  memcpy(mib, all, *length * sizeof *mib);
  return 0;
}

int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size, void *new,
                 size_t new_size) {
  return answer(mib, length, &(Call){old, old_size, new, new_size, {0}, 0});
}
