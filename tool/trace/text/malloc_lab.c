/* The .rep files of the malloc lab, a university exercise. */

#include "trace/text/dialect.h"

static LineKind parse_call(Line line, TraceCall *call) {
  bool allocates = scan_word(&line, "a");
  if (allocates || scan_word(&line, "r")) {
    if (!scan_decimal(&line, &call->block) || !scan_decimal(&line, &call->size)) {
      return LINE_FOREIGN;
    }
    call->kind = allocates ? CALL_MALLOC : call->size != 0 ? CALL_REALLOC : CALL_FREE;
    call->old_block = call->block;
    call->old_may_be_null = true;
    return scan_end(&line) ? LINE_CALL : LINE_FOREIGN;
  }
  if (!scan_word(&line, "f")) {
    return LINE_FOREIGN;
  }
  bool is_null = scan_word(&line, "-1");
  if ((!is_null && !scan_decimal(&line, &call->old_block)) || !scan_end(&line)) {
    return LINE_FOREIGN;
  }
  call->kind = CALL_FREE;
  return is_null ? LINE_OTHER : LINE_CALL;
}

static LineKind parse(Line line, ParseState *state, TraceCall *call) {
  /* The header's numbers differ between courses, and none is needed. */
  uint64_t number;
  if (!state->has_calls && scan_decimal(&line, &number)) {
    while (scan_decimal(&line, &number)) {
    }
    return scan_end(&line) ? LINE_OTHER : LINE_FOREIGN;
  }
  LineKind meaning = parse_call(line, call);
  state->has_calls |= meaning == LINE_CALL;
  return meaning;
}

const Dialect malloc_lab_dialect = {.name = "malloc-lab", .parse = parse};
