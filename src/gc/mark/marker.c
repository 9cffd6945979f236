#include "gc/mark/marker.h"

#include "gc/heap/verify.h"
#include "os/options.h"

#include <string.h>

enum {
  /* A batch ends at either of these. Halving them made marking a fifth slower. */
  BATCH_OBJECTS = 128,
  BATCH_CANDIDATES = 512,
  /* How many objects before its turn one is prefetched. */
  LOOKAHEAD = 8,
  /* Words scanned between checks that the stack has room, which any shape fits into. */
  CHUNK_WORDS = 256,
  ROOM = BATCH_CANDIDATES + CHUNK_WORDS,
  WORD = sizeof(uintptr_t),
  WORD_BITS = 8 * WORD,
  GROUP_WORDS = 8,
};

/* What the inner loop needs of the main range, small enough to stay in registers. */
typedef struct View {
  uintptr_t base;
  size_t size;
  uint8_t *states;
  unsigned unmarked; /* the colour bit that marked cells lack */
  unsigned offsets;  /* a bit for each offset in an object's first granule that keeps it */
} View;

/* Written while only one marker is at work, except `overflow`. The heap may grow after the survey,
   but only a write can put the new addresses anywhere, and the next pause sees that. */
static UNSCANNED struct {
  View view;
  bool interior;
  bool general; /* the fast loop will not do */
  bool checking;
  bool overflow; /* any marker */
} trace;

void marker_survey(void) {
  const Range *range = heap.pages.space.ranges;
  trace.interior = GC_all_interior_pointers != 0;
  trace.general = load_acquire(&heap.pages.space.count) > 1 || options.gc_check;
  size_t size = load_acquire(&range->size);
  trace.view = (View){range->base, size, range->table[TABLE_STATES], heap.colour ^ COLOUR_MASK,
                      trace.interior ? UINT16_MAX : (uint16_t)kinds.displacements[0]};
}

void marker_set_checking(bool checking) {
  trace.checking = checking;
}

bool marker_take_overflow(void) {
  return __atomic_exchange_n(&trace.overflow, false, __ATOMIC_RELAXED);
}

static COLD void make_room(Marker *marker) {
  size_t depth = marker_depth(marker);
  if (marker->bottom != marker->stack.items) {
    memmove(marker->stack.items, marker->bottom, depth * sizeof(Work));
  }
  if (!array_reserve(&marker->stack, (depth + depth / 2 + 4 * ROOM) * sizeof(Work))) {
    if (marker->stack.items == NULL) {
      settings_abort("there is no memory for a mark stack");
    }
    size_t most = marker->stack.bytes / sizeof(Work) / 2;
    if (depth > most) {
      store_relaxed(&trace.overflow, true);
      depth = most;
    }
  }
  marker->bottom = marker->stack.items;
  marker->top = marker->bottom + depth;
  marker->limit = marker->bottom + marker->stack.bytes / sizeof(Work) - ROOM;
}

static inline void ensure_room(Marker *marker) {
  if (unlikely(marker->top >= marker->limit)) {
    make_room(marker);
  }
}

void marker_push(Marker *marker, Work work) {
  ensure_room(marker);
  *marker->top++ = work;
}

void marker_push_unmarked(Marker *marker, PageRef home, bool mark) {
  size_t size = block_cell_size(home.block);
  for (size_t offset = 0, end = block_cells(home.block) * size; offset < end; offset += size) {
    Cell cell = block_cell(home, offset);
    unsigned state = load_relaxed(cell.state);
    if (state_is_allocated(state) && !heap_is_marked(cell)) {
      if (mark) {
        store_relaxed(cell.state, state_with_colour(state, heap.colour));
      }
      marker_push_contents(marker, cell);
    }
  }
}

void marker_reset(Marker *marker) {
  marker->postponed.count = 0;
  array_trim(&marker->postponed, 0);
  array_trim(&marker->stack, 0);
  marker->bottom = marker->top = marker->limit = marker->stack.items;
  make_room(marker);
}

ALWAYS_INLINE Work *mark(Work *top, char *start, uint8_t *place, unsigned state,
                         unsigned unmarked) {
  store_relaxed(place, (uint8_t)((state | COLOUR_MASK) ^ unmarked));
  /* A branch: making `top` depend on the state halved the speed of marking. */
  if (state <= COLOUR_MASK) {
    return top;
  }
  __builtin_prefetch(start);
  *top = (Work){start, state >> SHAPE_SHIFT};
  return top + 1;
}

