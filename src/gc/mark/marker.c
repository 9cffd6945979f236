#include "gc/mark/marker.h"

#include "gc/heap/verify.h"

enum {
  WORD = sizeof(uintptr_t),
  WORD_BITS = 8 * WORD,
  /* Mark procedures are called until they have pushed this many objects, a batch's worth. */
  ENOUGH_TO_SCAN = 128,
  /* The most of an object that is scanned in one piece. */
  PIECE_WORDS = 2 * SCAN_CHUNK_WORDS,
};

/* Halving leaves large pieces at the bottom of the stack, where other markers can take them. */
static void scan_range(Marker *marker, char *start, size_t count) {
  while (count > PIECE_WORDS) {
    size_t half = count / 2;
    marker_push(marker, (Work){start + half * WORD, WORK_WORDS + count - half});
    count = half;
  }
  scan_words(marker, (uintptr_t *)start, count, REACH_HEAP);
  marker_count_scanned(marker, count * WORD / GRANULE);
}

/* Memory that one descriptor describes, and the part of it to scan, by offsets. */
typedef struct DescribedPart {
  char *start;
  size_t size;
  size_t from, to;
} DescribedPart;

static void scan_long_bitmap(Marker *marker, DescribedPart region, const LongBitmap *bitmap) {
  size_t end = min_size(region.to / WORD, bitmap->words);
  for (size_t word = region.from / WORD; word < end; word++) {
    if ((bitmap->bits[word / WORD_BITS] >> word % WORD_BITS & 1) != 0) {
      scan_word(marker, region.start + word * WORD);
    }
  }
  marker_count_scanned(marker, excess_of(end * WORD, region.from) / GRANULE);
}

/* The pointers of many small elements are gathered first, so that their cache misses overlap. */
static void scan_bitmaps(Marker *marker, Span elements, size_t size, GC_word descriptor) {
  uintptr_t gathered[SCAN_CHUNK_WORDS];
  size_t count = 0;
  GC_word pointers = descriptor_bitmap(descriptor, size);
  for (const char *element = elements.start; element < elements.end; element += size) {
    for (GC_word bits = pointers; bits != 0; bits &= bits - 1) {
      gathered[count++] = load_relaxed((uintptr_t *)element + bitmap_word(bits));
    }
    if (count > SCAN_CHUNK_WORDS - WORD_BITS || element + size >= elements.end) {
      scan_words(marker, gathered, count, REACH_HEAP);
      count = 0;
    }
  }
  marker_count_scanned(marker, (size_t)(elements.end - elements.start) / GRANULE);
}

static void scan_as(Marker *marker, DescribedPart region, GC_word descriptor);

static void scan_array(Marker *marker, DescribedPart array) {
  const ArrayTrailer *trailer = (ArrayTrailer *)(array.start + array.size) - 1;
  size_t count = load_acquire(&trailer->count);
  size_t size = trailer->element_size;
  size_t end = min_size(array.to, count * size);
  if (array.from >= end) {
    return;
  }
  size_t first = array.from / size * size;
  if ((trailer->descriptor & GC_DS_TAGS) == GC_DS_BITMAP) {
    scan_bitmaps(marker, (Span){array.start + first, array.start + end}, size, trailer->descriptor);
    return;
  }
  for (size_t at = first; at < end; at += size) {
    DescribedPart element = {array.start + at, size, excess_of(array.from, at),
                             min_size(size, end - at)};
    scan_as(marker, element, trailer->descriptor);
  }
}

