/* Passes every call to the program's own allocator, and logs it in the ring. */
#include "preload/entry/hooks.h"

#include "os/system.h"
#include "preload/entry/next.h"
#include "preload/record/ring_writer.h"

/* The command has read this part of the ring since it was last written, so its cache lines must be
 * fetched back. Asking this many entries early hides the wait. */
enum { PREFETCH_DISTANCE = 32 };

static uint32_t thread_count; /* any thread, atomically */
static __thread uint32_t thread_number;

ALWAYS_INLINE uint64_t reserve(Ring *ring) {
  if (!os_single_threaded()) {
    return __atomic_fetch_add(&ring->reserved, 1, __ATOMIC_RELAXED);
  }
  uint64_t position = ring->reserved;
  store_relaxed(&ring->reserved, position + 1);
  return position;
}

ALWAYS_INLINE void log_call(RingEntryKind kind, const void *block, size_t size, size_t alignment) {
  Ring *ring = load_acquire(&load_acquire(&writer)->ring);
  if (unlikely(ring == NULL) && (ring = ring_writer_join()) == NULL) {
    return;
  }
  if (unlikely(thread_number == 0)) {
    thread_number = __atomic_add_fetch(&thread_count, 1, __ATOMIC_RELAXED);
  }
  uint64_t position = reserve(ring);
  if (unlikely(position >= load_acquire(&writer->limit)) &&
      !ring_writer_make_room(ring, position)) {
    return;
  }
  __builtin_prefetch(&ring->entries[(position + PREFETCH_DISTANCE) % RING_ENTRIES], 1);
  RingEntry *entry = &ring->entries[position % RING_ENTRIES];
  entry->address = (uintptr_t)block;
  entry->size = size;
  entry->thread = thread_number;
  entry->kind = (uint8_t)kind;
  entry->alignment_log = (uint8_t)lowest_bit(alignment);
  store_release(&entry->lap, ring_lap(position));
}

void *hook_allocate(size_t size, Routine routine) {
  (void)routine;
  void *block = next_allocator.malloc(size);
  log_call(ENTRY_MALLOC, block, size, 1);
  return block;
}

void *hook_allocate_zeroed(size_t size) {
  void *block = next_allocator.calloc(1, size);
  log_call(ENTRY_CALLOC, block, size, 1);
  return block;
}

void *hook_allocate_aligned(size_t size, size_t alignment, Routine routine) {
  (void)routine;
  void *block = next_allocator.memalign(alignment, size);
  log_call(ENTRY_ALIGNED, block, size, alignment);
  return block;
}

void *hook_resize(void *block, size_t size) {
  log_call(ENTRY_RESIZING, block, 0, 1);
  void *resized = next_allocator.realloc(block, size);
  log_call(resized != NULL ? ENTRY_RESIZED : ENTRY_NOT_RESIZED, resized != NULL ? resized : block,
           size, 1);
  return resized;
}

void hook_release(void *block, Family family) {
  (void)family;
  log_call(ENTRY_FREE, block, 0, 1);
  next_allocator.free(block);
}

size_t hook_usable_size(void *block) {
  return next_allocator.usable_size(block);
}
