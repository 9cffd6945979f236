/* Mozilla's logalloc, before and after its preprocessing. */

#include "trace/text/dialect.h"

/* valloc aligns to a page, whose size the log does not state. */
enum { USUAL_PAGE_LOG = 12 };

/* Keeps slots apart from addresses and from NULL. */
#define SLOT_BIT ((uint64_t)1 << 63)

/* An address, or #SLOT. */
static bool scan_block(Line *line, uint64_t *block) {
  if (!scan_text(line, "#")) {
    return scan_pointer(line, block);
  }
  bool is_slot = scan_decimal(line, block);
  *block |= SLOT_BIT;
  return is_slot;
}

/* Preprocessing drops calls on unknown blocks, and gives NULL whichever slot is free when it first
 * appears. So a slot that holds no block is NULL. */
static bool scan_old_block(Line *line, TraceCall *call) {
  bool is_valid = scan_block(line, &call->old_block);
  call->old_may_be_null = call->old_block & SLOT_BIT;
  return is_valid;
}

static bool scan_two(Line *line, uint64_t *first, uint64_t *second) {
  return scan_decimal(line, first) && scan_text(line, ",") && scan_decimal(line, second);
}

/* Takes an allocating function's name and its arguments. */
static bool scan_request(Line *line, TraceCall *call) {
  uint64_t first = 0;
  if (scan_text(line, "malloc(")) {
    call->kind = CALL_MALLOC;
    return scan_decimal(line, &call->size);
  }
  if (scan_text(line, "realloc(")) {
    bool is_valid = scan_old_block(line, call) && scan_text(line, ",");
    call->kind = call->old_block != 0 ? CALL_REALLOC : CALL_MALLOC;
    return is_valid && scan_decimal(line, &call->size);
  }
  if (scan_text(line, "calloc(")) {
    call->kind = CALL_CALLOC;
    bool is_valid = scan_two(line, &first, &call->size);
    if (__builtin_mul_overflow(first, call->size, &call->size)) {
      call->size = UINT64_MAX;
    }
    return is_valid;
  }
  call->kind = CALL_ALIGNED;
  if (scan_text(line, "valloc(")) {
    call->alignment_log = USUAL_PAGE_LOG;
    return scan_decimal(line, &call->size);
  }
  bool is_valid = (scan_text(line, "posix_memalign(") || scan_text(line, "aligned_alloc(") ||
                   scan_text(line, "memalign(")) &&
                  scan_two(line, &first, &call->size);
  call->alignment_log = ceiling_log(first);
  return is_valid;
}

static LineKind parse(Line line, ParseState *state, TraceCall *call) {
  (void)state;
  if (!scan_decimal(&line, &call->process)) {
    return LINE_FOREIGN;
  }
  scan_decimal(&line, &call->thread); /* old logs have none */
  if (scan_text(&line, "jemalloc_stats()")) {
    return LINE_OTHER;
  }
  if (scan_text(&line, "free(")) {
    if (!scan_old_block(&line, call) || !scan_text(&line, ")") || !scan_end(&line)) {
      return LINE_FOREIGN;
    }
    call->kind = CALL_FREE;
    return call->old_block != 0 ? LINE_CALL : LINE_OTHER;
  }
  if (!scan_request(&line, call) || !scan_text(&line, ")") || !scan_text(&line, "=") ||
      !scan_block(&line, &call->block) || !scan_end(&line)) {
    return LINE_FOREIGN;
  }
  if (call->block == 0) {
    call->kind = call->kind == CALL_REALLOC && call->size == 0 ? CALL_FREE : CALL_FAILED;
  }
  return LINE_CALL;
}

const Dialect logalloc_dialect = {.name = "logalloc", .parse = parse};
