/* Kinds of object, and the descriptors that say where their pointers are. */
#pragma once

#include "gc/base/block.h"
#include "gc/base/settings.h"

/* The first four numbers are part of libgc's ABI, and clients' kinds follow them. */
enum {
  KIND_POINTER_FREE,
  KIND_NORMAL,
  KIND_UNCOLLECTABLE,
  KIND_POINTER_FREE_UNCOLLECTABLE,
  FIRST_CLIENT_KIND,
  KIND_TYPED = 61,      /* a descriptor in the last word */
  KIND_TYPED_PROCEDURE, /* the same, where that descriptor leads to the client's code */
  KIND_TYPED_ARRAY,     /* an ArrayTrailer at the end */
  MAX_KINDS,
};

/* Procedure numbers that stand for the collector's own ways of scanning, which are safe on any
   thread at any time. */
enum { PROCEDURE_LONG_BITMAP = GC_MAX_MARK_PROCS - 2, PROCEDURE_ARRAY };

/* Descriptors of PROCEDURE_LONG_BITMAP have the address of one of these as their environment. */
typedef struct LongBitmap {
  size_t words;
  GC_word bits[];
} LongBitmap;

typedef struct ArrayTrailer {
  size_t count;
  size_t element_size;
  GC_word descriptor;
} ArrayTrailer;

/* Fixed once a cell of the kind exists. */
typedef struct Kind {
  GC_word descriptor;
  GC_disclaim_proc disclaim; /* asked before a dead object is reclaimed, or NULL */
  bool add_size;             /* to the descriptor */
  bool scanned;
  bool cleared;
  bool uncollectable;
  bool procedural;   /* scanning it may run the client's code, or read memory outside the heap */
  bool scan_if_dead; /* for `disclaim`'s sake */
  uint8_t twin;      /* its uncollectable twin, or zero if none has been made */
} Kind;

/* The heap's objects can be kept alive by a pointer this far in, at most, when interior pointers
   are off. */
enum { MAX_DISPLACEMENT = PAGE - 1 };

/* Written under the collector's lock. */
typedef struct Kinds {
  Kind all[MAX_KINDS];
  GC_mark_proc procedures[GC_MAX_MARK_PROCS];
  uint64_t displacements[(MAX_DISPLACEMENT + 1) / 64];
  unsigned count;
  unsigned procedure_count;
} Kinds;

extern HIDDEN Kinds kinds;

/* All three need the lock, and abort when there is no room for another. */
unsigned kinds_add(GC_word descriptor, bool add_size, bool cleared);
unsigned kinds_add_procedure(GC_mark_proc procedure);
unsigned kinds_uncollectable_twin(unsigned kind);

/* The descriptor for objects whose first `words` words are pointers where `bits` says. Needs the
   lock. */
GC_word kinds_describe(const GC_word *bits, size_t words);

static inline bool kinds_exists(unsigned kind) {
  return kind < load_relaxed(&kinds.count) || (kind >= KIND_TYPED && kind < MAX_KINDS);
}

static inline bool kinds_displacement_is_registered(size_t offset) {
  return offset <= MAX_DISPLACEMENT &&
         (load_relaxed(&kinds.displacements[offset / 64]) >> offset % 64 & 1) != 0;
}

static inline unsigned descriptor_procedure(GC_word descriptor) {
  return (descriptor >> GC_DS_TAG_BITS) % GC_MAX_MARK_PROCS;
}

static inline GC_word descriptor_environment(GC_word descriptor) {
  return descriptor >> (GC_DS_TAG_BITS + GC_LOG_MAX_MARK_PROCS);
}

/* A bitmap descriptor's bits for the words of an object of `size` bytes. */
static inline GC_word descriptor_bitmap(GC_word descriptor, size_t size) {
  size_t words = min_size(size / sizeof(GC_word), 64 - GC_DS_TAG_BITS);
  return descriptor & ~(UINT64_MAX >> words);
}

/* The last word that has a bit there. */
static inline size_t bitmap_word(GC_word bits) {
  return 63 - lowest_bit(bits);
}

static inline bool descriptor_is_procedural(GC_word descriptor) {
  return (descriptor & GC_DS_TAGS) == GC_DS_PER_OBJECT ||
         ((descriptor & GC_DS_TAGS) == GC_DS_PROC &&
          descriptor_procedure(descriptor) < PROCEDURE_LONG_BITMAP);
}

/* Whether writes to its objects are tracked. Those that lead to the client's code or memory are
   scanned in every pause instead. */
static inline bool kind_is_watched(unsigned kind) {
  return kinds.all[kind].scanned && !kinds.all[kind].procedural;
}

static inline GC_word kind_descriptor(const Kind *kind, size_t cell_size) {
  return kind->descriptor + (kind->add_size ? cell_size : 0);
}

/* The state of a new cell. */
static inline uint8_t kind_young_state(const Kind *kind, size_t cell_size) {
  GC_word length = kind_descriptor(kind, cell_size);
  bool plain = length % GRANULE == 0 && length <= cell_size && length / GRANULE < SHAPE_DESCRIBED;
  return (uint8_t)((plain ? length / GRANULE : SHAPE_DESCRIBED) << SHAPE_SHIFT | COLOUR_YOUNG);
}
