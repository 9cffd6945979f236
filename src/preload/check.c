/* libcroft-check.so: catches misuse of the heap.
 *
 * A live block has a guard of known bytes on either side. A freed block is filled with another
 * byte, and waits in a quarantine before its cell is used again. The guards are looked at when the
 * block is freed, the filling when the cell is reused, and both in every sweep of the whole heap.
 * Filling a big or sparse block would waste memory, so its whole pages are purged and must stay
 * zero.
 */
#include "os/memory.h"
#include "os/message.h"
#include "preload/channel.h"
#include "preload/heap.h"
#include "preload/lifecycle.h"
#include "preload/sparse.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

const char inspector_file_name[] = "libcroft-check.so";

/* Neither byte is common in text or small numbers, or makes a valid address. */
enum { GUARD_BYTE = 0xfb, FREED_BYTE = 0xdf };

/* Behind the block, the guard takes up the rest of the cell within these bounds. */
enum { FRONT_GUARD = 16, MIN_REAR_GUARD = 16, MAX_REAR_GUARD = 256 };

/* Each shard holds back this many freed blocks, or bytes, whichever is reached first. */
enum { QUARANTINE_CELLS = 1 << 16, QUARANTINE_BYTES = 16 << 20 };

/* A smaller block always moves in realloc, which exposes pointers to its old place. */
enum { MIN_RESIZED_IN_PLACE = 4096 };

/* Reading this much purged memory takes some milliseconds. */
#define MAX_READ_WHOLE (32 * MIB)

enum { LEVEL_SWEEP_OFTEN = 2, LEVEL_SWEEP_ALWAYS = 3 };

/* At level 2, each call pays for sweeping this many cells, or bytes of filling. */
enum { SWEPT_CELLS_PER_CALL = 8, SWEPT_BYTES_PER_CALL = 2048 };

/* Under its shard's lock. */
typedef struct Quarantine {
  size_t oldest, count, bytes;
  HeapCell cells[QUARANTINE_CELLS];
} Quarantine;

/* What the program is doing, and where. */
typedef struct Operation {
  Action action;
  StackId stack;
} Operation;

static Quarantine quarantines[SHARD_COUNT];
static int64_t calls_until_sweep; /* anyone, atomically */

static COLD void report(MisuseKind kind, uintptr_t address, HeapCell cell, Operation call) {
  Misuse misuse = {.kind = (uint8_t)kind,
                   .action = (uint8_t)call.action,
                   .address = address,
                   .noticed = call.stack};
  if (cell.slab != NULL && cell.record->state != CELL_UNUSED) {
    misuse.block = cell_block(cell, FRONT_GUARD);
    misuse.size = cell.record->size;
    misuse.family = (uint8_t)family_of(cell.record->routine);
    misuse.allocated = cell.record->allocated;
    misuse.freed = cell.record->freed;
  }
  StackLog *log = load_acquire(&heap_stacks.log);
  struct iovec parts[] = {{&misuse, sizeof misuse},
                          {log, log == NULL ? 0 : load_acquire(&log->used)}};
  if (!channel_ask(TOPIC_MISUSE, parts, COUNT_OF(parts), -1)) {
    fatal("%s at %p; `croft run --check` is out of reach, or it would say more",
          kind <= MISUSE_MISMATCH ? "a bad free" : "a stray write", (void *)address);
  }
}

/* The program's handler for SIGABRT may allocate, so no lock is held and nothing more is swept. */
static COLD _Noreturn void stop(Shard *shard) {
  store_relaxed(&calls_until_sweep, INT64_MAX);
  if (shard != NULL) {
    lock_release(&shard->lock);
  }
  abort();
}

/* The address of the first byte that is not `expected`, or zero. */
static uintptr_t first_change(uintptr_t start, size_t size, uint8_t expected) {
  const uint8_t *bytes = (const uint8_t *)start;
  if (size == 0 || likely(bytes[0] == expected && memcmp(bytes, bytes + 1, size - 1) == 0)) {
    return 0;
  }
  for (size_t i = 0; i < size; i++) {
    if (bytes[i] != expected) {
      return start + i;
    }
  }
  return 0;
}