static bool reaches(Cell cell, uintptr_t word, Reach reach) {
  size_t offset = word - (uintptr_t)cell.start;
  if (reach == REACH_STACK) {
    return true;
  }
  if (!trace.interior) {
    return kinds_displacement_is_registered(offset);
  }
  return offset < PAGE || cell.home.block->size_class != CLASS_LARGE_NEAR;
}

ALWAYS_INLINE Work *consider_in(const Range *range, Work *top, uintptr_t word, Reach reach) {
  Cell cell = cell_in_range(range, (void *)word);
  if (cell.start == NULL) {
    store_relaxed(&page_at(range, range_index(range, (void *)word)).block->blacklisted, heap.epoch);
    return top;
  }
  unsigned state = load_relaxed(cell.state);
  if ((state & trace.view.unmarked) == 0 || !reaches(cell, word, reach)) {
    return top;
  }
  return mark(top, cell.start, cell.state, state, trace.view.unmarked);
}

/* For a word in the main range that points at no object's first granule. */
static NOINLINE Work *consider_interior(Work *top, uintptr_t word, Reach reach) {
  return consider_in(heap.pages.space.ranges, top, word, reach);
}

/* For any word, and with the bookkeeping that checking needs. */
static NOINLINE Work *consider_generally(Work *top, const uintptr_t *source, Reach reach) {
  uintptr_t word = load_relaxed(source);
  const Range *range = space_find(&heap.pages.space, (void *)word);
  if (range == NULL) {
    return top;
  }
  if (options.gc_check) {
    Cell cell = heap_object((void *)word);
    if (trace.checking) {
      if (cell.start != NULL && !heap_is_marked(cell) && reaches(cell, word, reach)) {
        verify_missed(source, cell);
      }
      return top;
    }
    if (cell.start == NULL || !reaches(cell, word, reach)) {
      verify_exempt((Span){(char *)word, (char *)word + 1});
    }
  }
  return consider_in(range, top, word, reach);
}

/* Notes the word's offset if it lies in the main range. Branches beat conditional moves here. */
ALWAYS_INLINE size_t *gather(View view, size_t *next, const uintptr_t *source) {
  size_t offset = load_relaxed(source) - view.base;
  if (offset < view.size) {
    __builtin_prefetch(view.states + offset / GRANULE);
    *next++ = offset;
  }
  return next;
}

ALWAYS_INLINE Work *consider(View view, Work *top, size_t offset, Reach reach) {
  uintptr_t word = view.base + offset;
  uint8_t *place = view.states + offset / GRANULE;
  unsigned state = load_relaxed(place);
  if ((state & view.unmarked) != 0) {
    if (reach == REACH_STACK || likely((view.offsets >> word % GRANULE & 1) != 0)) {
      top = mark(top, (char *)align_down(word, GRANULE), place, state, view.unmarked);
    }
  } else if (unlikely(state == STATE_FREE)) {
    top = consider_interior(top, word, reach);
  }
  return top;
}

/* Rules out a group of words at once by their upper halves, which spares long stretches of numbers
   and zeros a branch for each. Lower halves can only cause a false alarm. */
ALWAYS_INLINE bool may_point_into(View view, const uintptr_t *words) {
  typedef uint32_t Halves __attribute__((vector_size(16), aligned(WORD)));
  typedef int32_t Signed __attribute__((vector_size(16)));
  typedef uint64_t Words __attribute__((vector_size(16)));
  const Halves *halves = (const Halves *)words;
  /* Shifted by half the range, since only signed comparison takes one instruction. */
  uint32_t low = (uint32_t)(view.base >> 32) ^ (uint32_t)INT32_MIN;
  int32_t limit = INT32_MIN + (int32_t)(view.size >> 32) + 2;
  Signed near = ((Signed)(halves[0] - low) < limit) | ((Signed)(halves[1] - low) < limit) |
                ((Signed)(halves[2] - low) < limit) | ((Signed)(halves[3] - low) < limit);
  return (((Words)near)[0] | ((Words)near)[1]) != 0;
}

/* The stack has room for them all. */
ALWAYS_INLINE void scan_chunk(Marker *marker, const uintptr_t *words, size_t count, Reach reach) {
  View view = trace.view;
  Work *top = marker->top;
  size_t candidates[CHUNK_WORDS];
  size_t *next = candidates;
  const uintptr_t *end = words + count;
  if (unlikely(trace.general)) {
    for (; words != end; words++) {
      top = consider_generally(top, words, reach);
    }
  }
  for (; end - words >= GROUP_WORDS; words += GROUP_WORDS) {
    __builtin_prefetch(words + 16 * GROUP_WORDS);
    if (may_point_into(view, words)) {
#pragma GCC unroll 8
      for (size_t i = 0; i < GROUP_WORDS; i++) {
        next = gather(view, next, words + i);
      }
    }
  }
  for (; words != end; words++) {
    next = gather(view, next, words);
  }
  for (const size_t *offset = candidates; offset != next; offset++) {
    top = consider(view, top, *offset, reach);
  }
  marker->top = top;
}

