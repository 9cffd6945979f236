/* A coalescing good-fit heap of medium blocks, over whatever stretches of memory it is given.

   A stretch is laid out as: 8 unused bytes, blocks, and a fence, which is a header of size zero.
   No two free blocks touch, and a free block ends with its size. Those of at least MEDIUM_MIN are
   in bins; smaller ones wait for a neighbour. The caller serialises all calls. */
#pragma once

#include "alloc/block.h"

typedef struct Span {
  char *start;
  char *end;
} Span;

static inline size_t span_size(Span span) {
  return span.end > span.start ? (size_t)(span.end - span.start) : 0;
}

/* A free block in a bin. Both links are masked. */
typedef struct Hole {
  uintptr_t next, previous;
} Hole;

enum {
  BINS = (32 - 8) << BIN_SHIFT,
  /* What a stretch spends on its two ends. */
  STRETCH_OVERHEAD = 2 * HEADER,
  /* Holes from this size are worth handing back as pages. */
  WIDE_HOLE = 64 << 10,
  /* And from this size they may hold a whole page. */
  ROOMY_HOLE = (4 << 10) - STRETCH_OVERHEAD,
};

typedef struct Fit {
  uint32_t salt;              /* see seal_for */
  size_t wide_bytes;          /* in holes of at least WIDE_HOLE */
  size_t roomy_bytes;         /* in holes of at least ROOMY_HOLE */
  Span zero;                  /* a part of one hole that has never been written */
  uint64_t filled[BINS / 64]; /* a bit for each bin that has a hole */
  Hole *bins[BINS];
} Fit;

static inline size_t hole_size(const Hole *hole) {
  return header_size(header_of(hole));
}

/* A hole of at least `size` bytes and not many more, or NULL. */
Hole *fit_find(const Fit *fit, size_t size);

/* A hole from which an aligned piece of `unit` bytes can be carved, or NULL. */
Hole *fit_find_aligned(const Fit *fit, size_t unit);

Hole *fit_largest(const Fit *fit);

/* For going through all holes of about `size` or more: the first, and the one after `hole`. */
Hole *fit_first_from(const Fit *fit, size_t size);
Hole *fit_after(const Fit *fit, const Hole *hole);

/* Makes a block of `size` bytes, `offset` bytes into the hole. */
void *fit_cut(Fit *fit, Hole *hole, size_t offset, size_t size);

/* Makes a block into several of `size` bytes, which divides its own. */
void fit_divide(const Fit *fit, char *block, size_t size);

void fit_free(Fit *fit, void *block);

/* How large the block could become where it is. */
size_t fit_room(const Fit *fit, const void *block);

/* Where the block's stretch ends, if only free space lies between; or NULL. */
char *fit_open_end(const Fit *fit, const void *block);

/* `size` is at most the block's room. */
void fit_resize(Fit *fit, void *block, size_t size);

/* Adds memory, joined to the stretches that the caller says it touches. Returns its hole. */
Hole *fit_adopt(Fit *fit, Span span, bool joins_below, bool joins_above);

/* Records that a part of what was just adopted is zero. */
void fit_note_zero(Fit *fit, Span span);

/* The most that can be carved from the hole in aligned pieces of `unit` bytes; maybe nothing. */
Span fit_carvable(const Hole *hole, size_t unit);

/* Takes `span`, which is carvable, out of the heap altogether. */
void fit_carve(Fit *fit, Hole *hole, Span span);

/* Whether the header in front of `block` is one that this heap wrote. */
static inline bool fit_is_sealed(const Fit *fit, const void *block) {
  const Header *header = header_of(block);
  return header->seal ==
         seal_for(block, load_folded(&header->word) & ~(uint32_t)HEADER_PLACE, fit->salt);
}
