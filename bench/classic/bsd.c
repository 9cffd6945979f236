/* After Chris Kingsley's allocator in 4.4BSD: a list for each power of two, and no splitting,
 * merging or returning.
 *
 * A word before each block holds its class while it is in use, and the next free block after. */
#include "classic/design.h"

enum { SMALLEST_CLASS = 3, CLASSES = 32, MAGIC = 0xef };

typedef struct Bsd {
  ClassicHeap heap;
  bool started;
  Address free[CLASSES]; /* headers */
} Bsd;

/* From a page up, the header costs a further page. */
static uint32_t span_of(uint32_t size_class) {
  uint32_t power = UINT32_C(1) << size_class;
  return power < PAGE ? power : power + PAGE;
}

static uint32_t class_for(uint32_t size) {
  uint32_t size_class = SMALLEST_CLASS;
  while (span_of(size_class) - WORD < size) {
    size_class++;
  }
  return size_class;
}

static uint32_t class_of(ClassicHeap *heap, Address block) {
  return *word_at(heap, block - WORD) >> 8;
}

static void push(Bsd *bsd, uint32_t size_class, Address header) {
  *word_at(&bsd->heap, header) = bsd->free[size_class];
  bsd->free[size_class] = header;
}

static bool refill(Bsd *bsd, uint32_t size_class) {
  ClassicHeap *heap = &bsd->heap;
  if (!bsd->started) {
    /* Stop a header short of a page, so that large blocks start on one. */
    bsd->started = true;
    break_raise(heap, round_up(heap->current_break + WORD, PAGE) - WORD - heap->current_break);
  }
  uint32_t span = span_of(size_class);
  uint32_t bytes = round_up(span, PAGE);
  Address start = break_raise(heap, bytes);
  if (start == 0) {
    return false;
  }
  for (uint32_t end = bytes; end > 0; end -= span) {
    push(bsd, size_class, start + end - span);
  }
  return true;
}

static Address allocate(ClassicHeap *heap, uint32_t size) {
  Bsd *bsd = (Bsd *)heap;
  uint32_t size_class = class_for(size);
  if (bsd->free[size_class] == 0 && !refill(bsd, size_class)) {
    return 0;
  }
  Address header = bsd->free[size_class];
  bsd->free[size_class] = *word_at(heap, header);
  *word_at(heap, header) = size_class << 8 | MAGIC;
  return header + WORD;
}

static void release(ClassicHeap *heap, Address block) {
  push((Bsd *)heap, class_of(heap, block), block - WORD);
}

static uint32_t capacity(ClassicHeap *heap, Address block) {
  return span_of(class_of(heap, block)) - WORD;
}

static bool resize_in_place(ClassicHeap *heap, Address block, uint32_t size) {
  return class_for(size) == class_of(heap, block);
}

const Design bsd_design = {"bsd", sizeof(Bsd), allocate, release, capacity, resize_in_place};
