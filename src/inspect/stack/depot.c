#include "inspect/stack/depot.h"

#include "inspect/channel.h"
#include "inspect/stack/unwind.h"
#include "os/code.h"
#include "os/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A stack is known by its hash alone, which saves reading its frames on every allocation. Among a
 * million stacks, the chance that any two share 64 bits is 3 in 100 million. */
typedef struct Slot {
  uint64_t hash; /* stored last; zero while the slot is free */
  StackId id;
} Slot;

/* Open addressing, at most half full. An outgrown table stays mapped for threads still in it. */
struct StackTable {
  size_t mask, count;
  Slot slots[];
};

enum { FIRST_TABLE_SIZE = 1 << 12 };

/* Calls of dlclose. After one, the same addresses may mean other code. */
static uint32_t unloads;

EXPORT int dlclose(void *handle) {
  int (*next)(void *) = dlsym(RTLD_NEXT, "dlclose");
  int result = next(handle);
  unwind_forget();
  __atomic_add_fetch(&unloads, 1, __ATOMIC_RELAXED);
  return result;
}

size_t stacks_capacity(void) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return align_down(clamp_size(limit.rlim_cur / 16, MIB, GIB), LARGEST_PAGE);
}

void stacks_start(Stacks *stacks, void *memory, size_t capacity, size_t extra) {
  ((Depot *)memory)->used = sizeof(Depot);
  stacks->capacity = capacity;
  stacks->extra = extra;
  store_release(&stacks->depot, memory);
}

static bool start_privately(Stacks *stacks) {
  size_t capacity = stacks_capacity();
  void *memory = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory != MAP_FAILED) {
    stacks_start(stacks, memory, capacity, 0);
  }
  return memory != MAP_FAILED;
}

/* Room for the next entry, which `publish` then adds to the log. */
static void *reserve(const Stacks *stacks, size_t size) {
  size_t used = stacks->depot->used;
  return size <= stacks->capacity - used ? (char *)stacks->depot + used : NULL;
}

static void publish(Depot *depot, Entry *entry, EntryKind kind, size_t size) {
  entry->kind = (uint16_t)kind;
  entry->size = (uint32_t)align_up(size, sizeof(uint64_t));
  store_release(&depot->used, depot->used + entry->size);
}

/* Stores at most PATH_MAX bytes and no NUL, and returns how many. */
static size_t write_path(char *path, const char *name) {
  if (name[0] == '\0') {
    ssize_t length = readlink("/proc/thread-self/exe", path, PATH_MAX);
    if (length > 0) {
      return (size_t)length;
    }
    name = program_invocation_name;
  }
  long folder = name[0] != '/' && strchr(name, '/') ? syscall(SYS_getcwd, path, PATH_MAX) : 0;
  size_t start = folder > 0 ? (size_t)folder : 0, length = strnlen(name, PATH_MAX - start);
  if (start != 0) {
    path[start - 1] = '/';
  }
  memcpy(path + start, name, length);
  return start + length;
}

static void log_object(Stacks *stacks, const CodeObject *object) {
  ObjectEntry *entry = reserve(stacks, sizeof(ObjectEntry) + PATH_MAX + sizeof(uint64_t));
  if (entry == NULL) {
    return;
  }
  *entry = (ObjectEntry){.start = object->start, .end = object->end, .bias = object->bias};
  size_t length = write_path(entry->path, object->name);
  publish(stacks->depot, &entry->entry, ENTRY_OBJECT, sizeof(ObjectEntry) + length + 1);
  stacks->object_count %= COUNT_OF(stacks->objects);
  stacks->objects[stacks->object_count].start = object->start;
  stacks->objects[stacks->object_count++].end = object->end;
}

static bool is_described(const Stacks *stacks, uintptr_t address) {
  for (size_t i = 0; i < stacks->object_count; i++) {
    if (address >= stacks->objects[i].start && address < stacks->objects[i].end) {
      return true;
    }
  }
  return false;
}

