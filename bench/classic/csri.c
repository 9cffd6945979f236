/* After the debugging build of Mark Moraes's CSRI malloc 1.17: boundary tags, merging at once, and
 * next fit in eight rings.
 *
 * A block has a tag at each end, and after the first the size that was asked for. A free block is
 * known by the address of its end, and keeps its links there, so cutting from its low end leaves
 * it in its ring. */
#include "classic/design.h"

enum {
  OVERHEAD = 3 * WORD,
  HEADER = 2 * WORD,
  SMALLEST = 4 * WORD,
  BINS = 8,
  FREE = 1,  /* in a tag, beside the size */
  SLACK = 3, /* extra bytes in each growth, in case the break is not aligned */
};

typedef struct Csri {
  ClassicHeap heap;
  Address top; /* the end of the last block, where a tag of 0 stops merging */
  Address rover[BINS];
} Csri;

static uint32_t tag_below(Csri *csri, Address end) {
  return *word_at(&csri->heap, end - WORD);
}

static uint32_t free_size(Csri *csri, Address end) {
  return tag_below(csri, end) - FREE;
}

static Address *next(Csri *csri, Address end) {
  return word_at(&csri->heap, end - 2 * WORD);
}

static Address *previous(Csri *csri, Address end) {
  return word_at(&csri->heap, end - 3 * WORD);
}

static void set_tags(Csri *csri, Address start, Address end, uint32_t state) {
  *word_at(&csri->heap, start) = *word_at(&csri->heap, end - WORD) = (end - start) | state;
}

static uint32_t span_for(uint32_t size) {
  return size == 0 ? SMALLEST : OVERHEAD + round_up(size, WORD);
}

static int bin_for(uint32_t span) {
  int bin = 0;
  while (bin < BINS - 1 && span > (uint32_t)(8 * WORD) << bin) {
    bin++;
  }
  return bin;
}

static void link_before_rover(Csri *csri, int bin, Address end) {
  if (csri->rover[bin] == 0) {
    csri->rover[bin] = *next(csri, end) = *previous(csri, end) = end;
    return;
  }
  Address after = csri->rover[bin];
  Address before = *previous(csri, after);
  *next(csri, end) = after;
  *previous(csri, end) = before;
  *next(csri, before) = *previous(csri, after) = end;
}

static void unlink_block(Csri *csri, Address end) {
  Address before = *previous(csri, end);
  Address after = *next(csri, end);
  *next(csri, before) = after;
  *previous(csri, after) = before;
  Address *rover = &csri->rover[bin_for(free_size(csri, end))];
  if (*rover == end) {
    *rover = before == end ? 0 : before;
  }
}

static void free_range(Csri *csri, Address start, Address end) {
  if (tag_below(csri, start) & FREE) {
    unlink_block(csri, start);
    start -= free_size(csri, start);
  }
  uint32_t above = *word_at(&csri->heap, end);
  if (above & FREE) {
    end += above - FREE;
    if (bin_for(end - start) == bin_for(above - FREE)) {
      set_tags(csri, start, end, FREE);
      return;
    }
    unlink_block(csri, end);
  }
  set_tags(csri, start, end, FREE);
  link_before_rover(csri, bin_for(end - start), end);
  csri->rover[bin_for(end - start)] = end;
}

/* Takes the part of a free block that lies below `cut`, or all if too little would be left.
 * Returns the end of what was taken. */
static Address take_low_end(Csri *csri, Address end, Address cut) {
  uint32_t left = end - cut;
  if (left < SMALLEST) {
    unlink_block(csri, end);
    return end;
  }
  if (bin_for(left) != bin_for(free_size(csri, end))) {
    unlink_block(csri, end);
    link_before_rover(csri, bin_for(left), end);
  }
  set_tags(csri, cut, end, FREE);
  return cut;
}

static Address search(Csri *csri, uint32_t span) {
  for (int bin = bin_for(span); bin < BINS; bin++) {
    Address first = csri->rover[bin];
    if (first == 0) {
      continue;
    }
    if (first == csri->top) {
      first = *next(csri, first); /* The top block can grow, so it is the last resort. */
    }
    Address end = first;
    do {
      if (free_size(csri, end) >= span) {
        return end;
      }
      end = *next(csri, end);
    } while (end != first);
  }
  return 0;
}

static Address grow(Csri *csri, uint32_t span) {
  ClassicHeap *heap = &csri->heap;
  Address old_break = break_raise(heap, ((span + OVERHEAD) / PAGE + 1) * PAGE + SLACK);
  if (old_break == 0) {
    return 0;
  }
  Address start = csri->top != 0 ? csri->top : old_break + 2 * WORD;
  csri->top = heap->current_break / WORD * WORD - WORD;
  free_range(csri, start, csri->top);
  return csri->top;
}

static void hand_out(Csri *csri, Address start, Address end, uint32_t size) {
  set_tags(csri, start, end, 0);
  *word_at(&csri->heap, start + WORD) = size;
}

static Address allocate(ClassicHeap *heap, uint32_t size) {
  Csri *csri = (Csri *)heap;
  uint32_t span = span_for(size);
  Address end = search(csri, span);
  if (end == 0) {
    end = grow(csri, span);
  }
  if (end == 0) {
    return 0;
  }
  Address start = end - free_size(csri, end);
  hand_out(csri, start, take_low_end(csri, end, start + span), size);
  return start + HEADER;
}

static void release(ClassicHeap *heap, Address block) {
  Address start = block - HEADER;
  free_range((Csri *)heap, start, start + *word_at(heap, start));
}

static uint32_t capacity(ClassicHeap *heap, Address block) {
  return *word_at(heap, block - WORD);
}

static bool resize_in_place(ClassicHeap *heap, Address block, uint32_t size) {
  Csri *csri = (Csri *)heap;
  Address start = block - HEADER;
  Address end = start + *word_at(heap, start);
  uint32_t span = span_for(size);
  uint32_t above = *word_at(heap, end);
  if (span + SMALLEST <= end - start) {
    hand_out(csri, start, start + span, size);
    free_range(csri, start + span, end);
  } else if (span <= end - start) {
    hand_out(csri, start, end, size);
  } else if ((above & FREE) && span <= end - start + above - FREE) {
    hand_out(csri, start, take_low_end(csri, end + above - FREE, start + span), size);
  } else {
    return false;
  }
  return true;
}

const Design csri_design = {"csri", sizeof(Csri), allocate, release, capacity, resize_in_place};
