/* Keeping each distinct stack once, in the log that protocol.h describes. */
#pragma once

#include "inspect/protocol.h"
#include "os/lock.h"

typedef struct StackTable StackTable;

/* Usable when zeroed: it then maps a private log on first use. */
typedef struct Stacks {
  Lock lock;
  Depot *depot;      /* under the lock, like the rest */
  size_t capacity;   /* of the depot, in bytes */
  size_t extra;      /* zeroed bytes after each stack's frames */
  StackTable *table; /* read without the lock */
  uint32_t unloads;  /* how many there had been when `objects` was last emptied */
  uint32_t object_count;
  struct {
    uintptr_t start, end;
  } objects[256]; /* those that the log describes already */
} Stacks;

/* The address space that a depot should get. */
size_t stacks_capacity(void);

/* Makes a zeroed mapping the depot. */
void stacks_start(Stacks *stacks, void *memory, size_t capacity, size_t extra);

/* The calling thread's stack, or zero if there is no room for it. Keeps errno. */
StackId stacks_capture(Stacks *stacks);

static inline void *stacks_extra(const Stacks *stacks, StackId id) {
  StackEntry *stack = (StackEntry *)((uint64_t *)stacks->depot + id);
  return stack->frames + stack->entry.depth;
}
