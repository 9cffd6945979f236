#include "preload/collect/pointers.h"

#include "gc/heap/heap.h"
#include "gc/mark/scan.h"

#include <string.h>

enum { WORD = sizeof(uintptr_t), BATCH = 64 };

#define EACH_BYTE(value) (UINT64_MAX / 0xff * (value))

/* All addresses in the heap have the same bits at the top of their highest byte that is not zero.
   Eight bytes are tested for those at once, and only around a match is a pointer tried. Written by
   the leader of a pause, before marking. */
static struct {
  uintptr_t low;
  size_t size;
  size_t place;        /* of that byte in a pointer */
  uint64_t bits, mask; /* in each byte */
} target;

/* The last bytes of the root before. */
static char seam[2 * (WORD - 1)];

void pointers_refresh(void) {
  uintptr_t low = UINTPTR_MAX;
  uintptr_t last = 0;
  for (size_t i = 0; i < heap.pages.space.count; i++) {
    const Range *range = &heap.pages.space.ranges[i];
    low = min_size(low, range->base);
    last = max_size(last, range->base + max_size(range->size, range->described) - 1);
  }
  size_t place = highest_bit(last | 1) / 8;
  uint64_t differing = (low ^ last) >> 8 * place & 0xff;
  uint64_t mask = differing != 0 ? 0xffU << (highest_bit(differing) + 1) & 0xff : 0xff;
  target.low = low;
  target.size = last + 1 - low;
  target.place = place;
  target.mask = EACH_BYTE(mask);
  target.bits = EACH_BYTE(last >> 8 * place & mask);
}

static inline uint64_t word_at(const char *address) {
  uint64_t word = 0;
  memcpy(&word, address, sizeof word);
  return word;
}

/* The top bit of each byte that matches, and perhaps of some others. */
static inline uint64_t matches(uint64_t bytes) {
  uint64_t difference = (bytes & target.mask) ^ target.bits;
  return (difference - EACH_BYTE(1)) & ~difference & EACH_BYTE(0x80);
}

typedef void Finding(const uintptr_t *pointers, size_t count, void *context);

ALWAYS_INLINE void search(Span span, Finding *found, void *context) {
  uintptr_t batch[BATCH + 2 * WORD];
  size_t count = 0;
  const char *at = span.start;
  for (; span.end - at >= 2 * WORD - 1; at += WORD) {
    for (uint64_t hits = matches(word_at(at + target.place)); hits != 0; hits &= hits - 1) {
      batch[count] = word_at(at + lowest_bit(hits) / 8);
      count += batch[count] - target.low < target.size;
    }
    if (count >= BATCH) {
      found(batch, count, context);
      count = 0;
    }
  }
  for (; span.end - at >= WORD; at++) {
    batch[count] = word_at(at);
    count += batch[count] - target.low < target.size;
  }
  if (count != 0) {
    found(batch, count, context);
  }
}

static void found_in_object(const uintptr_t *pointers, size_t count, void *marker) {
  scan_words(marker, pointers, count, REACH_HEAP);
}

static struct GC_ms_entry *search_object(GC_word *object, struct GC_ms_entry *marker,
                                         struct GC_ms_entry *limit, GC_word environment) {
  (void)limit, (void)environment;
  char *start = (char *)object;
  search((Span){start, start + block_cell_size(heap_object(start).home.block)}, found_in_object,
         marker);
  return marker;
}

unsigned pointers_new_kind(void) {
  return GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(search_object), 0), false, true);
}

static void found_in_root(const uintptr_t *pointers, size_t count, void *unused) {
  (void)unused;
  GC_push_all_eager((void *)pointers, (void *)(pointers + count));
}

void pointers_push(Span span, void *unused) {
  size_t edge = min_size((size_t)(span.end - span.start), WORD - 1);
  memcpy(seam + WORD - 1, span.start, edge);
  search((Span){seam, seam + WORD - 1 + edge}, found_in_root, unused);
  search(span, found_in_root, unused);
  memcpy(seam + WORD - 1 - edge, span.end - edge, edge);
}

void pointers_push_one(uintptr_t pointer) {
  found_in_root(&pointer, 1, NULL);
}
