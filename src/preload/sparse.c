#include "preload/sparse.h"

#include "os/memory.h"

#include <string.h>

/* Writing all of a smaller block wastes less than looking at it would cost. */
enum { MIN_SPARSE_PAGES = 3 };

static bool is_small(size_t size) {
  return size < MIN_SPARSE_PAGES * 4 * KIB || size < MIN_SPARSE_PAGES * os_page_size();
}

static bool is_zero(const char *bytes, size_t size) {
  return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* How much of the range lies in its first page. */
static size_t in_first_page(const char *start, size_t size) {
  return min_size(size, os_page_size() - (uintptr_t)start % os_page_size());
}

static void clear_page(char *bytes, size_t size) {
  if (!is_zero(bytes, size)) {
    memset(bytes, 0, size);
  }
}

void sparse_clear(void *block, size_t size) {
  if (is_small(size)) {
    memset(block, 0, size);
    return;
  }
  for (size_t done = 0, step; done < size; done += step) {
    step = in_first_page((char *)block + done, size - done);
    clear_page((char *)block + done, step);
  }
}

void sparse_copy(void *to, const void *from, size_t size) {
  if (is_small(size)) {
    memcpy(to, from, size);
    return;
  }
  for (size_t done = 0, step; done < size; done += step) {
    step = in_first_page((char *)to + done, size - done);
    if (is_zero((const char *)from + done, step)) {
      clear_page((char *)to + done, step);
    } else {
      memcpy((char *)to + done, (const char *)from + done, step);
    }
  }
}

bool is_sparse(const void *block, size_t size) {
  if (is_small(size)) {
    return false;
  }
  size_t page = os_page_size();
  uintptr_t end = (uintptr_t)block + size;
  for (uintptr_t start = align_up((uintptr_t)block, page); start + page <= end; start += page) {
    if (is_zero((const char *)start, page)) {
      return true;
    }
  }
  return false;
}
