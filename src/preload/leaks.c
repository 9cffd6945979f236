/* libcroft-leaks.so: notes where each block was allocated, and asks the command to search the heap
 * as the process ends. The search runs in the command, so this side needs no signal and no thread.
 *
 * The command may stop a thread anywhere in this file. Whenever a record says that its block is
 * live, the thread must therefore hold the block's address. */
#include "os/message.h"
#include "preload/channel.h"
#include "preload/entry/next.h"
#include "preload/heap.h"
#include "preload/lifecycle.h"
#include "preload/sparse.h"
#include "stack/unwind.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Has the compiler keep `pointer` itself in a register at this point. */
#define HOLD(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")

const char inspector_file_name[] = "libcroft-leaks.so";

/* Written at the start and in the child of a fork, when there is one thread. */
static uint32_t generation;
static uint64_t identity;
static pthread_key_t thread_key;
static const char *suppressions;
static size_t suppressions_size;

/* Any thread, atomically. A stack that is used again has its DeadStack at the same address. */
static uintptr_t dead_stacks[DEAD_STACK_SLOTS];

static __thread bool thread_is_watched;
static __thread unsigned disabled; /* calls of __lsan_disable that have not been undone */

/* The C library keeps an ended thread's stack for the next one, with all that was left on it. */
static void mark_stack_dead(void *unused) {
  static __thread volatile DeadStack dead_stack;
  (void)unused;
  Registers outermost;
  unwind_to_caller_of(0, &outermost);
  dead_stack.dead_below = outermost.values[REGISTER_SP];
  dead_stack.thread_pointer = (uintptr_t)pthread_self();
  uintptr_t place = (uintptr_t)&dead_stack, found = 0;
  dead_stack.seal = place ^ DEAD_STACK_SEAL;
  for (size_t i = 0; i < DEAD_STACK_SLOTS && found != place; i++) {
    found = __sync_val_compare_and_swap(&dead_stacks[i], 0, place);
    found = found == 0 ? place : found;
  }
}

static COLD void watch_thread(void) {
  if (identity != 0) {
    thread_is_watched = true;
    pthread_setspecific(thread_key, &thread_key);
  }
}

static COLD void *out_of_memory(void) {
  errno = ENOMEM;
  return NULL;
}

/* Blocks start out zero, since old pointers in them would hide leaks. A spare byte keeps a pointer
 * to one block's end from being the next block's start. */
static void *allocate(size_t size, size_t alignment, Routine routine) {
  if (unlikely(!thread_is_watched)) {
    watch_thread();
  }
  if (unlikely(size >= MAX_CELL_SIZE || alignment >= MAX_CELL_SIZE)) {
    return out_of_memory();
  }
  StackId stack = capture_stack(&heap_stacks);
  Shard *shard = heap_shard();
  lock_acquire(&shard->lock);
  HeapCell cell = heap_take(shard, size + 1 + alignment - CELL_ALIGNMENT);
  lock_release(&shard->lock);
  if (unlikely(cell.slab == NULL)) {
    return out_of_memory();
  }
  BlockRecord *record = cell.record;
  record->size = size;
  record->allocated = stack;
  record->generation = generation;
  record->routine = (uint8_t)routine;
  record->is_ignored = disabled != 0;
  record->alignment = (uint8_t)lowest_bit(alignment);
  void *block = (void *)cell_block(cell, 0);
  if (record->state != CELL_UNUSED && cell.slab->cell_size < BIG_CELL_SIZE) {
    sparse_clear(block, size);
  }
  HOLD(block);
  store_release(&record->state, CELL_LIVE);
  return block;
}

void *hook_allocate(size_t size, Routine routine) {
  return allocate(size, CELL_ALIGNMENT, routine);
}

void *hook_allocate_zeroed(size_t size) {
  return allocate(size, CELL_ALIGNMENT, ROUTINE_CALLOC);
}

void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine) {
  return allocate(size, max_size(alignment, CELL_ALIGNMENT), routine);
}

/* No cell means that the block came from a library that bound itself to another allocator. */
static HeapCell find_live(void *block) {
  HeapCell cell = heap_find((uintptr_t)block);
  if (cell.slab != NULL &&
      unlikely(cell.record->state != CELL_LIVE || cell_block(cell, 0) != (uintptr_t)block)) {
    fatal("%p is not a block in use; `croft run --check` can say more", block);
  }
  return cell;
}

void hook_release(void *block, Family family) {
  (void)family;
  HeapCell cell = find_live(block);
  if (unlikely(cell.slab == NULL)) {
    next_allocator.free(block);
    return;
  }
  store_release(&cell.record->state, CELL_FREED);
  HOLD(block);
  if (unlikely(cell.slab->cell_size >= BIG_CELL_SIZE)) {
    heap_purge(cell);
  }
  lock_acquire(&cell.slab->shard->lock);
  heap_give(cell);
  lock_release(&cell.slab->shard->lock);
}