/* The same in purged pages. Reading one costs a page fault, so in a vast block only the parts that
 * the kernel says have come back are read. */
static uintptr_t first_change_since_purge(uintptr_t from, uintptr_t to) {
  if (to - from <= MAX_READ_WHOLE) {
    return first_change(from, to - from, 0);
  }
  uintptr_t change = 0;
  for (size_t size; change == 0 && from < to; from += size) {
    size = min_size(to - from, RESIDENCY_PAGES * os_page_size());
    change = os_resident_pages((void *)from, size) == 0 ? 0 : first_change(from, size, 0);
  }
  return change;
}

/* Returns whether it purged the block's whole pages. It fills the rest. */
static bool fill_freed(uintptr_t block, size_t size) {
  uintptr_t from = align_up(block, os_page_size()), to = align_down(block + size, os_page_size());
  bool purged = (size >= BIG_CELL_SIZE || is_sparse((void *)block, size)) &&
                os_purge((void *)from, to - from);
  memset((void *)block, FREED_BYTE, purged ? from - block : size);
  if (purged) {
    memset((void *)to, FREED_BYTE, block + size - to);
  }
  return purged;
}

static uintptr_t first_change_since_free(const BlockRecord *record, uintptr_t block) {
  if (!record->is_purged) {
    return first_change(block, record->size, FREED_BYTE);
  }
  uintptr_t end = block + record->size;
  uintptr_t from = align_up(block, os_page_size()), to = align_down(end, os_page_size());
  uintptr_t change = first_change(block, from - block, FREED_BYTE);
  change = change != 0 ? change : first_change_since_purge(from, to);
  return change != 0 ? change : first_change(to, end - to, FREED_BYTE);
}

static size_t rear_guard(HeapCell cell, uintptr_t end) {
  return min_size(cell_start(cell) + cell.slab->cell_size - end, MAX_REAR_GUARD);
}

static void write_guards(HeapCell cell, uintptr_t block) {
  uintptr_t end = block + cell.record->size;
  memset((void *)(block - FRONT_GUARD), GUARD_BYTE, FRONT_GUARD);
  memset((void *)end, GUARD_BYTE, rear_guard(cell, end));
}

/* A long overflow also damages the cells after it. The report should name the block it came from.
 */
static COLD void report_damage(MisuseKind kind, uintptr_t address, HeapCell cell, Operation call) {
  while (cell.record != cell.slab->records) {
    HeapCell before = {cell.slab, cell.record - 1};
    uintptr_t end = cell_block(before, FRONT_GUARD) + before.record->size;
    const uint8_t *guard = (const uint8_t *)end;
    if (guard[0] == GUARD_BYTE || guard[rear_guard(before, end) - 1] == GUARD_BYTE) {
      break;
    }
    kind = MISUSE_OVERFLOW, address = end, cell = before;
  }
  report(kind, address, cell, call);
}

/* Under the shard's lock. Returns false after reporting damage. */
static bool verify(HeapCell cell, Operation call) {
  if (cell.record->state == CELL_UNUSED) {
    return true;
  }
  uintptr_t block = cell_block(cell, FRONT_GUARD), end = block + cell.record->size;
  bool freed = cell.record->state == CELL_FREED;
  MisuseKind kind = MISUSE_WRITE_AFTER_FREE;
  uintptr_t change;
  if ((change = first_change(block - FRONT_GUARD, FRONT_GUARD, GUARD_BYTE)) != 0) {
    kind = MISUSE_UNDERFLOW;
  } else if (!freed || (change = first_change_since_free(cell.record, block)) == 0) {
    change = first_change(end, rear_guard(cell, end), GUARD_BYTE);
    kind = MISUSE_OVERFLOW;
  }
  if (unlikely(change != 0)) {
    (kind == MISUSE_UNDERFLOW ? report_damage : report)(kind, change, cell, call);
  }
  return change == 0;
}

