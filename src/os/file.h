/* Reading the kernel's text files, however long. No call here allocates, takes a lock, changes
   errno or is a cancellation point. */
#pragma once

#include "os/base.h"

/* A descriptor for reading, or -1. */
int file_open(const char *path);
void file_close(int file);

/* Goes through a file from its start, whatever its descriptor's position. Set the first three
   members, and leave the rest zero. */
typedef struct FileLines {
  int file; /* -1 reads as empty */
  char *buffer;
  size_t capacity;
  size_t offset;    /* in the file, of what is to be read next */
  size_t next, end; /* in the buffer, of what has not been returned */
  bool is_cut;      /* the rest of the last line is still to be skipped */
} FileLines;

/* The next line without its end, or NULL. One that is longer than the buffer is cut. */
char *file_next_line(FileLines *lines);
