#include "alloc/fit.h"

#include <string.h>

/* Croft's own words reach this far from either end of a hole. */
enum { HOLE_MARGIN = 32 };

/* Holes to look at in a bin where only some are large enough. */
enum { PROBES = 4 };

static uint32_t flags_of(const void *block) {
  return header_of(block)->word % ALIGNMENT;
}

static size_t size_of(const void *block) {
  return header_size(header_of(block));
}

static uint64_t *size_below(const void *block) {
  return (uint64_t *)header_of(block) - 1;
}

static void write_header(const Fit *fit, void *block, size_t size, uint32_t flags) {
  Header *header = header_of(block);
  store_relaxed(&header->word, (uint32_t)size | flags);
  header->seal = seal_for(block, size | (flags & HEADER_FREE), fit->salt);
}

static void set_place(void *block, uint32_t place) {
  Header *header = header_of(block);
  store_relaxed(&header->word, (header->word & ~(uint32_t)HEADER_PLACE) | place);
}

static void require(bool sound, const void *address) {
  if (unlikely(!sound)) {
    block_damaged(address);
  }
}

static char *block_above(const Fit *fit, const void *block) {
  char *above = (char *)block + size_of(block);
  require(fit_is_sealed(fit, above), header_of(above));
  return above;
}

static Hole *unmask(const Hole *hole, uintptr_t link) {
  Hole *other = (Hole *)(link ^ block_mask(hole));
  require(!is_misaligned(other), hole);
  return other;
}

static uintptr_t mask(const Hole *hole, const Hole *other) {
  return (uintptr_t)other ^ block_mask(hole);
}

ALWAYS_INLINE void enter_bin(Fit *fit, Hole *hole, size_t size) {
  size_t bin = bin_of(size);
  Hole *next = fit->bins[bin];
  hole->next = mask(hole, next);
  hole->previous = mask(hole, NULL);
  if (next != NULL) {
    next->previous = mask(next, hole);
  }
  fit->bins[bin] = hole;
  fit->filled[bin / 64] |= (uint64_t)1 << bin % 64;
  fit->wide_bytes += size >= WIDE_HOLE ? size : 0;
  fit->roomy_bytes += size >= ROOMY_HOLE ? size : 0;
}

ALWAYS_INLINE void leave_bin(Fit *fit, Hole *hole, size_t size) {
  Hole *next = unmask(hole, hole->next);
  Hole *previous = unmask(hole, hole->previous);
  if (next != NULL) {
    require(next->previous == mask(next, hole), next);
    next->previous = mask(next, previous);
  }
  if (previous != NULL) {
    require(previous->next == mask(previous, hole), previous);
    previous->next = mask(previous, next);
  } else {
    size_t bin = bin_of(size);
    require(fit->bins[bin] == hole, hole);
    fit->bins[bin] = next;
    fit->filled[bin / 64] &= ~((uint64_t)(next == NULL) << bin % 64);
  }
  fit->wide_bytes -= size >= WIDE_HOLE ? size : 0;
  fit->roomy_bytes -= size >= ROOMY_HOLE ? size : 0;
}

/* Makes a free block. The caller sees to the place of the one above. */
ALWAYS_INLINE void make_hole(Fit *fit, char *hole, size_t size, uint32_t place) {
  write_header(fit, hole, size, HEADER_FREE | place);
  *size_below(hole + size) = size;
  if (size >= MEDIUM_MIN) {
    enter_bin(fit, (Hole *)hole, size);
  }
}

/* Takes a free block out of the books, and returns its size. */
ALWAYS_INLINE size_t fill_hole(Fit *fit, void *hole) {
  size_t size = size_of(hole);
  if (size >= MEDIUM_MIN) {
    leave_bin(fit, hole, size);
  }
  return size;
}

