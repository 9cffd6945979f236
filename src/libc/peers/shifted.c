#include "libc/peers/shifted.h"

#include "libc/peers/common.h"
#include "os/system.h"

#include <errno.h>

/* No page is smaller. What precedes a pointer can be read unless the pointer is a multiple of it.
 */
enum { PAGE_LEAST = 4096 };

/* Just before the block, at any alignment. The base's first word is the shift as well. */
typedef struct __attribute__((packed)) ShiftHeader {
  size_t shift;
  uintptr_t seal; /* of the block's address, so that no other data passes for a header */
} ShiftHeader;

bool shifted_exist;

static uintptr_t secret; /* anyone sets it, once, before that flag */

static ShiftHeader *header_of(const void *block) {
  return (ShiftHeader *)block - 1;
}

static uintptr_t seal_of(const void *block) {
  return (uintptr_t)block ^ load_relaxed(&secret);
}

void *shifted_allocate(croft_heap *heap, size_t size, size_t alignment, size_t offset,
                       bool zeroed) {
  if (offset % PAGE_LEAST == 0) {
    return peers_fail(EINVAL);
  }
  if (!load_acquire(&shifted_exist)) {
    __atomic_compare_exchange_n(&secret, &(uintptr_t){0}, os_random() | ~(UINTPTR_MAX >> 1), false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    store_release(&shifted_exist, true);
  }
  size_t room = sizeof(size_t) + sizeof(ShiftHeader), total = 0;
  char *base = __builtin_add_overflow(size, room + alignment, &total)
                   ? peers_fail(ENOMEM)
                   : backend_allocate(heap, total, NATURAL_ALIGNMENT, zeroed);
  if (base == NULL) {
    return NULL;
  }
  size_t shift = room + (-((uintptr_t)base + room + offset) & (alignment - 1));
  *(size_t *)base = shift;
  *header_of(base + shift) = (ShiftHeader){shift, seal_of(base + shift)};
  return base + shift;
}

void *shifted_find_base(const void *pointer) {
  bool is_shifted =
      (uintptr_t)pointer % PAGE_LEAST != 0 && header_of(pointer)->seal == seal_of(pointer);
  return is_shifted ? (char *)pointer - header_of(pointer)->shift : NULL;
}

void shifted_free(void *block) {
  void *base = shifted_find_base(block);
  header_of(block)->seal = 0;
  backend_free(base);
}

size_t shifted_usable_size(const void *block) {
  return backend_usable_size(shifted_find_base(block)) - header_of(block)->shift;
}

void *shifted_resize(void *block, size_t size) {
  croft_heap *heap = backend_heap_of(shifted_find_base(block));
  return peers_move(backend_allocate(heap, size, NATURAL_ALIGNMENT, false), block,
                    shifted_usable_size(block));
}

static bool break_seal(void *base, size_t usable, UNUSED void *context) {
  size_t shift = usable > sizeof(ShiftHeader) ? *(size_t *)base : 0;
  if (shift > sizeof(ShiftHeader) && shift < usable &&
      shifted_find_base((char *)base + shift) == base) {
    header_of((char *)base + shift)->seal = 0;
  }
  return true;
}

void shifted_forget(croft_heap *heap) {
  if (load_relaxed(&shifted_exist)) {
    backend_heap_walk(heap, break_seal, NULL);
  }
}