void marker_scan(Marker *marker, const uintptr_t *words, size_t count, Reach reach) {
  while (count != 0) {
    size_t chunk = min_size(count, CHUNK_WORDS);
    ensure_room(marker);
    if (reach == REACH_STACK) {
      scan_chunk(marker, words, chunk, REACH_STACK);
    } else {
      scan_chunk(marker, words, chunk, REACH_HEAP);
    }
    words += chunk;
    count -= chunk;
  }
}

static void count_scanned(Marker *marker, size_t granules) {
  store_relaxed(&marker->scanned, marker->scanned + granules);
}

/* Halving leaves large pieces at the bottom of the stack, where other markers can take them. */
static void scan_words(Marker *marker, char *start, size_t count) {
  while (count > 2 * CHUNK_WORDS) {
    size_t half = count / 2;
    marker_push(marker, (Work){start + half * WORD, WORK_WORDS + count - half});
    count = half;
  }
  marker_scan(marker, (uintptr_t *)start, count, REACH_HEAP);
  count_scanned(marker, count * WORD / GRANULE);
}

void marker_scan_word(Marker *marker, const void *word) {
  ensure_room(marker);
  size_t offset = load_relaxed((const uintptr_t *)word) - trace.view.base;
  if (unlikely(trace.general)) {
    marker->top = consider_generally(marker->top, word, REACH_HEAP);
  } else if (offset < trace.view.size) {
    marker->top = consider(trace.view, marker->top, offset, REACH_HEAP);
  }
}

static void scan_bitmap(Marker *marker, char *start, size_t words, GC_word descriptor) {
  for (GC_word bits = descriptor & ~(GC_word)GC_DS_TAGS; bits != 0; bits &= bits - 1) {
    size_t word = WORD_BITS - 1 - lowest_bit(bits);
    if (word < words) {
      marker_scan_word(marker, start + word * WORD);
    }
  }
  count_scanned(marker, min_size(words, WORD_BITS) * WORD / GRANULE);
}

static void scan_long_bitmap(Marker *marker, char *start, size_t words, const LongBitmap *bitmap) {
  words = min_size(words, bitmap->words);
  for (size_t word = 0; word < words; word++) {
    if ((bitmap->bits[word / WORD_BITS] >> word % WORD_BITS & 1) != 0) {
      marker_scan_word(marker, start + word * WORD);
    }
  }
  count_scanned(marker, words * WORD / GRANULE);
}

static void scan_as(Marker *marker, char *start, size_t size, GC_word descriptor);

static void scan_array(Marker *marker, char *start, size_t size) {
  const ArrayTrailer *trailer = (ArrayTrailer *)(start + size) - 1;
  size_t count = load_acquire(&trailer->count);
  for (size_t i = 0; i < count; i++) {
    scan_as(marker, start + i * trailer->element_size, trailer->element_size, trailer->descriptor);
  }
}

static void run_procedure(Marker *marker, char *start, size_t size, GC_word descriptor) {
  unsigned number = descriptor_procedure(descriptor);
  GC_word environment = descriptor_environment(descriptor);
  if (number == PROCEDURE_LONG_BITMAP) {
    scan_long_bitmap(marker, start, size / WORD, (LongBitmap *)environment);
  } else if (number == PROCEDURE_ARRAY) {
    scan_array(marker, start, size);
  } else if (marker->leads && kinds.procedures[number] != NULL) {
    /* The client only passes these on, or compares them to see whether there is room. */
    struct GC_ms_entry *token = (struct GC_ms_entry *)marker;
    kinds.procedures[number]((GC_word *)start, token, (void *)((char *)token + MIB), environment);
    count_scanned(marker, size / GRANULE);
  }
}

/* A negative offset leads through the object's first word to a description of its type. */
static GC_word own_descriptor(const char *start, GC_word descriptor) {
  GC_signed_word offset = (GC_signed_word)(descriptor - GC_DS_PER_OBJECT);
  if (offset >= 0) {
    return load_acquire((const GC_word *)(start + offset));
  }
  const char *type = *(char *const *)start;
  return type != NULL ? *(const GC_word *)(type - offset - GC_INDIR_PER_OBJ_BIAS) : 0;
}

