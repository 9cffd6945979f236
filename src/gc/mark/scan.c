#include "gc/mark/scan.h"

#include "gc/heap/verify.h"
#include "os/filter.h"
#include "os/options.h"

enum {
  /* A batch ends at either of these. Smaller ones overlap fewer cache misses. */
  BATCH_OBJECTS = 256,
  BATCH_CANDIDATES = 512,
  /* How many objects before its turn one is prefetched. */
  LOOKAHEAD = 24,
  /* With fewer objects in hand than that, the ones this many cells to either side are prefetched.
   */
  NEIGHBOUR_DISTANCE = 8,
  WORD = sizeof(uintptr_t),
};

_Static_assert(BATCH_CANDIDATES + SCAN_CHUNK_WORDS <= MARK_STACK_ROOM, "a batch must fit");

/* What the inner loop needs of the main range, small enough to stay in registers. */
typedef struct HeapView {
  uintptr_t base;
  size_t size;
  uint8_t *states;
  unsigned unmarked; /* the colour bit that marked cells lack */
  unsigned offsets;  /* a bit for each offset in an object's first granule that keeps it */
} HeapView;

/* Written while only one marker is at work. The heap may grow after a refresh, but only a write can
   put the new addresses anywhere, and the next pause sees that. */
static UNSCANNED struct {
  HeapView view;
  bool interior;
  bool general; /* the fast loop will not do */
  bool checking;
} trace;

void scan_refresh(void) {
  const Range *range = heap.pages.space.ranges;
  trace.interior = GC_all_interior_pointers != 0;
  trace.general = load_acquire(&heap.pages.space.count) > 1 || options.gc_check;
  /* The tables reach beyond the heap, so stray words are noticed before it grows under them. */
  size_t size = load_acquire(&range->described);
  trace.view = (HeapView){range->base, size, range->table[TABLE_STATES], heap.colour ^ COLOUR_MASK,
                          trace.interior ? UINT16_MAX : (uint16_t)kinds.displacements[0]};
}

void scan_set_checking(bool checking) {
  trace.checking = checking;
}

bool scan_is_checking(void) {
  return trace.checking;
}

/* Half of all small objects lie across two cache lines. */
ALWAYS_INLINE void prefetch_ends(Work work) {
  __builtin_prefetch(work.start);
  __builtin_prefetch(work.start + work.what * GRANULE - 1);
}

