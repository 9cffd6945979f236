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

static size_t touched_samples(const char *block, size_t size) {
  size_t stride = align_down(size / 8, PAGE);
  return probe_touched_pages((void *)align_down((uintptr_t)block + size / 4, PAGE), SAMPLES,
                             stride);
}

/* Reading an untouched page takes no memory, and gives zeros; the kernel is asked only then. There
   is nothing to spare where the new block is resident already. */
static bool is_worth_sparing(const char *to, const char *from, size_t size) {
  return is_zero((void *)align_down((uintptr_t)from + size - size / 8, PAGE)) &&
         touched_samples(from, size) < SAMPLES && touched_samples(to, size) <= SAMPLES / 2;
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
  if (is_worth_sparing(to, from, size)) {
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
