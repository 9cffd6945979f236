/* Another tool's text format: what each of its lines means. */
#pragma once

#include "trace/call.h"
#include "trace/map.h"
#include "trace/text/scan.h"

typedef enum LineKind {
  LINE_FOREIGN,   /* not of this format */
  LINE_OTHER,     /* of this format, but not a call */
  LINE_SIGNATURE, /* the same, and enough to recognise the format by */
  LINE_CALL,
  LINE_CORRUPT, /* of this format, and reading on would give wrong answers; see `problem` */
} LineKind;

/* What earlier lines said. */
typedef struct ParseState {
  const char *problem;
  bool is_resizing; /* mtrace: `resized` is waiting for its second line */
  uint64_t resized;
  bool has_calls;     /* malloc lab: the header is over */
  bool follows_sbrk;  /* CSRI, like the next three */
  Map *starts, *ends; /* of the live blocks' usable bytes, each by the other */
  uint64_t newest;    /* the block of the last call, unless that freed it */
  uint64_t bits_seen; /* in any address or usable size, which tell the size of a word */
  GArray *kind_sizes; /* heaptrack */
} ParseState;

typedef struct Dialect {
  const char *name;
  const char *caveat; /* may be NULL */
  /* The line is trimmed and not empty, and `call` is zeroed. */
  LineKind (*parse)(Line line, ParseState *state, TraceCall *call);
} Dialect;

extern const Dialect mtrace_dialect, heaptrack_raw_dialect, heaptrack_dialect, malloc_lab_dialect,
    logalloc_dialect, csri_dialect;
