#include "stack/depot.h"

#include "os/code.h"
#include "os/memory.h"
#include "stack/unwind.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>

/* A stack is known by its hash alone, which saves reading its frames on every allocation. Among a
 * million stacks, the chance that any two share 64 bits is 3 in 100 million. */
typedef struct StackSlot {
  uint64_t hash; /* stored last; zero while the slot is free */
  StackId id;
} StackSlot;

/* Open addressing, at most half full. An outgrown table stays mapped for threads still in it. */
struct StackTable {
  size_t mask, count;
  StackSlot slots[];
};

enum { FIRST_TABLE_SIZE = 1 << 12 };

/* How often code has been unloaded. After that, the same addresses may mean other code. */
static uint32_t unloads;

void stack_depot_forget_code(void) {
  unwind_forget();
  __atomic_add_fetch(&unloads, 1, __ATOMIC_RELAXED);
}

size_t stack_depot_capacity(void) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return align_down(clamp_size(limit.rlim_cur / 16, MIB, GIB), LARGEST_PAGE);
}

void stack_depot_start(StackDepot *depot, void *memory, size_t capacity, size_t extra) {
  ((StackLog *)memory)->used = sizeof(StackLog);
  depot->capacity = depot->committed = capacity;
  depot->extra = extra;
  store_release(&depot->log, memory);
}

bool stack_depot_start_privately(StackDepot *depot, size_t capacity, size_t extra) {
  void *memory = os_reserve(capacity);
  while (memory == NULL && capacity > MIB) { /* a limit on locked memory counts all of it */
    capacity = align_up(capacity / 4, LARGEST_PAGE);
    memory = os_reserve(capacity);
  }
  if (memory == NULL) {
    return false;
  }
  if (!os_commit(memory, LARGEST_PAGE)) {
    os_unmap(memory, capacity);
    return false;
  }
  stack_depot_start(depot, memory, capacity, extra);
  depot->committed = LARGEST_PAGE;
  return true;
}

/* Room for the next entry, which `publish` then adds to the log. */
static void *reserve(StackDepot *depot, size_t size) {
  size_t used = depot->log->used;
  if (size > depot->capacity - used) {
    return NULL;
  }
  if (used + size > depot->committed) {
    size_t end = min_size(align_up(used + size + used / 4, LARGEST_PAGE), depot->capacity);
    if (!os_commit((char *)depot->log + depot->committed, end - depot->committed)) {
      return NULL;
    }
    depot->committed = end;
  }
  return (char *)depot->log + used;
}

static void publish(StackLog *log, LogEntry *entry, LogEntryKind kind, size_t size) {
  entry->kind = (uint16_t)kind;
  entry->size = (uint32_t)align_up(size, sizeof(uint64_t));
  store_release(&log->used, log->used + entry->size);
}

static void log_object(StackDepot *depot, const CodeObject *object) {
  ObjectEntry *entry = reserve(depot, sizeof(ObjectEntry) + PATH_MAX + sizeof(uint64_t));
  if (entry == NULL) {
    return;
  }
  *entry = (ObjectEntry){.start = object->start, .end = object->end, .bias = object->bias};
  size_t id_size = 0;
  const void *id = code_note(object, "GNU", NT_GNU_BUILD_ID, &id_size);
  if (id != NULL && id_size <= BUILD_ID_MAX) {
    memcpy(entry->build_id, id, id_size);
    entry->build_id_size = id_size;
  }
  size_t length = code_path(object, entry->path);
  /* What follows must be zero again, and finding the path may have left some bytes there. */
  memset(entry->path + length, 0, strnlen(entry->path + length, PATH_MAX - length));
  publish(depot->log, &entry->entry, ENTRY_OBJECT, sizeof(ObjectEntry) + length + 1);
  depot->object_count %= COUNT_OF(depot->objects);
  depot->objects[depot->object_count].start = object->start;
  depot->objects[depot->object_count++].end = object->end;
}