void *hook_resize(void *block, size_t size) {
  HeapCell cell = find_live(block);
  if (unlikely(cell.slab == NULL)) {
    return next_allocator.realloc(block, size);
  }
  size_t old_size = cell.record->size;
  size_t room = cell_start(cell) + cell.slab->cell_size - (uintptr_t)block;
  if (size >= room || size < room / 2) {
    void *moved = allocate(size, CELL_ALIGNMENT, ROUTINE_REALLOC);
    if (moved != NULL) {
      sparse_copy(moved, block, min_size(size, old_size));
      hook_release(block, FAMILY_MALLOC);
    }
    if (moved != NULL || size > old_size) {
      return moved;
    }
  }
  if (size > old_size) {
    sparse_clear((char *)block + old_size, size - old_size);
  }
  cell.record->allocated = capture_stack(&heap_stacks);
  cell.record->generation = generation;
  cell.record->routine = ROUTINE_REALLOC;
  cell.record->is_ignored = disabled != 0;
  cell.record->size = size;
  return block;
}

size_t hook_usable_size(void *block) {
  HeapCell cell = find_live(block);
  return cell.slab == NULL ? next_allocator.usable_size(block) : cell.record->size;
}

/* LeakSanitizer's interface, which programs reach by weak references or dlsym. */
EXPORT void __lsan_ignore_object(const void *pointer);
EXPORT void __lsan_disable(void);
EXPORT void __lsan_enable(void);
EXPORT __attribute__((weak)) const char *__lsan_default_suppressions(void);

void __lsan_ignore_object(const void *pointer) {
  HeapCell cell = heap_find((uintptr_t)pointer);
  if (cell.slab != NULL && cell.record->state == CELL_LIVE) {
    cell.record->is_ignored = true;
  }
}

void __lsan_disable(void) {
  disabled++;
}

void __lsan_enable(void) {
  disabled -= disabled != 0;
}

static int add_first_bias(struct dl_phdr_info *object, size_t size, void *address) {
  (void)size;
  *(uintptr_t *)address += object->dlpi_addr;
  return 1;
}

/* A program exports the function only if it was linked with a sanitizer, or with -rdynamic. So the
 * command looks for it among the program's other symbols. */
static void read_default_suppressions(void) {
  uintptr_t function = channel_query(TOPIC_FIND_SUPPRESSIONS);
  if (function != 0) {
    dl_iterate_phdr(add_first_bias, &function);
  } else {
    function = (uintptr_t)__lsan_default_suppressions;
  }
  suppressions = function == 0 ? NULL : ((const char *(*)(void))function)();
  suppressions_size = suppressions == NULL ? 0 : strlen(suppressions);
}

static LeakRequest new_request(void) {
  return (LeakRequest){.identity = identity,
                       .identity_at = (uintptr_t)&identity,
                       .heap = (uintptr_t)&heap,
                       .log = (uintptr_t)&heap_stacks.log,
                       .dead_stacks = (uintptr_t)dead_stacks,
                       .suppressions = (uintptr_t)suppressions,
                       .suppressions_size = suppressions_size,
                       .generation = generation};
}

/* Frames below the call of `function` are no roots: their gaps show what dead frames left there. */
static void ask_for_search(uintptr_t function) {
  heap_report_bypass();
  LeakRequest request = new_request();
  Registers caller;
  if (unwind_to_caller_of(function, &caller)) {
    request.thread = (int32_t)syscall(SYS_gettid);
    request.thread_pointer = (uintptr_t)pthread_self();
    request.stack = caller.values[REGISTER_SP];
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
      request.registers[i] = caller.known >> i & 1 ? caller.values[i] : 0;
    }
  }
  channel_ask(TOPIC_SEARCH, &(struct iovec){&request, sizeof request}, 1, -1);
}

static LeakRequest new_identity(void) {
  identity = os_random() | 1;
  return new_request();
}

static void after_fork_in_child(void) {
  heap_after_fork();
  generation++;
  LeakRequest request = new_identity();
  channel_tell(TOPIC_SEARCHABLE, &(struct iovec){&request, sizeof request}, 1);
}

__attribute__((constructor)) static void start(void) {
  if (!lifecycle_start(heap_serves_malloc(), ask_for_search)) {
    return;
  }
  pthread_key_create(&thread_key, mark_stack_dead);
  pthread_atfork(heap_before_fork, heap_after_fork, after_fork_in_child);
  read_default_suppressions();
  /* Waiting for the answer makes sure that the command is ready for its signal before main runs. */
  LeakRequest request = new_identity();
  channel_ask(TOPIC_SEARCHABLE, &(struct iovec){&request, sizeof request}, 1, -1);
}
