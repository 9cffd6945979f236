/* From an address in a file of code to functions, source files and lines.
 * Results are shared, and last as long as the command: equal places have equal pointers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Binary {
  const char *path, *name; /* printable; the name is the path's last part */
  const char *real_path;   /* printable, with symbolic links resolved; or NULL */
  char *build_id;          /* in hexadecimal, or NULL */
  size_t number;           /* from one, in order of first use */
} Binary;

typedef struct Frame {
  char *function; /* demangled, or NULL */
  char *file;     /* or NULL */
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

/* The file is read on first need. One that is missing gives locations without names.
 * `root`, unless NULL, is the folder in which the process's own "/" is to be found. */
Binary *binary_named(const char *root, const char *path);

const Location *location_at(Binary *binary, uint64_t address);

/* Reads the file now, if it has not been. */
void binary_open(Binary *binary);

/* Where the file's variables lie, counted from the start of its first mapping. */
typedef struct DataSegment {
  uint64_t start, end;
} DataSegment;

DataSegment binary_data_segment(Binary *binary);

/* The variable at such an offset, or NULL. The caller frees it. */
char *binary_variable_at(Binary *binary, uint64_t offset);
