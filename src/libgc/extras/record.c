#include "libgc/extras/record.h"

#include <gc/gc.h>

#include <string.h>

/* Two words catch the usual overruns, by a byte or by an element. The value is no ASCII character,
   and eight of it make no address. */
enum { GUARD_SIZE = 16, GUARD_BYTE = 0xfd };

static uint32_t seal_of(const void *object, const Record *record) {
  const uint64_t odd = 0x9e3779b97f4a7c15; /* 2^64 over the golden ratio */
  uint64_t hash = (uintptr_t)object * odd;
  hash = (hash ^ (uintptr_t)record->file) * odd;
  hash = (hash ^ record->size) * odd;
  hash = (hash ^ (unsigned)record->line) * odd;
  return (uint32_t)(hash >> 32) | 1; /* so that zeroed memory is never a record */
}

static Record *place_in(void *object) {
  if (object == NULL || GC_base(object) != object) {
    return NULL;
  }
  size_t cell = align_down(GC_size(object), sizeof(void *));
  return cell < record_padded_size(0) ? NULL : (Record *)((char *)object + cell) - 1;
}

size_t record_padded_size(size_t size) {
  const size_t extra = GUARD_SIZE + sizeof(Record);
  return size > SIZE_MAX / 2 ? size : align_up(size, sizeof(void *)) + extra;
}

void *record_attach(void *object, size_t size, const char *file, int line) {
  Record *record = place_in(object);
  if (record != NULL && GC_size(object) >= record_padded_size(size)) {
    memset((char *)object + size, GUARD_BYTE, GUARD_SIZE);
    *record = (Record){.file = file != NULL ? file : "unknown", .size = size, .line = line};
    record->seal = seal_of(object, record);
  }
  return object;
}

Record *record_of(void *object) {
  Record *record = place_in(object);
  bool sealed = record != NULL && record->seal == seal_of(object, record);
  return sealed && record_padded_size(record->size) <= GC_size(object) ? record : NULL;
}

bool record_guard_is_intact(const void *object, const Record *record) {
  const unsigned char *guard = (const unsigned char *)object + record->size;
  for (size_t i = 0; i < GUARD_SIZE; i++) {
    if (guard[i] != GUARD_BYTE) {
      return false;
    }
  }
  return true;
}

void record_erase(Record *record) {
  record->seal = 0;
}