ALWAYS_INLINE Work *mark(Work *top, char *start, uint8_t *place, unsigned state,
                         unsigned unmarked) {
  store_relaxed(place, (uint8_t)((state | COLOUR_MASK) ^ unmarked));
  /* A branch: making `top` depend on the state halved the speed of marking. */
  if (state <= COLOUR_MASK) {
    return top;
  }
  Work work = {start, state >> SHAPE_SHIFT};
  prefetch_ends(work);
  *top = work;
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
ALWAYS_INLINE size_t *gather(HeapView view, size_t *next, const uintptr_t *source) {
  size_t offset = load_relaxed(source) - view.base;
  if (offset < view.size) {
    __builtin_prefetch(view.states + offset / GRANULE);
    *next++ = offset;
  }
  return next;
}

ALWAYS_INLINE Work *consider(HeapView view, Work *top, size_t offset, Reach reach) {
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

/* The stack has room for them all. */
ALWAYS_INLINE void scan_chunk(Marker *marker, const uintptr_t *words, size_t count, Reach reach) {
  HeapView view = trace.view;
  Work *top = marker->top;
  size_t candidates[SCAN_CHUNK_WORDS + FILTER_SLACK];
  size_t found = 0;
  if (unlikely(trace.general)) {
    for (size_t i = 0; i < count; i++) {
      top = consider_generally(top, words + i, reach);
    }
  } else {
    found = filter_words(words, count, view.base, view.size, candidates);
  }
  for (size_t i = 0; i < found; i++) {
    __builtin_prefetch(view.states + candidates[i] / GRANULE);
  }
  for (size_t i = 0; i < found; i++) {
    top = consider(view, top, candidates[i], reach);
  }
  marker->top = top;
}

void scan_words(Marker *marker, const uintptr_t *words, size_t count, Reach reach) {
  while (count != 0) {
    size_t chunk = min_size(count, SCAN_CHUNK_WORDS);
    marker_ensure_room(marker);
    if (reach == REACH_STACK) {
      scan_chunk(marker, words, chunk, REACH_STACK);
    } else {
      scan_chunk(marker, words, chunk, REACH_HEAP);
    }
    words += chunk;
    count -= chunk;
  }
}

ALWAYS_INLINE void scan_one(Marker *marker, const uintptr_t *word, Reach reach) {
  marker_ensure_room(marker);
  size_t offset = load_relaxed(word) - trace.view.base;
  if (unlikely(trace.general)) {
    marker->top = consider_generally(marker->top, word, reach);
  } else if (offset < trace.view.size) {
    marker->top = consider(trace.view, marker->top, offset, reach);
  }
}

void scan_word(Marker *marker, const void *word) {
  scan_one(marker, word, REACH_HEAP);
}

void scan_address(Marker *marker, const void *address) {
  uintptr_t word = (uintptr_t)address;
  scan_one(marker, &word, REACH_STACK);
}

/* A list offers the marker one object at a time, so there are no misses to overlap. But its nodes
   were mostly allocated in order, in one direction or the other. */
static inline void prefetch_neighbours(const Marker *marker) {
  for (const Work *work = marker->bottom; work != marker->top; work++) {
    size_t distance = NEIGHBOUR_DISTANCE * GRANULE * work->what;
    for (size_t line = 0; line <= CACHE_LINE; line += CACHE_LINE) {
      __builtin_prefetch((char *)((uintptr_t)work->start + distance + line));
      __builtin_prefetch((char *)((uintptr_t)work->start - distance - line));
    }
  }
}

/* The words to scan of an object that its kind describes, as in a bitmap descriptor; or zero if
   that is no such bitmap. Weak tables are made of these. */
static NOINLINE GC_word simple_bitmap(const char *start) {
  Cell cell = cell_in_range(heap.pages.space.ranges, start);
  if (cell.start == NULL || !state_is_allocated(load_acquire(cell.state))) {
    return 0;
  }
  const Kind *kind = &kinds.all[cell.home.block->kind];
  size_t size = block_cell_size(cell.home.block);
  GC_word descriptor = cell.home.block->kind == KIND_TYPED
                           ? load_acquire((const GC_word *)(start + size) - 1)
                           : kind_descriptor(kind, size);
  return (descriptor & GC_DS_TAGS) == GC_DS_BITMAP ? descriptor_bitmap(descriptor, size) : 0;
}

ALWAYS_INLINE size_t *gather_shape(HeapView view, size_t *next, Work work) {
  const uintptr_t *words = (uintptr_t *)work.start;
  const uintptr_t *end = words + work.what * (GRANULE / WORD);
  do {
    next = gather(view, next, words);
    next = gather(view, next, words + 1);
    words += GRANULE / WORD;
  } while (words != end);
  return next;
}

/* Scans the objects on top of the stack that have plain shapes or bitmaps, and only then looks at
   what they point to. So the misses on objects overlap, and so do those on states. */
bool scan_batch(Marker *marker) {
  marker_ensure_room(marker);
  if (unlikely(trace.general)) {
    return false;
  }
  if (marker_depth(marker) < LOOKAHEAD) {
    prefetch_neighbours(marker);
  }
  HeapView view = trace.view;
  size_t candidates[BATCH_CANDIDATES + SHAPE_DESCRIBED * GRANULE / WORD];
  size_t *next = candidates;
  size_t granules = 0;
  Work *top = marker->top;
  const Work *floor = top - min_size(marker_depth(marker), BATCH_OBJECTS);
  do {
    Work work = top[-1];
    if (top - marker->bottom > LOOKAHEAD) {
      prefetch_ends(top[-1 - LOOKAHEAD]);
    }
    if (likely(work.what < WORK_DESCRIBED)) {
      granules += work.what;
      next = gather_shape(view, next, work);
      continue;
    }
    GC_word bits = work.what == WORK_DESCRIBED ? simple_bitmap(work.start) : 0;
    if (bits == 0) {
      break;
    }
    granules += bitmap_word(bits) / (GRANULE / WORD) + 1;
    for (; bits != 0; bits &= bits - 1) {
      next = gather(view, next, (uintptr_t *)work.start + bitmap_word(bits));
    }
  } while (--top != floor && next < candidates + BATCH_CANDIDATES);
  for (const size_t *offset = candidates; offset != next; offset++) {
    top = consider(view, top, *offset, REACH_HEAP);
  }
  marker->top = top;
  marker_count_scanned(marker, granules);
  return granules != 0;
}
