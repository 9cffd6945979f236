/* The tables are worked out by the compiler, so that they cost a process no memory of its own. */
#include "alloc/base/size_class.h"

/* Applies `each` to every class: its number, its size, and the size of the one before. */
// clang-format off
#define CLASS(each, first, start, step, i) \
  each((first) + (i), (start) + ((i) + 1) * (step), (start) + (i) * (step))
#define FOUR(each, first, start, step, i) \
  CLASS(each, first, start, step, i) CLASS(each, first, start, step, (i) + 1) \
  CLASS(each, first, start, step, (i) + 2) CLASS(each, first, start, step, (i) + 3)
#define SIXTEEN(each, first, start, step) \
  FOUR(each, first, start, step, 0) FOUR(each, first, start, step, 4) \
  FOUR(each, first, start, step, 8) FOUR(each, first, start, step, 12)
#define SLAB_CLASSES(each) \
  SIXTEEN(each, 1, 0, 16) SIXTEEN(each, 17, 256, 16) SIXTEEN(each, 33, 512, 32) \
  SIXTEEN(each, 49, 1024, 64) SIXTEEN(each, 65, 2048, 128)
#define EXTENT_CLASSES(each) \
  SIXTEEN(each, 81, 4096, 256) SIXTEEN(each, 97, 8192, 512) SIXTEEN(each, 113, 16384, 1024) \
  SIXTEEN(each, 129, 32768, 2048) SIXTEEN(each, 145, 65536, 4096) SIXTEEN(each, 161, 131072, 8192)

/* A slab has the fewest pages that hold SLAB_BLOCKS_MIN blocks and waste at most 1/64; one class has
   no such slab, and wastes 1/32. Small slabs empty sooner, so that their pages can serve others. */
enum { SLAB_BLOCKS_MIN = 8 };
#define SUITS(size, n) ((n) * PAGE >= SLAB_BLOCKS_MIN * (size) && (n) * PAGE % (size) <= (n) * 64)
#define TRY_FOUR(size, n) \
  SUITS(size, n) ? (n) : SUITS(size, (n) + 1) ? (n) + 1 : \
  SUITS(size, (n) + 2) ? (n) + 2 : SUITS(size, (n) + 3) ? (n) + 3
#define PAGES(size) \
  (TRY_FOUR(size, 1) : TRY_FOUR(size, 5) : TRY_FOUR(size, 9) : TRY_FOUR(size, 13) : 8)
// clang-format on

#define BLOCKS(size) (PAGES(size) * PAGE / (size))
#define INVERSE(size) (UINT64_MAX / (size) + 2)

#define SIZES(number, size, below)                                                                 \
  [(below) / ALIGNMENT + 1 ...(size) / ALIGNMENT] = (number)*CLASS_SCALE,
#define SLAB_INFO(number, size, below) [number] = {(size), BLOCKS(size), PAGES(size)},
#define EXTENT_INFO(number, size, below) [number] = {(size), 1, 0},
#define SLAB_DIVISOR(number, size, below)                                                          \
  [number] = {INVERSE(size), INVERSE(size) * (size)*BLOCKS(size)},
#define EXTENT_DIVISOR(number, size, below) [number] = {INVERSE(size), INVERSE(size) * (size)},

const uint16_t class_for_size[] = {[0] = CLASS_SCALE, SLAB_CLASSES(SIZES) EXTENT_CLASSES(SIZES)};
const ClassInfo class_info[] = {SLAB_CLASSES(SLAB_INFO) EXTENT_CLASSES(EXTENT_INFO)};
const Divisor class_divisor[CLASS_VALUES] = {SLAB_CLASSES(SLAB_DIVISOR)
                                                 EXTENT_CLASSES(EXTENT_DIVISOR)};