static void scan_by_procedure(Marker *marker, DescribedPart region, GC_word descriptor) {
  unsigned number = descriptor_procedure(descriptor);
  if (number < PROCEDURE_LONG_BITMAP) {
    if (heap.phase == PHASE_PAUSED) {
      marker_queue_call(&marker->calls, (ProcedureCall){region.start, descriptor});
      marker_count_scanned(marker, region.size / GRANULE);
    }
    return;
  }
  while (region.to - region.from > PIECE_WORDS * WORD) {
    size_t middle = align_down((region.from + region.to) / 2, WORD);
    marker_push(marker, (Work){region.start + middle, WORK_PART + region.to - middle});
    region.to = middle;
  }
  if (number == PROCEDURE_ARRAY) {
    scan_array(marker, region);
  } else {
    scan_long_bitmap(marker, region, (LongBitmap *)descriptor_environment(descriptor));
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

static void scan_as(Marker *marker, DescribedPart region, GC_word descriptor) {
  if ((descriptor & GC_DS_TAGS) == GC_DS_PER_OBJECT) {
    descriptor = own_descriptor(region.start, descriptor);
  }
  if ((descriptor & GC_DS_TAGS) == GC_DS_BITMAP) {
    size_t size = min_size(region.size, WORD_BITS * WORD);
    scan_bitmaps(marker, (Span){region.start, region.start + size}, size, descriptor);
  } else if ((descriptor & GC_DS_TAGS) == GC_DS_PROC) {
    scan_by_procedure(marker, region, descriptor);
  } else {
    size_t length = (descriptor & GC_DS_TAGS) == GC_DS_LENGTH ? descriptor : region.size;
    size_t bytes = excess_of(min_size(length, region.to), region.from);
    scan_range(marker, region.start + region.from, bytes / WORD);
  }
}

/* Beside the program, an object that leads to the client's code or memory is simply dropped: each
   pause scans every marked object of such a kind. */
static void scan_described(Marker *marker, char *start, size_t bytes) {
  Cell cell = heap_object(start);
  if (cell.start == NULL) {
    return; /* the client has freed it since it was pushed */
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  const Kind *kind = &kinds.all[cell.home.block->kind];
  size_t size = block_cell_size(cell.home.block);
  size_t from = (size_t)(start - cell.start);
  if (from < size && (!kind->procedural || heap.phase == PHASE_PAUSED)) {
    DescribedPart region = {cell.start, size, from, from + min_size(bytes, size - from)};
    scan_as(marker, region, kind_descriptor(kind, size));
  }
}

/* Neighbours that are scanned in full are scanned as one. */
static void scan_block(Marker *marker, PageRef home) {
  size_t size = block_cell_size(home.block);
  size_t end = block_cells(home.block) * size;
  size_t pending = 0;
  bool checking = scan_is_checking();
  if (block_count(home, heap.colour) == 0) {
    return;
  }
  for (size_t offset = 0; offset <= end; offset += size) {
    Cell cell = block_cell(home, offset);
    bool wanted = offset < end && heap_is_marked(cell) &&
                  !(unlikely(checking) && verify_is_exempt(cell.start));
    size_t shape = wanted ? load_relaxed(cell.state) >> SHAPE_SHIFT : 0;
    if (shape != SHAPE_DESCRIBED && shape * GRANULE == size) {
      pending += size;
      continue;
    }
    if (pending != 0) {
      scan_words(marker, (uintptr_t *)(cell.start - pending), pending / WORD, REACH_HEAP);
      marker_count_scanned(marker, pending / GRANULE);
      pending = 0;
    }
    if (wanted) {
      marker_push_contents(marker, cell);
    }
  }
}

static NOINLINE void do_other_work(Marker *marker, Work work) {
  marker_count_scanned(marker, work.what >= WORK_DESCRIBED);
  if (work.what < WORK_DESCRIBED) {
    scan_range(marker, work.start, work.what * (GRANULE / WORD));
  } else if (work.what >= WORK_PART) {
    scan_described(marker, work.start, work.what - WORK_PART);
  } else if (work.what >= WORK_WORDS) {
    scan_range(marker, work.start, work.what - WORK_WORDS);
  } else if (work.what == WORK_BLOCK) {
    scan_block(marker, heap_page(work.start));
  } else {
    scan_described(marker, work.start, SIZE_MAX);
  }
}

static void call_procedure(Marker *marker) {
  ASSERT(heap.phase == PHASE_PAUSED && marker->may_call);
  ProcedureCall call = ((ProcedureCall *)marker->calls.items)[--marker->calls.count];
  GC_mark_proc procedure = kinds.procedures[descriptor_procedure(call.descriptor)];
  if (procedure != NULL) {
    /* The client only passes these on, or compares them to see whether there is room. */
    struct GC_ms_entry *token = (struct GC_ms_entry *)marker;
    procedure((GC_word *)call.object, token, (void *)((char *)token + MIB),
              descriptor_environment(call.descriptor));
  }
  marker_count_scanned(marker, 1);
}

void marker_work(Marker *marker, size_t granules) {
  size_t goal = marker->scanned + granules;
  while (marker->scanned < goal && marker_has_work(marker)) {
    if (marker->calls.count != 0 && marker->may_call && marker_depth(marker) < ENOUGH_TO_SCAN) {
      call_procedure(marker);
    } else if (unlikely(marker->top[-1].what > WORK_DESCRIBED || !scan_batch(marker))) {
      do_other_work(marker, *--marker->top);
    }
  }
}
