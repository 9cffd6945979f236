#include "alloc/api/copy.h"

#include "alloc/thread/gate.h"
#include "pages/purge.h"

/* Shorter stretches of zeros are copied, since purging takes system calls. */
enum { STRETCH_LEAST = 32 << 10 };

static bool is_zero(const char *page) {
  const uint64_t *words = (const uint64_t *)page;
  return words[0] == 0 && memcmp(words, words + 1, PAGE - sizeof *words) == 0;
}

/* Reading an untouched page takes no memory, and gives zeros. */
static bool ends_in_zeros(const char *from, size_t size) {
  const char *page = (const char *)align_down((uintptr_t)from + size - size / 8, PAGE) - PAGE;
  return is_zero(page) && is_zero(page - align_down(size / 4, PAGE));
}

static void write_zeros(char *to, size_t size) {
  if (gate_try_enter()) {
    pages_wipe(&alloc_pages, to, size);
    gate_leave();
  } else {
    memset(to, 0, size);
  }
}

void copy_large(char *to, const char *from, size_t size) {
  size_t done = 0;
  if (ends_in_zeros(from, size)) {
    size_t at = align_up((uintptr_t)from, os_page_size()) - (uintptr_t)from;
    os_populate(from + at, align_down(excess_of(size, at), os_page_size()), false);
    for (; at + PAGE <= size; at += PAGE) {
      size_t zeros = at;
      while (at + PAGE <= size && is_zero(from + at)) {
        at += PAGE;
      }
      if (at - zeros >= STRETCH_LEAST) {
        memcpy(to + done, from + done, zeros - done);
        write_zeros(to + zeros, at - zeros);
        done = at;
      }
    }
  }
  memcpy(to + done, from + done, size - done);
}
