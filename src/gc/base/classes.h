/* The sizes that small cells come in. */
#pragma once

#include "os/base.h"

enum { GRANULE_SHIFT = 4, GRANULE = 1 << GRANULE_SHIFT };

enum {
  /* Classes count from one: every granule to 256 bytes, eight to a doubling as far as 2 KiB, and
     then four. */
  CLASS_COUNT = 1 + 16 + 3 * 8 + 13,
  /* A request for 16 KiB is still small after it has grown by a byte. */
  LARGEST_CELL = 20 << 10,
  /* Requests below this find their class with one load. */
  TABLED_REQUESTS = 2048,
};

typedef struct CellClass {
  uint32_t size;
  uint32_t reciprocal; /* 2^32 / size, rounded up; exact for any offset in a block */
  uint16_t pages;      /* in a block */
  uint16_t cells;      /* in a block */
} CellClass;

/* Written by classes_start. */
typedef struct Classes {
  uint8_t of_request[TABLED_REQUESTS];
  uint8_t of_granules[LARGEST_CELL / GRANULE + 1];
  size_t padding; /* added to each request, so that a pointer just past an object is inside it */
  CellClass all[CLASS_COUNT];
} Classes;

extern HIDDEN Classes classes;

void classes_start(size_t padding);

/* The smallest class that holds `size` bytes, which are at most LARGEST_CELL. */
static inline unsigned class_of_size(size_t size) {
  return classes.of_granules[(size + GRANULE - 1) / GRANULE];
}

/* The start of the cell that holds the byte at this offset in a block. */
static inline size_t class_cell_offset(const CellClass *size_class, size_t offset) {
  return (offset * size_class->reciprocal >> 32) * size_class->size;
}