/* Under the shard's lock. Adds to `calls` how many it takes to pay for the work. */
static bool sweep_shard(const Shard *shard, Operation call, size_t *calls) {
  size_t cells = 0, bytes = 0;
  for (Slab *slab = shard->slabs; slab != NULL; slab = slab->next) {
    for (uint32_t i = 0; i < slab->used; i++) {
      if (!verify((HeapCell){slab, &slab->records[i]}, call)) {
        return false;
      }
      bytes += slab->records[i].state == CELL_FREED ? slab->records[i].size : 0;
    }
    cells += slab->used;
  }
  *calls += cells / SWEPT_CELLS_PER_CALL + bytes / SWEPT_BYTES_PER_CALL;
  return true;
}

static NOINLINE void sweep(Operation call, size_t level) {
  size_t calls = 0;
  for (Shard *shard = heap.shards; shard < heap.shards + SHARD_COUNT; shard++) {
    lock_acquire(&shard->lock);
    if (!sweep_shard(shard, call, &calls)) {
      stop(shard);
    }
    lock_release(&shard->lock);
  }
  store_relaxed(&calls_until_sweep, level >= LEVEL_SWEEP_ALWAYS ? 0 : (int64_t)calls);
}

static Operation begin(Action action) {
  Operation call = {action, capture_stack(&heap_stacks)};
  size_t level = channel_settings()->parameter;
  if (level >= LEVEL_SWEEP_OFTEN &&
      __atomic_sub_fetch(&calls_until_sweep, 1, __ATOMIC_RELAXED) < 0) {
    sweep(call, level);
  }
  return call;
}

static void *allocate(size_t size, size_t alignment, Routine routine, Operation call) {
  Shard *shard = heap_shard();
  lock_acquire(&shard->lock);
  HeapCell cell = {NULL, NULL};
  if (likely(size < MAX_CELL_SIZE && alignment < MAX_CELL_SIZE)) {
    cell = heap_take(shard, FRONT_GUARD + alignment - CELL_ALIGNMENT + size + MIN_REAR_GUARD);
  }
  if (unlikely(cell.slab == NULL)) {
    lock_release(&shard->lock);
    errno = ENOMEM;
    return NULL;
  }
  if (!verify(cell, call)) {
    stop(shard);
  }
  bool is_fresh = cell.record->state == CELL_UNUSED;
  *cell.record = (BlockRecord){.size = size,
                               .allocated = call.stack,
                               .state = CELL_LIVE,
                               .routine = (uint8_t)routine,
                               .alignment = (uint8_t)lowest_bit(alignment)};
  uintptr_t block = cell_block(cell, FRONT_GUARD);
  write_guards(cell, block);
  lock_release(&shard->lock);
  if (routine == ROUTINE_CALLOC && !is_fresh) {
    sparse_clear((void *)block, size);
  }
  return (void *)block;
}

void *hook_allocate(size_t size, Routine routine) {
  return allocate(size, CELL_ALIGNMENT, routine, begin(ACTION_ALLOCATE));
}

void *hook_allocate_zeroed(size_t size) {
  return allocate(size, CELL_ALIGNMENT, ROUTINE_CALLOC, begin(ACTION_ALLOCATE));
}

void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine) {
  return allocate(size, max_size(alignment, CELL_ALIGNMENT), routine, begin(ACTION_ALLOCATE));
}

/* The cell of a block that `call` may free, with its shard locked. */
static HeapCell lock_block(uintptr_t block, Family family, Operation call) {
  HeapCell cell = heap_find(block);
  if (unlikely(cell.slab == NULL)) {
    report(MISUSE_INVALID_FREE, block, cell, call);
    stop(NULL);
  }
  lock_acquire(&cell.slab->shard->lock);
  const BlockRecord *record = cell.record;
  if (unlikely(record->state == CELL_UNUSED || cell_block(cell, FRONT_GUARD) != block)) {
    report(MISUSE_INVALID_FREE, block, cell, call);
  } else if (unlikely(record->state == CELL_FREED)) {
    report(MISUSE_DOUBLE_FREE, block, cell, call);
  } else if (unlikely(family_of(record->routine) != family)) {
    report(MISUSE_MISMATCH, block, cell, call);
  } else if (likely(verify(cell, call))) {
    return cell;
  }
  stop(cell.slab->shard);
}

