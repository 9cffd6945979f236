/* The constants of Croft's own trace format, which docs/traces.md specifies. */
#pragma once

#include "trace/call.h"

#define FORMAT_MAGIC "CROFTTRC"

enum {
  FORMAT_MAGIC_LENGTH = 8,
  FORMAT_VERSION = 1,
  FORMAT_MAX_RECORD = 128, /* a tag, three numbers of ten bytes and a name fit */
};

/* A record's first byte. The numbers that follow it are in the comments. */
typedef enum Tag {
  TAG_END = 1,
  TAG_START = 2,   /* process, pid, length; then that many bytes of name */
  TAG_EXIT = 3,    /* process */
  TAG_THREAD = 4,  /* process, thread */
  TAG_MALLOC = 5,  /* size */
  TAG_CALLOC = 6,  /* size */
  TAG_ALIGNED = 7, /* logarithm of the alignment, size */
  TAG_REALLOC = 8, /* reference, size */
  TAG_FREE = 9,    /* reference */
  TAG_FAILED = 10,
} Tag;
_Static_assert(TAG_MALLOC + CALL_FAILED == TAG_FAILED, "the calls' tags are in CallKind's order");

/* Blocks are numbered from 1 as they are allocated. A reference to one is
 *
 *     0                        a block that the trace did not see allocated,
 *     1 to FORMAT_RECENT       the latest block, the one before it, and so on, or
 *     FORMAT_RECENT + 1 + z    the block last referred to in this third way, plus unzigzag(z).
 *
 * Temporaries and the walks that tear structures down thus both repeat, and compress well. */
enum { FORMAT_RECENT = 63 };