/* Lets go of the lock around code_find, which may wait for a thread that is allocating. */
static void log_objects(Stacks *stacks, const uintptr_t *frames, size_t depth) {
  if (stacks->unloads != load_relaxed(&unloads)) {
    stacks->unloads = load_relaxed(&unloads);
    stacks->object_count = 0;
  }
  for (size_t i = 0; i < depth; i++) {
    if (!is_described(stacks, frames[i] - 1)) {
      CodeObject object;
      lock_release(&stacks->lock);
      bool found = code_find(frames[i] - 1, &object);
      lock_acquire(&stacks->lock);
      if (found) {
        log_object(stacks, &object);
      }
    }
  }
}

/* The slot that holds `hash`, or else one that was free. */
ALWAYS_INLINE Slot *probe(StackTable *table, uint64_t hash) {
  for (size_t i = hash >> 32;; i++) {
    Slot *slot = &table->slots[i & table->mask];
    uint64_t found = load_relaxed(&slot->hash);
    if (likely(found == hash) || found == 0) {
      return slot;
    }
  }
}

static bool make_table_room(Stacks *stacks) {
  StackTable *old = stacks->table;
  if (old != NULL && old->count < old->mask / 2) {
    return true;
  }
  size_t size = old == NULL ? FIRST_TABLE_SIZE : 2 * (old->mask + 1);
  StackTable *table = os_map(sizeof(StackTable) + size * sizeof(Slot));
  if (table == NULL) {
    return false;
  }
  table->mask = size - 1;
  for (size_t i = 0; old != NULL && i <= old->mask; i++) {
    if (old->slots[i].hash != 0) {
      *probe(table, old->slots[i].hash) = old->slots[i];
      table->count++;
    }
  }
  store_release(&stacks->table, table);
  return true;
}

static StackId insert(Stacks *stacks, const uintptr_t *frames, size_t depth, uint64_t hash) {
  log_objects(stacks, frames, depth);
  size_t size = sizeof(StackEntry) + depth * sizeof(uintptr_t) + stacks->extra;
  StackEntry *stack = reserve(stacks, size);
  if (stack == NULL || !make_table_room(stacks)) {
    stacks->depot->lost++;
    return 0;
  }
  Slot *slot = probe(stacks->table, hash);
  if (slot->hash == 0) {
    stack->entry.depth = (uint16_t)depth;
    memcpy(stack->frames, frames, depth * sizeof(uintptr_t));
    publish(stacks->depot, &stack->entry, ENTRY_STACK, size);
    slot->id = (StackId)((uint64_t *)stack - (uint64_t *)stacks->depot);
    store_release(&slot->hash, hash);
    stacks->table->count++;
  }
  return slot->id;
}

static NOINLINE StackId add(Stacks *stacks, const uintptr_t *frames, size_t depth, uint64_t hash) {
  int saved = errno;
  lock_acquire(&stacks->lock);
  bool started = stacks->depot != NULL || start_privately(stacks);
  StackId id = started ? insert(stacks, frames, depth, hash) : 0;
  lock_release(&stacks->lock);
  errno = saved;
  return id;
}

/* Takes the frames in pairs, so one more than `depth` must be there, and be zero. */
static uint64_t hash_frames(const uintptr_t *frames, size_t depth) {
  uint64_t hash = (load_relaxed(&unloads) + (uint64_t)1) * 0xd6e8feb86659fd93;
  for (size_t i = 0; i < depth; i += 2) {
    unsigned __int128 product =
        (unsigned __int128)(hash ^ frames[i]) * (frames[i + 1] ^ 0x9e3779b97f4a7c15);
    hash = (uint64_t)product ^ (uint64_t)(product >> 64);
  }
  return hash | 1;
}

StackId stacks_capture(Stacks *stacks) {
  uintptr_t frames[MAX_DEPTH + 1];
  size_t depth = unwind(frames, channel_settings()->depth);
  frames[depth] = 0;
  uint64_t hash = hash_frames(frames, depth);
  StackTable *table = load_acquire(&stacks->table);
  if (likely(table != NULL)) {
    Slot *slot = probe(table, hash);
    if (likely(load_acquire(&slot->hash) == hash)) {
      return slot->id;
    }
  }
  return add(stacks, frames, depth, hash);
}
