/* The record at the end of a debug object's cell.
 *
 *   | the client's bytes | guard bytes | unused | Record |
 *
 * Because it trails, a debug object starts where its cell does: the collector, finalizers and links
 * need not know of it. */
#pragma once

#include "os/base.h"

typedef struct Record {
  const char *file;
  size_t size; /* as the client asked */
  int line;
  uint32_t seal; /* a hash of the rest and of the object's address */
} Record;

/* What to ask the collector for. It saturates, so an impossible size stays impossible. */
size_t record_padded_size(size_t size);

/* Returns `object`, which may be whatever the out-of-memory function gave. */
void *record_attach(void *object, size_t size, const char *file, int line);

/* NULL if `object` is no debug object, or if its record was overwritten. */
Record *record_of(void *object);

bool record_guard_is_intact(const void *object, const Record *record);
void record_erase(Record *record);
