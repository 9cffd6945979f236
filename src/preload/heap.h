/* The heap that checking and the leak search run a program on.
 *
 * It gives up some of the allocator's speed and thrift for two things. What is known about a block
 * lies apart from it, out of reach of stray writes. And a slab, once made, never changes its shape
 * or goes away, so that any address can be looked up without a lock, and the command can read the
 * heap of a process that was stopped at any instruction. */
#pragma once

#include "os/lock.h"
#include "preload/capture.h"
#include "preload/protocol.h"

typedef enum CellState { CELL_UNUSED, CELL_LIVE, CELL_FREED } CellState;

/* About the block that a cell holds, or held last. Written under its shard's lock. */
typedef struct BlockRecord {
  uint64_t size;
  StackId allocated;
  union {
    StackId freed;       /* checking */
    uint32_t generation; /* leak search */
  };
  uint32_t next_free;     /* one more than a cell's index, or zero */
  uint8_t state, routine; /* a CellState, stored last; a Routine */
  uint8_t alignment;      /* its logarithm */
  union {
    bool is_purged;  /* checking: the freed block's whole pages were given back, not filled */
    bool is_ignored; /* leak search: the program has said that it is no leak */
  };
} BlockRecord;

/* A row of cells of one size. */
typedef struct Slab {
  struct Slab *next; /* in its shard; constant, like the five below */
  struct Shard *shard;
  uintptr_t start;
  size_t cell_size;
  uint32_t cell_count, size_class;
  uint32_t used;               /* under the shard's lock: cells from here on have never been */
  uint32_t first_free;         /* under the shard's lock: as a BlockRecord's next_free */
  struct Slab *next_with_room; /* under the shard's lock */
  BlockRecord records[];
} Slab;

/* A mapping of the heap's, for slabs or their cells. Nothing in it is a root. */
typedef struct Region {
  struct Region *next;
  size_t size;
} Region;

/* Threads are spread over the shards, so that they seldom wait for each other. */
enum { SHARD_COUNT = 8, SIZE_CLASS_COUNT = 176 };

typedef struct Shard {
  _Alignas(CACHE_LINE) Lock lock;
  Slab *slabs; /* under the lock, like the rest */
  Slab *with_room[SIZE_CLASS_COUNT];
} Shard;

typedef struct InspectedHeap {
  Shard shards[SHARD_COUNT];
  Lock lock;       /* taken inside a shard's */
  Region *regions; /* under the lock */
} InspectedHeap;

typedef struct HeapCell {
  Slab *slab; /* NULL if there is no such cell */
  BlockRecord *record;
} HeapCell;

/* Larger requests fail, and sums of two smaller ones cannot overflow. */
#define MAX_CELL_SIZE ((size_t)1 << 46)
/* A cell this big has whole pages to itself, which go back to the system when it is freed. */
#define BIG_CELL_SIZE MIB
enum { CELL_ALIGNMENT = 16 };

static inline uintptr_t cell_start(HeapCell cell) {
  return cell.slab->start + (size_t)(cell.record - cell.slab->records) * cell.slab->cell_size;
}

/* Where the block starts, in a cell that keeps at least `front` bytes before it. */
static inline uintptr_t cell_block(HeapCell cell, size_t front) {
  return align_up(cell_start(cell) + front, (size_t)1 << cell.record->alignment);
}

extern HIDDEN InspectedHeap heap;
/* The stacks that the records name. */
extern HIDDEN StackDepot heap_stacks;

/* The calling thread's. */
Shard *heap_shard(void);

/* Under the shard's lock: a cell of at least `size` bytes, with its old record. One that was never
 * used is zero. */
HeapCell heap_take(Shard *shard, size_t size);
/* Under the lock of the slab's shard. */
void heap_give(HeapCell cell);

/* The cell that holds `address`. */
HeapCell heap_find(uintptr_t address);

/* Zeroes a big cell. */
void heap_purge(HeapCell cell);

/* Whether the program's malloc leads here. One in its executable comes before any library's. */
bool heap_serves_malloc(void);

/* Tells the command if the C library's own allocator has been in use, which takes a call around
 * this heap: by the name __libc_malloc. */
void heap_report_bypass(void);

void heap_before_fork(void);
void heap_after_fork(void);
