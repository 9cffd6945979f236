/* Questions to the kernel that are safe while other threads are stopped: none allocates, takes a
   lock, changes errno or is a cancellation point. */
#pragma once

#include "os/base.h"

#include <sys/types.h>

/* A stretch of memory. */
typedef struct Span {
  char *start;
  char *end;
} Span;

/* Hears of memory that may hold pointers. */
typedef void SpanVisitor(Span span, void *context);

static inline bool span_contains(Span span, const void *address) {
  return (const char *)address >= span.start && (const char *)address < span.end;
}

/* How far `span` can be read from its start without a fault. */
char *probe_readable_end(Span span);

/* How many of `count` pages, `stride` bytes apart, have been read or written; zero if that is
   unknown. It reads them, which takes no memory, so ask about each page only once. */
size_t probe_touched_pages(const void *start, size_t count, size_t stride);

/* Copies what can be read from the start of `span`, and returns how much that was. */
size_t probe_copy(Span span, void *copy, size_t capacity);

/* How far down from `end` memory is mapped, or NULL if the kernel will not say. Does not make the
   main stack grow. */
char *probe_mapped_start(Span span);

/* Reads the start of a file as a string. False if it cannot be read or is empty. */
bool probe_file(const char *path, char *text, size_t capacity);

/* The start of the value on a file's line "FIELD: value". False if there is no such line. */
bool probe_field(const char *path, const char *field, char *value, size_t capacity);
bool probe_open_field(int file, const char *field, char *value, size_t capacity);

/* The same for a field, such as "SigBlk", in the status of one of this process's threads. */
bool probe_thread_status(pid_t thread, const char *field, char *value, size_t capacity);

/* This process's resident memory, or zero if that is unknown. */
size_t probe_resident_bytes(void);

/* The kernel's number for the calling thread. */
pid_t probe_thread_id(void);
