#include "alloc/api/copy.h"

#include "alloc/thread/gate.h"
#include "os/probe.h"
#include "pages/purge.h"

enum {
  SAMPLES = 4,
  /* Shorter stretches of zeros are copied, since purging takes system calls. */
  STRETCH_LEAST = 32 << 10,
};

static bool is_zero(const char *page) {
  const uint64_t *words = (const uint64_t *)page;
  return words[0] == 0 && memcmp(words, words + 1, PAGE - sizeof *words) == 0;
}

/* Reading an untouched page takes no memory, and gives zeros. The kernel is asked only then. */
static bool has_untouched_end(const char *from, size_t size) {
  const char *last = (const char *)align_down((uintptr_t)from + size - size / 8, PAGE) - PAGE;
  size_t stride = align_down(size / 8, PAGE);
  return is_zero(last) && probe_touched_pages(last - SAMPLES * stride, SAMPLES, stride) < SAMPLES;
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
  if (has_untouched_end(from, size)) {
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
