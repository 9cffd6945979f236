/* Keeping each distinct stack once, in the log that log.h describes. */
#pragma once

#include "os/lock.h"
#include "stack/log.h"

typedef struct StackTable StackTable;

/* Anyone may read it, and may then see parts of two. */
typedef struct DescribedObject {
  uintptr_t start, end;
  size_t id_offset;     /* of its build id from `start`, if that is in its first page; or zero */
  uint64_t fingerprint; /* which tells it from another that is later loaded in its place */
} DescribedObject;

/* Usable when zeroed: it then maps a private log on first use. */
typedef struct StackDepot {
  Lock lock;
  StackLog *log;     /* under the lock, like the rest */
  size_t capacity;   /* of the log, in bytes */
  size_t committed;  /* how much of that is writable */
  size_t extra;      /* zeroed bytes after each stack's frames */
  StackTable *table; /* read without the lock */
  uint32_t unloads;  /* how many there had been when `objects` was last emptied */
  uint32_t object_count;
  DescribedObject objects[256]; /* those that the log describes already */
} StackDepot;

/* The address space that a log should get. */
size_t stack_depot_capacity(void);

/* Makes a zeroed mapping the log. */
void stack_depot_start(StackDepot *depot, void *memory, size_t capacity, size_t extra);

/* Reserves a log of up to `capacity` bytes, which takes memory as it grows. */
bool stack_depot_start_privately(StackDepot *depot, size_t capacity, size_t extra);

/* Unmaps such a log and its index, which no thread may be using. */
void stack_depot_close(StackDepot *depot);

/* Returns the stack's id, or zero if there is no room for it. As the log fills, new stacks lose
 * their outer frames. Keeps errno. */
StackId stack_depot_put(StackDepot *depot, const uintptr_t *frames, size_t depth);

/* The same for this thread's stack, from the return address `caller` outward. It finds out for
 * itself whether code has been unloaded. */
StackId stack_depot_capture(StackDepot *depot, uintptr_t caller, size_t depth);

/* To be called when code has been unloaded. It tells the unwinder too. */
void stack_depot_forget_code(void);

static inline void *stack_depot_extra(const StackDepot *depot, StackId id) {
  StackEntry *stack = (StackEntry *)((uint64_t *)depot->log + id);
  return stack->frames + stack->entry.depth;
}
