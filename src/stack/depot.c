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
  StackTable *outgrown;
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

void stack_depot_close(StackDepot *depot) {
  for (StackTable *table; (table = depot->table) != NULL;) {
    depot->table = table->outgrown;
    os_unmap(table, sizeof(StackTable) + (table->mask + 1) * sizeof(StackSlot));
  }
  os_unmap(depot->log, depot->capacity);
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

static uint64_t fingerprint_of(const CodeObject *object, size_t id_offset) {
  uint64_t id = 0;
  if (id_offset != 0) {
    memcpy(&id, (const char *)object->start + id_offset, sizeof id);
  }
  for (const char *letter = object->name; id_offset == 0 && *letter != '\0'; letter++) {
    id = id * 131 + (unsigned char)*letter;
  }
  return id ^ object->start ^ object->end << 16 ^ (uintptr_t)object->unwind_index << 32;
}

static void remember(StackDepot *depot, const CodeObject *object, const void *id) {
  size_t offset = (uintptr_t)id - object->start,
         place = depot->object_count % COUNT_OF(depot->objects);
  offset = offset < 4 * KIB - sizeof(uint64_t) && object->start % (4 * KIB) == 0 ? offset : 0;
  DescribedObject *described = &depot->objects[place];
  store_relaxed(&described->start, object->start);
  store_relaxed(&described->end, object->end);
  store_relaxed(&described->id_offset, offset);
  store_relaxed(&described->fingerprint, fingerprint_of(object, offset));
  store_release(&depot->object_count, (uint32_t)place + 1);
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
  remember(depot, object, id);
}

static const DescribedObject *described_at(const StackDepot *depot, uintptr_t address) {
  for (size_t i = load_acquire(&depot->object_count); i-- > 0;) {
    const DescribedObject *object = &depot->objects[i];
    if (address >= load_relaxed(&object->start) && address < load_relaxed(&object->end)) {
      return object;
    }
  }
  return NULL;
}

/* Lets go of the lock around code_find, which may wait for a thread that is allocating. */
static void log_objects(StackDepot *depot, const uintptr_t *frames, size_t depth) {
  if (depot->unloads != load_relaxed(&unloads)) {
    store_relaxed(&depot->object_count, 0);
    store_release(&depot->unloads, load_relaxed(&unloads));
  }
  for (size_t i = 0; i < depth; i++) {
    if (described_at(depot, frames[i] - 1) == NULL) {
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
  table->outgrown = old;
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

/* A process that has run for long must still be able to name a new line. */
static size_t depth_for_room(const StackDepot *depot) {
  const StackLog *log = load_acquire(&depot->log);
  size_t eighths = log != NULL ? load_relaxed(&log->used) / (depot->capacity / 8) : 0;
  return eighths < 4 ? MAX_STACK_DEPTH : eighths < 6 ? 24 : eighths < 7 ? 12 : 6;
}

StackId stack_depot_put(StackDepot *depot, const uintptr_t *frames, size_t depth) {
  for (;;) {
    uint64_t hash = hash_frames(frames, depth);
    StackTable *table = load_acquire(&depot->table);
    StackSlot *slot = likely(table != NULL) ? probe(table, hash) : NULL;
    if (likely(slot != NULL && load_acquire(&slot->hash) == hash)) {
      return slot->id;
    }
    size_t allowed = depth_for_room(depot);
    if (depth <= allowed) {
      return add(depot, frames, depth, hash);
    }
    depth = allowed;
  }
}

/* Whether a frame lies where the log describes some other object. */
static bool meets_replaced_code(const StackDepot *depot, const uintptr_t *frames, size_t depth) {
  CodeObject object = {0};
  for (size_t i = 0; i < depth && load_acquire(&depot->unloads) == load_relaxed(&unloads); i++) {
    uintptr_t address = frames[i] - 1;
    if (address - object.start < object.end - object.start) {
      continue;
    }
    if (!code_find(address, &object)) {
      object = (CodeObject){0};
    } else if (object.name[0] != '\0') {
      const DescribedObject *described = described_at(depot, address);
      if (described != NULL && load_relaxed(&described->fingerprint) !=
                                   fingerprint_of(&object, load_relaxed(&described->id_offset))) {
        return true;
      }
    }
  }
  return false;
}

NOINLINE StackId stack_depot_capture(StackDepot *depot, uintptr_t caller, size_t depth) {
  uintptr_t frames[MAX_STACK_DEPTH];
  size_t capacity = clamp_size(depth, 1, MAX_STACK_DEPTH);
  depth = unwind_from(caller, frames, capacity);
  if (unlikely(meets_replaced_code(depot, frames, depth))) {
    stack_depot_forget_code();
    depth = unwind_from(caller, frames, capacity);
  }
  return stack_depot_put(depot, frames, depth);
}