/* A purged cell takes up address space only, so it counts for no more than the smallest such. */
static size_t quarantined_bytes(HeapCell cell) {
  return min_size(cell.slab->cell_size, BIG_CELL_SIZE);
}

static void quarantine_add(Quarantine *quarantine, HeapCell cell) {
  while (quarantine->count == QUARANTINE_CELLS || quarantine->bytes > QUARANTINE_BYTES) {
    HeapCell oldest = quarantine->cells[quarantine->oldest];
    quarantine->oldest = (quarantine->oldest + 1) % QUARANTINE_CELLS;
    quarantine->count--;
    quarantine->bytes -= quarantined_bytes(oldest);
    heap_give(oldest);
  }
  quarantine->cells[(quarantine->oldest + quarantine->count++) % QUARANTINE_CELLS] = cell;
  quarantine->bytes += quarantined_bytes(cell);
}

static void release(void *block, Family family, Operation call) {
  HeapCell cell = lock_block((uintptr_t)block, family, call);
  Shard *shard = cell.slab->shard;
  cell.record->is_purged = fill_freed((uintptr_t)block, cell.record->size);
  cell.record->freed = call.stack;
  cell.record->state = CELL_FREED;
  quarantine_add(&quarantines[shard - heap.shards], cell);
  lock_release(&shard->lock);
}

void hook_release(void *block, Family family) {
  release(block, family, begin((Action)family));
}

void *hook_resize(void *block, size_t size) {
  Operation call = begin(ACTION_REALLOC);
  HeapCell cell = lock_block((uintptr_t)block, FAMILY_MALLOC, call);
  size_t old_size = cell.record->size;
  size_t room = cell_start(cell) + cell.slab->cell_size - MIN_REAR_GUARD - (uintptr_t)block;
  bool in_place = size >= MIN_RESIZED_IN_PLACE && size <= room && size >= room / 2;
  if (in_place) {
    cell.record->size = size;
    cell.record->allocated = call.stack;
    write_guards(cell, (uintptr_t)block);
  }
  lock_release(&cell.slab->shard->lock);
  void *result = in_place ? block : allocate(size, CELL_ALIGNMENT, ROUTINE_REALLOC, call);
  if (!in_place && result != NULL) {
    sparse_copy(result, block, min_size(size, old_size));
    release(block, FAMILY_MALLOC, call);
  }
  return result;
}

size_t hook_usable_size(void *block) {
  HeapCell cell = heap_find((uintptr_t)block);
  return cell.slab != NULL && cell.record->state == CELL_LIVE ? cell.record->size : 0;
}

/* A signal handler that calls exit may have interrupted the lock's holder, so the wait is bounded.
 */
static bool lock_at_exit(Lock *lock) {
  for (int attempt = 0; attempt < 10000; attempt++) {
    if (lock_try(lock)) {
      return true;
    }
    sched_yield();
  }
  return false;
}

/* The process goes on to flush its output; the command sees to a failing exit status. */
static void at_exit(uintptr_t exit_function) {
  (void)exit_function;
  heap_report_bypass();
  size_t calls = 0;
  for (Shard *shard = heap.shards; shard < heap.shards + SHARD_COUNT; shard++) {
    if (lock_at_exit(&shard->lock)) {
      sweep_shard(shard, (Operation){ACTION_EXIT, 0}, &calls);
      lock_release(&shard->lock);
    }
  }
}

__attribute__((constructor)) static void start(void) {
  if (lifecycle_start(heap_serves_malloc(), at_exit)) {
    pthread_atfork(heap_before_fork, heap_after_fork, heap_after_fork);
  }
}
