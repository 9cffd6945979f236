/* The bytes of a file, with gzip and zstd undone as its content calls for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The most that one `source_fill` may ask for. */
enum { SOURCE_CAPACITY = 2 << 20 };

typedef struct ByteSource {
  const uint8_t *next, *end; /* the bytes at hand; the reader moves `next` */
  bool ended;                /* no more will come after those */
  bool cut_off;              /* ...although the compressed stream was not finished */
  char error[160];           /* ...because of this, unless it is empty */
} ByteSource;

ByteSource *source_open(FILE *file);
/* Leaves the file open. */
void source_close(ByteSource *source);

/* Has `wanted` bytes at hand, unless the source ends first. Returns how many it has. */
size_t source_fill(ByteSource *source, size_t wanted);

/* How many bytes came before `next`. */
uint64_t source_offset(const ByteSource *source);

bool source_starts_with(ByteSource *source, const char *magic, size_t length);