static bool is_described(const StackDepot *depot, uintptr_t address) {
  for (size_t i = 0; i < depot->object_count; i++) {
    if (address >= depot->objects[i].start && address < depot->objects[i].end) {
      return true;
    }
  }
  return false;
}

/* Lets go of the lock around code_find, which may wait for a thread that is allocating. */
static void log_objects(StackDepot *depot, const uintptr_t *frames, size_t depth) {
  if (depot->unloads != load_relaxed(&unloads)) {
    depot->unloads = load_relaxed(&unloads);
    depot->object_count = 0;
  }
  for (size_t i = 0; i < depth; i++) {
    if (!is_described(depot, frames[i] - 1)) {
      CodeObject object;
      lock_release(&depot->lock);
      bool found = code_find(frames[i] - 1, &object);
      lock_acquire(&depot->lock);
      if (found) {
        log_object(depot, &object);
      }
    }
  }
}

/* The slot that holds `hash`, or else one that was free. */
ALWAYS_INLINE StackSlot *probe(StackTable *table, uint64_t hash) {
  for (size_t i = hash >> 32;; i++) {
    StackSlot *slot = &table->slots[i & table->mask];
    uint64_t found = load_relaxed(&slot->hash);
    if (likely(found == hash) || found == 0) {
      return slot;
    }
  }
}

static bool make_table_room(StackDepot *depot) {
  StackTable *old = depot->table;
  if (old != NULL && old->count < old->mask / 2) {
    return true;
  }
  size_t size = old == NULL ? FIRST_TABLE_SIZE : 2 * (old->mask + 1);
  StackTable *table = os_map(sizeof(StackTable) + size * sizeof(StackSlot));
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
  store_release(&depot->table, table);
  return true;
}

static StackId insert(StackDepot *depot, const uintptr_t *frames, size_t depth, uint64_t hash) {
  log_objects(depot, frames, depth);
  size_t size = sizeof(StackEntry) + depth * sizeof(uintptr_t) + depot->extra;
  StackEntry *stack = reserve(depot, size);
  if (stack == NULL || !make_table_room(depot)) {
    depot->log->lost++;
    return 0;
  }
  StackSlot *slot = probe(depot->table, hash);
  if (slot->hash == 0) {
    stack->entry.depth = (uint16_t)depth;
    memcpy(stack->frames, frames, depth * sizeof(uintptr_t));
    publish(depot->log, &stack->entry, ENTRY_STACK, size);
    slot->id = (StackId)((uint64_t *)stack - (uint64_t *)depot->log);
    store_release(&slot->hash, hash);
    depot->table->count++;
  }
  return slot->id;
}

static NOINLINE StackId add(StackDepot *depot, const uintptr_t *frames, size_t depth,
                            uint64_t hash) {
  int saved = errno;
  lock_acquire(&depot->lock);
  bool started =
      depot->log != NULL || stack_depot_start_privately(depot, stack_depot_capacity(), 0);
  StackId id = started ? insert(depot, frames, depth, hash) : 0;
  lock_release(&depot->lock);
  errno = saved;
  return id;
}

static uint64_t hash_frames(const uintptr_t *frames, size_t depth) {
  uint64_t hash = (load_relaxed(&unloads) + (uint64_t)1) * 0xd6e8feb86659fd93;
  for (size_t i = 0; i < depth; i += 2) {
    uintptr_t second = i + 1 < depth ? frames[i + 1] : 0;
    unsigned __int128 product =
        (unsigned __int128)(hash ^ frames[i]) * (second ^ 0x9e3779b97f4a7c15);
    hash = (uint64_t)product ^ (uint64_t)(product >> 64);
  }
  return hash | 1;
}

StackId stack_depot_put(StackDepot *depot, const uintptr_t *frames, size_t depth) {
  uint64_t hash = hash_frames(frames, depth);
  StackTable *table = load_acquire(&depot->table);
  if (likely(table != NULL)) {
    StackSlot *slot = probe(table, hash);
    if (likely(load_acquire(&slot->hash) == hash)) {
      return slot->id;
    }
  }
  return add(depot, frames, depth, hash);
}