static void scan_as(Marker *marker, char *start, size_t size, GC_word descriptor) {
  if ((descriptor & GC_DS_TAGS) == GC_DS_PER_OBJECT) {
    descriptor = own_descriptor(start, descriptor);
  }
  switch (descriptor & GC_DS_TAGS) {
  case GC_DS_BITMAP:
    scan_bitmap(marker, start, size / WORD, descriptor);
    break;
  case GC_DS_PROC:
    run_procedure(marker, start, size, descriptor);
    break;
  case GC_DS_LENGTH:
    scan_words(marker, start, min_size(descriptor, size) / WORD);
    break;
  default:
    scan_words(marker, start, size / WORD);
  }
}

/* Beside the program it is simply dropped: each pause scans every marked object of such a kind. */
static void postpone(Marker *marker, char *start) {
  if (heap.phase != PHASE_PAUSED) {
    return;
  }
  Work *work = array_push(&marker->postponed, sizeof *work);
  if (work != NULL) {
    *work = (Work){start, WORK_DESCRIBED};
  } else {
    store_relaxed(&trace.overflow, true);
  }
}

static void scan_described(Marker *marker, char *start) {
  Cell cell = heap_object(start);
  if (cell.start == NULL) {
    return; /* the client has freed it since it was pushed */
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  const Kind *kind = &kinds.all[cell.home.block->kind];
  size_t size = block_cell_size(cell.home.block);
  if (kind->procedural && !marker->leads) {
    postpone(marker, start);
  } else {
    scan_as(marker, start, size, kind_descriptor(kind, size));
  }
}

/* Neighbours that are scanned in full are scanned as one. */
static void scan_block(Marker *marker, PageRef home) {
  size_t size = block_cell_size(home.block);
  size_t end = block_cells(home.block) * size;
  size_t pending = 0;
  if (block_count(home, heap.colour) == 0) {
    return;
  }
  for (size_t offset = 0; offset <= end; offset += size) {
    Cell cell = block_cell(home, offset);
    bool wanted = offset < end && heap_is_marked(cell) &&
                  !(unlikely(trace.checking) && verify_is_exempt(cell.start));
    size_t shape = wanted ? load_relaxed(cell.state) >> SHAPE_SHIFT : 0;
    if (shape != SHAPE_DESCRIBED && shape * GRANULE == size) {
      pending += size;
      continue;
    }
    if (pending != 0) {
      marker_scan(marker, (uintptr_t *)(cell.start - pending), pending / WORD, REACH_HEAP);
      count_scanned(marker, pending / GRANULE);
      pending = 0;
    }
    if (wanted) {
      marker_push_contents(marker, cell);
    }
  }
}

static NOINLINE void do_other_work(Marker *marker, Work work) {
  count_scanned(marker, 1);
  if (work.what >= WORK_WORDS) {
    scan_words(marker, work.start, work.what - WORK_WORDS);
  } else if (work.what == WORK_BLOCK) {
    scan_block(marker, heap_page(work.start));
  } else if (work.what == WORK_DESCRIBED) {
    scan_described(marker, work.start);
  } else {
    scan_words(marker, work.start, work.what * GRANULE / WORD);
  }
}

/* Scans the objects on top of the stack that have plain shapes, and only then looks at what they
   point to. So the misses on objects overlap, and so do those on states. */
static void scan_batch(Marker *marker) {
  View view = trace.view;
  size_t candidates[BATCH_CANDIDATES + SHAPE_DESCRIBED * GRANULE / WORD];
  size_t *next = candidates;
  size_t granules = 0;
  Work *top = marker->top;
  const Work *floor = top - min_size(marker_depth(marker), BATCH_OBJECTS);
  do {
    Work work = *--top;
    if (top - marker->bottom >= LOOKAHEAD) {
      __builtin_prefetch(top[-LOOKAHEAD].start);
    }
    granules += work.what;
    const uintptr_t *words = (uintptr_t *)work.start;
    const uintptr_t *end = words + work.what * (GRANULE / WORD);
    do {
      next = gather(view, next, words);
      next = gather(view, next, words + 1);
      words += GRANULE / WORD;
    } while (words != end);
  } while (top != floor && next < candidates + BATCH_CANDIDATES && top[-1].what < WORK_DESCRIBED);
  for (const size_t *offset = candidates; offset != next; offset++) {
    top = consider(view, top, *offset, REACH_HEAP);
  }
  marker->top = top;
  count_scanned(marker, granules);
}

void marker_work(Marker *marker, size_t granules) {
  size_t goal = marker->scanned + granules;
  while (marker->scanned < goal && marker_depth(marker) != 0) {
    ensure_room(marker);
    if (unlikely(marker->top[-1].what >= WORK_DESCRIBED || trace.general)) {
      do_other_work(marker, *--marker->top);
    } else {
      scan_batch(marker);
    }
  }
}
