/* An allocation call as a file states it, and the limits on what a file may state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Far beyond real programs, yet small enough that a hostile file is refused in little memory. */
#define TRACE_MAX_SIZE ((uint64_t)1 << 40)
#define TRACE_MAX_LIVE_BYTES ((uint64_t)1 << 60)
enum {
  TRACE_MAX_ALIGNMENT_LOG = 40,
  TRACE_MAX_LINE = 1 << 20,
  TRACE_MAX_THREADS = 1 << 20,
  TRACE_MAX_PROCESSES = 1 << 18,
  TRACE_MAX_LIVE_BLOCKS = 1 << 30,
  TRACE_MAX_NAME = 63,
};

typedef enum CallKind {
  CALL_MALLOC,
  CALL_CALLOC,
  CALL_ALIGNED,
  CALL_REALLOC,
  CALL_FREE,
  CALL_FAILED, /* an allocation that returned NULL */
  CALL_START,  /* a process introduces itself */
  CALL_EXIT,   /* a process ends, and its blocks with it */
} CallKind;

/* Processes, threads and blocks go by whatever numbers the file gives them. */
typedef struct TraceCall {
  CallKind kind;
  bool old_may_be_null; /* an `old_block` that is not live stands for NULL */
  bool shares_name;     /* other live blocks may be called `block`, and a free takes the newest */
  uint8_t alignment_log;
  uint64_t process, thread;
  uint64_t block;     /* the one allocated */
  uint64_t old_block; /* the one freed or resized */
  uint64_t size;
  uint64_t pid;     /* start only */
  const char *name; /* start only */
} TraceCall;

/* The exponent of the least power of two that is at least `value`. */
static inline uint8_t ceiling_log(uint64_t value) {
  return value <= 1 ? 0 : (uint8_t)(64 - __builtin_clzll(value - 1));
}