/* What lies between `start` and the block `above` becomes a hole, if there is anything. */
ALWAYS_INLINE void leave_rest(Fit *fit, char *start, char *above, uint32_t place) {
  if (start == above) {
    set_place(above, place);
  } else {
    make_hole(fit, start, (size_t)(above - start), place);
    set_place(above, HEADER_AFTER_FREE);
  }
}

static void spoil_zero(Fit *fit, const char *start, char *end) {
  if (start - HOLE_MARGIN < fit->zero.end && end + HOLE_MARGIN > fit->zero.start) {
    fit->zero.start = end + HOLE_MARGIN;
    fit->zero = fit->zero.start < fit->zero.end ? fit->zero : (Span){0};
  }
}

void fit_note_zero(Fit *fit, Span span) {
  if (span_size(span) != 0 && (uintptr_t)fit->zero.end + HOLE_MARGIN == (uintptr_t)span.start) {
    /* Only the old end of the stretch lies between the two, and that is now inside the hole. */
    memset(fit->zero.end, 0, 2 * HOLE_MARGIN);
    fit->zero.end = span.end - HOLE_MARGIN;
  } else if (span_size(span) > span_size(fit->zero) + 2 * HOLE_MARGIN) {
    fit->zero = (Span){span.start + HOLE_MARGIN, span.end - HOLE_MARGIN};
  }
}

static Hole *first_from_bin(const Fit *fit, size_t bin) {
  uint64_t wanted = UINT64_MAX << bin % 64;
  for (size_t word = bin / 64; word < COUNT_OF(fit->filled); word++, wanted = UINT64_MAX) {
    uint64_t found = fit->filled[word] & wanted;
    if (found != 0) {
      return fit->bins[word * 64 + lowest_bit(found)];
    }
  }
  return NULL;
}

Hole *fit_first_from(const Fit *fit, size_t size) {
  return first_from_bin(fit, bin_of(size));
}

Hole *fit_after(const Fit *fit, const Hole *hole) {
  Hole *next = unmask(hole, hole->next);
  return next != NULL ? next : first_from_bin(fit, bin_of(hole_size(hole)) + 1);
}

Hole *fit_find(const Fit *fit, size_t size) {
  size_t bin = bin_of(size);
  Hole *hole = fit->bins[bin];
  for (int probe = 0; hole != NULL && probe < PROBES; probe++) {
    if (hole_size(hole) >= size) {
      return hole;
    }
    hole = unmask(hole, hole->next);
  }
  return first_from_bin(fit, bin + 1);
}

Hole *fit_find_aligned(const Fit *fit, size_t unit) {
  Hole *hole = fit_first_from(fit, unit - STRETCH_OVERHEAD);
  for (int probe = 0; hole != NULL && probe < PROBES; probe++) {
    if (span_size(fit_carvable(hole, unit)) != 0) {
      return hole;
    }
    /* Larger holes are likelier to do, so each try skips ahead. */
    hole = first_from_bin(fit, bin_of(hole_size(hole)) + 1 + (size_t)probe);
  }
  return fit_find(fit, 2 * unit + STRETCH_OVERHEAD);
}

Hole *fit_largest(const Fit *fit) {
  for (size_t word = COUNT_OF(fit->filled); word-- > 0;) {
    if (fit->filled[word] != 0) {
      return fit->bins[word * 64 + highest_bit(fit->filled[word])];
    }
  }
  return NULL;
}

void *fit_cut(Fit *fit, Hole *hole, size_t offset, size_t size) {
  require(fit_is_sealed(fit, hole), header_of(hole));
  uint32_t place = flags_of(hole) & HEADER_PLACE;
  char *above = (char *)hole + fill_hole(fit, hole);
  char *block = (char *)hole + offset;
  if (unlikely(offset != 0)) {
    make_hole(fit, (char *)hole, offset, place);
    place = HEADER_AFTER_FREE;
  }
  write_header(fit, block, size, place);
  leave_rest(fit, block + size, above, 0);
  spoil_zero(fit, block, block + size);
  return block;
}

