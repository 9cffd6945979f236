/* Preloaded into a measured program, ahead of the contender. It notes which files provide malloc
 * and GC_malloc, and times the collector's pauses. It stands between no caller and callee. */

#include "measure/run_stats.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>

/* From libgc's ABI. */
enum { EVENT_END = 5, EVENT_PRE_STOP_WORLD = 6, EVENT_POST_START_WORLD = 9 };
typedef void EventHandler(int event);

static ProgramStats *entry;

/* After start-up, written only under the collector's lock or at exit. */
static struct {
  size_t (*heap_size)(void);
  unsigned long (*count)(void);
  int (*is_started)(void);
  EventHandler *next_handler;
  unsigned long counted;
  uint64_t pause_start_ns;
} collector;

static void *find_symbol(void *scope, const char *name) {
  void *address = dlsym(scope, name);
  if (address == NULL) {
    dlerror(); /* or the program would find this failure */
  }
  return address;
}

/* The file whose definition of `name` the program's calls reach. */
static FileId find_provider(void *scope, const char *name) {
  Dl_info info;
  ElfW(Sym) *symbol = NULL;
  struct link_map *map = NULL;
  void *address = find_symbol(scope, name);
  /* A program at a fixed address that takes a function's address exports a stub for it. */
  if (address != NULL && dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
      symbol != NULL && symbol->st_shndx == SHN_UNDEF) {
    address = find_symbol(RTLD_NEXT, name);
  }
  if (address == NULL || !dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP)) {
    return (FileId){0};
  }
  return identify_file(map->l_name[0] != '\0' ? map->l_name : "/proc/self/exe");
}

static void raise_to(uint64_t *place, uint64_t value) {
  uint64_t old = __atomic_load_n(place, __ATOMIC_RELAXED);
  while (old < value && !__atomic_compare_exchange_n(place, &old, value, true, __ATOMIC_RELAXED,
                                                     __ATOMIC_RELAXED)) {
  }
}

static void add_to(uint64_t *place, uint64_t value) {
  __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}

/* The collector's lock may be held: these getters do not take it. */
static void read_collector(void) {
  unsigned long count = collector.count();
  add_to(&entry->collections, count - collector.counted);
  collector.counted = count;
  raise_to(&entry->heap_bytes, collector.heap_size());
  entry->collector_used = true;
}

static void on_collection_event(int event) {
  if (event == EVENT_PRE_STOP_WORLD) {
    read_collector();
    collector.pause_start_ns = monotonic_ns();
  } else if (event == EVENT_POST_START_WORLD) {
    uint64_t pause = monotonic_ns() - collector.pause_start_ns;
    add_to(&entry->pauses, 1);
    add_to(&entry->total_pause_ns, pause);
    raise_to(&entry->longest_pause_ns, pause);
  } else if (event == EVENT_END) {
    read_collector();
  }
  if (collector.next_handler != NULL) {
    collector.next_handler(event);
  }
}

static bool find_collector(void *scope) {
  FileId file = find_provider(scope, "GC_malloc");
  if (file.inode == 0) {
    return false;
  }
  entry->collector = file;
  collector.heap_size = find_symbol(scope, "GC_get_heap_size");
  collector.count = find_symbol(scope, "GC_get_gc_no");
  if (collector.heap_size != NULL && collector.count != NULL) {
    collector.is_started = find_symbol(scope, "GC_is_init_called");
  }
  return collector.is_started != NULL;
}

static void watch_collector(void) {
  EventHandler *(*get_handler)(void) = find_symbol(RTLD_DEFAULT, "GC_get_on_collection_event");
  void (*set_handler)(EventHandler *) = find_symbol(RTLD_DEFAULT, "GC_set_on_collection_event");
  if (get_handler != NULL && set_handler != NULL) {
    collector.next_handler = get_handler();
    set_handler(on_collection_event);
  }
}

static ProgramStats *claim_entry(RunStats *stats) {
  FileId program = identify_file("/proc/self/exe");
  FileId allocator = find_provider(RTLD_DEFAULT, "malloc");
  const uint64_t parts[] = {program.device, program.inode, allocator.device, allocator.inode};
  uint64_t key = 0;
  for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
    key = (key + parts[i]) * 0x9e3779b97f4a7c15 | 1; /* Fibonacci hashing, and never zero */
  }
  for (size_t i = 0; i < MOST_PROGRAMS; i++) {
    uint64_t found = 0;
    if (__atomic_compare_exchange_n(&stats->keys[i], &found, key, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
      stats->programs[i].program = program;
      stats->programs[i].allocator = allocator;
      return &stats->programs[i];
    }
    if (found == key) {
      return &stats->programs[i];
    }
  }
  return NULL;
}

__attribute__((constructor)) static void at_start(void) {
  int saved = errno;
  RunStats *stats = run_stats_open(getenv(RUN_STATS_VARIABLE));
  entry = stats != NULL ? claim_entry(stats) : NULL;
  if (entry != NULL && find_collector(RTLD_DEFAULT)) {
    watch_collector();
  }
  errno = saved;
}

__attribute__((destructor)) static void at_end(void) {
  if (entry == NULL) {
    return;
  }
  if (collector.is_started == NULL) {
    void *loaded_later = dlopen("libgc.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (loaded_later != NULL) {
      find_collector(loaded_later);
    }
  }
  if (collector.is_started != NULL && collector.is_started()) {
    read_collector();
  }
  entry->exited = true;
}
