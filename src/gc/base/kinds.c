#include "gc/base/kinds.h"

#include "gc/base/locks.h"
#include "os/memory.h"

#include <string.h>

enum { WORD_BITS = 64, SHORT_BITMAP_WORDS = WORD_BITS - GC_DS_TAG_BITS };

#define IN_LAST_WORD (-sizeof(GC_word) | GC_DS_PER_OBJECT)
#define SCANNED .scanned = true, .cleared = true

UNSCANNED Kinds kinds = {
    .all =
        {
            [KIND_POINTER_FREE] = {.twin = KIND_POINTER_FREE_UNCOLLECTABLE},
            [KIND_NORMAL] = {SCANNED, .add_size = true, .twin = KIND_UNCOLLECTABLE},
            [KIND_UNCOLLECTABLE] = {SCANNED, .add_size = true, .uncollectable = true},
            [KIND_POINTER_FREE_UNCOLLECTABLE] = {.uncollectable = true},
            [KIND_TYPED] = {SCANNED, .descriptor = IN_LAST_WORD, .add_size = true},
            [KIND_TYPED_PROCEDURE] = {SCANNED, .descriptor = IN_LAST_WORD, .add_size = true,
                                      .procedural = true},
            [KIND_TYPED_ARRAY] = {SCANNED, .descriptor = GC_MAKE_PROC(PROCEDURE_ARRAY, 0)},
        },
    .displacements = {1},
    .count = FIRST_CLIENT_KIND,
    .procedure_count = GC_RESERVED_MARK_PROCS,
};

static unsigned add(Kind kind) {
  ASSERT(heap_is_locked());
  unsigned number = kinds.count;
  if (number == KIND_TYPED) {
    settings_abort("GC_new_kind: all %u kinds are in use", number);
  }
  kinds.all[number] = kind;
  store_release(&kinds.count, number + 1);
  return number;
}

unsigned kinds_add(GC_word descriptor, bool add_size, bool cleared) {
  bool scanned = descriptor != 0 || add_size;
  return add((Kind){.descriptor = descriptor,
                    .add_size = add_size,
                    .scanned = scanned,
                    .cleared = cleared || scanned,
                    .procedural = descriptor_is_procedural(descriptor)});
}

unsigned kinds_add_procedure(GC_mark_proc procedure) {
  if (kinds.procedure_count == PROCEDURE_LONG_BITMAP) {
    settings_abort("GC_new_proc: all %u mark procedures are in use", kinds.procedure_count);
  }
  store_release(&kinds.procedures[kinds.procedure_count], procedure);
  return kinds.procedure_count++;
}

unsigned kinds_uncollectable_twin(unsigned kind) {
  Kind *original = &kinds.all[kind];
  if (original->uncollectable) {
    return kind;
  }
  if (original->twin == 0) {
    Kind twin = *original;
    twin.uncollectable = true;
    original->twin = (uint8_t)add(twin);
  }
  return original->twin;
}

/* Descriptors are never given back, so neither is this. */
static void *take_for_ever(size_t size) {
  static char *spare;
  static size_t spare_size;
  if (size > spare_size) {
    spare_size = align_up(size, LARGEST_PAGE);
    spare = os_map(spare_size);
  }
  if (spare == NULL) {
    spare_size = 0;
    return NULL;
  }
  spare_size -= size;
  return spare + spare_size;
}

static bool is_pointer(const GC_word *bits, size_t word) {
  return (bits[word / WORD_BITS] >> word % WORD_BITS & 1) != 0;
}

GC_word kinds_describe(const GC_word *bits, size_t words) {
  while (words != 0 && !is_pointer(bits, words - 1)) {
    words--;
  }
  size_t leading = 0;
  while (leading < words && is_pointer(bits, leading)) {
    leading++;
  }
  GC_word all_of_it = words * sizeof(GC_word) | GC_DS_LENGTH;
  if (leading == words) {
    return all_of_it;
  }
  if (words <= SHORT_BITMAP_WORDS) {
    GC_word descriptor = GC_DS_BITMAP;
    for (size_t word = 0; word < words; word++) {
      descriptor |= (GC_word)is_pointer(bits, word) << (WORD_BITS - 1 - word);
    }
    return descriptor;
  }
  size_t bytes = align_up(words, WORD_BITS) / 8;
  LongBitmap *bitmap = take_for_ever(sizeof *bitmap + bytes);
  if (bitmap == NULL) {
    return all_of_it;
  }
  bitmap->words = words;
  memcpy(bitmap->bits, bits, bytes);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  return GC_MAKE_PROC(PROCEDURE_LONG_BITMAP, (GC_word)bitmap);
}
