#include "libc/peers/common.h"

#include "os/cxx.h"
#include "os/memory.h"
#include "os/message.h"

#include <errno.h>
#include <string.h>

void *peers_fail(int error) {
  errno = error;
  return NULL;
}

void *peers_zero_from(void *block, size_t start) {
  size_t usable = backend_usable_size(block);
  if (start < usable) {
    memset((char *)block + start, 0, usable - start);
  }
  return block;
}

void *peers_move(void *successor, void *block, size_t size) {
  if (successor != NULL && block != NULL) {
    memcpy(successor, block, min_size(size, backend_usable_size(successor)));
    backend_free(block);
  }
  return successor;
}

void *peers_memalign(croft_heap *heap, size_t alignment, size_t size) {
  return is_power_of_two(alignment) ? backend_allocate(heap, size, alignment, false)
                                    : peers_fail(EINVAL);
}

int peers_posix_memalign(croft_heap *heap, void **result, size_t alignment, size_t size) {
  if (result == NULL || !is_power_of_two(alignment) || alignment < sizeof(void *)) {
    return EINVAL;
  }
  void *block = backend_allocate(heap, size, alignment, false);
  if (block == NULL) {
    return ENOMEM;
  }
  *result = block;
  return 0;
}

void *peers_pvalloc(croft_heap *heap, size_t size) {
  size_t page = os_page_size();
  return backend_allocate(heap, size > PTRDIFF_MAX ? size : align_up(max_size(size, 1), page), page,
                          false);
}

void *peers_new(croft_heap *heap, size_t size, size_t alignment) {
  void *block = NULL;
  while (unlikely((block = peers_memalign(heap, alignment, size)) == NULL)) {
    cxx_handle_failure();
  }
  return block;
}

static void *attempt_new(size_t size, size_t alignment) {
  return peers_new(NULL, size, alignment);
}

void *peers_new_or_null(size_t size, size_t alignment) {
  void *block = peers_memalign(NULL, alignment, size);
  return likely(block != NULL) || !cxx_has_new_handler()
             ? block
             : cxx_catching(attempt_new, size, alignment);
}

char *peers_describe(char *text, size_t capacity) {
  croft_stats stats = backend_stats();
  text_format(text, capacity,
              "The allocator is Croft. 'croft top PID' shows more.\n"
              "%12zu bytes in use by the program\n"
              "%12zu bytes in thread caches\n"
              "%12zu bytes free between blocks\n"
              "%12zu bytes in free pages\n"
              "%12zu bytes held in all, and %zu at the peak\n",
              stats.in_use, stats.cached, stats.holes, stats.idle, stats.held, stats.peak_held);
  return text;
}
