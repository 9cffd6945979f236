/* From an address in a file of code to functions, source files and lines.
 * Results are shared, and last as long as the command: equal places have equal pointers. */
#pragma once

#include "symbols/binary.h"

/* Its strings are printable, and interned. */
typedef struct Frame {
  const char *function; /* demangled, or NULL */
  const char *file;     /* or NULL */
  int line;
} Frame;

typedef struct Location {
  const Binary *binary; /* NULL for code in no file */
  uint64_t address;     /* as the file counts, which is what addr2line takes */
  size_t number;        /* from one, in order of first use */
  size_t frame_count;   /* at least one: inlined functions first, then the one that holds them */
  Frame *frames;
  bool is_start_up; /* in the C library's code that calls main */
} Location;

/* `binary` may be NULL. */
const Location *location_at(Binary *binary, uint64_t address);

/* Where the file's variables lie, counted from the start of its first mapping. */
typedef struct DataSegment {
  uint64_t start, end;
} DataSegment;

DataSegment binary_data_segment(Binary *binary);

/* The variable at such an offset, or NULL. The caller frees it. */
char *binary_variable_at(Binary *binary, uint64_t offset);