void fit_divide(const Fit *fit, char *block, size_t size) {
  char *end = block + size_of(block);
  for (uint32_t place = flags_of(block); block < end; block += size, place = 0) {
    write_header(fit, block, size, place);
  }
}

/* Frees `size` bytes at `block`, whose header need not be valid. */
ALWAYS_INLINE Hole *coalesce(Fit *fit, char *block, size_t size, uint32_t place) {
  char *above = block + size;
  require(fit_is_sealed(fit, above), header_of(above));
  if (flags_of(above) & HEADER_FREE) {
    size += fill_hole(fit, above);
  } else {
    set_place(above, HEADER_AFTER_FREE);
  }
  if (place & HEADER_AFTER_FREE) {
    /* The header stays behind inside the hole, where it must not pass for a live one. */
    write_header(fit, block, 0, HEADER_FREE);
    uint64_t below = *size_below(block);
    require(below % ALIGNMENT == 0 && below <= UINT32_MAX, size_below(block));
    block -= below;
    require(size_of(block) == below && fit_is_sealed(fit, block), header_of(block));
    place = flags_of(block) & HEADER_PLACE;
    size += fill_hole(fit, block);
  }
  make_hole(fit, block, size, place);
  return (Hole *)block;
}

void fit_free(Fit *fit, void *block) {
  require(fit_is_sealed(fit, block) && !(flags_of(block) & HEADER_FREE), header_of(block));
  coalesce(fit, block, size_of(block), flags_of(block));
}

size_t fit_room(const Fit *fit, const void *block) {
  const char *above = block_above(fit, block);
  return size_of(block) + (flags_of(above) & HEADER_FREE ? size_of(above) : 0);
}

char *fit_open_end(const Fit *fit, const void *block) {
  char *end = (char *)block + fit_room(fit, block);
  return size_of(end) == 0 ? end : NULL;
}

void fit_resize(Fit *fit, void *block, size_t size) {
  char *above = block_above(fit, block);
  if (flags_of(above) & HEADER_FREE) {
    above += fill_hole(fit, above);
  }
  write_header(fit, block, size, flags_of(block));
  leave_rest(fit, (char *)block + size, above, 0);
  spoil_zero(fit, block, (char *)block + size);
}

Hole *fit_adopt(Fit *fit, Span span, bool joins_below, bool joins_above) {
  /* Below, the old fence becomes the new header. Above, the unused bytes join the hole. */
  char *block = joins_below ? span.start : span.start + STRETCH_OVERHEAD;
  char *above = joins_above ? span.end + STRETCH_OVERHEAD : span.end;
  if (joins_below) {
    require(fit_is_sealed(fit, block), header_of(block));
  }
  if (!joins_above) {
    write_header(fit, above, 0, 0);
  }
  return coalesce(fit, block, (size_t)(above - block),
                  joins_below ? flags_of(block) : HEADER_FIRST);
}

Span fit_carvable(const Hole *hole, size_t unit) {
  char *above = (char *)hole + hole_size(hole);
  uintptr_t start = (uintptr_t)hole - (flags_of(hole) & HEADER_FIRST ? STRETCH_OVERHEAD : 0);
  uintptr_t end = (uintptr_t)above - (size_of(above) == 0 ? 0 : STRETCH_OVERHEAD);
  return (Span){(char *)align_up(start, unit), (char *)align_down(end, unit)};
}

void fit_carve(Fit *fit, Hole *hole, Span span) {
  require(fit_is_sealed(fit, hole), header_of(hole));
  uint32_t place = flags_of(hole) & HEADER_PLACE;
  char *above = (char *)hole + fill_hole(fit, hole);
  if (span.start >= (char *)hole) {
    write_header(fit, span.start, 0, 0);
    leave_rest(fit, (char *)hole, span.start, place);
  }
  if (span.end < above) {
    leave_rest(fit, span.end + STRETCH_OVERHEAD, above, HEADER_FIRST);
  }
  spoil_zero(fit, span.start, span.end);
}
