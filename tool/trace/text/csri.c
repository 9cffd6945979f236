/* The trace of CSRI malloc's debugging build. */

#include "trace/text/dialect.h"

#include <string.h>

/* Passes over any "FILE:LINE:". */
static void skip_place(Line *line) {
  const char *colon = memrchr(line->next, ':', (size_t)(line->end - line->next));
  if (colon != NULL && colon > line->next && colon[-1] >= '0' && colon[-1] <= '9') {
    line->next = colon + 1;
  }
}

static bool scan_usable_and_address(Line *line, uint64_t *address) {
  uint64_t usable;
  return scan_decimal(line, &usable) && scan_pointer(line, address) && *address != 0;
}

static Meaning parse_call(Line line, Call *call) {
  if (scan_word(&line, "-")) {
    call->kind = CALL_FREE;
    bool is_valid = scan_usable_and_address(&line, &call->old_block) && scan_end(&line);
    return is_valid ? LINE_CALL : LINE_FOREIGN;
  }
  bool grows = scan_word(&line, "++");
  if ((!grows && !scan_word(&line, "+")) || !scan_decimal(&line, &call->size) ||
      !scan_usable_and_address(&line, &call->block)) {
    return LINE_FOREIGN;
  }
  call->kind = grows ? CALL_REALLOC : CALL_MALLOC;
  call->old_block = call->block;
  /* Some versions go on to describe the free block that the growth came from. */
  uint64_t neighbour;
  bool is_whole =
      scan_end(&line) || (grows && scan_usable_and_address(&line, &neighbour) && scan_end(&line));
  return is_whole ? LINE_CALL : LINE_FOREIGN;
}

static Meaning parse(Line line, Memo *memo, Call *call) {
  skip_place(&line);
  uint64_t number;
  Meaning meaning = LINE_FOREIGN;
  bool is_sbrk = scan_word(&line, "sbrk");
  if (is_sbrk) {
    meaning = scan_decimal(&line, &number) ? LINE_OTHER : LINE_FOREIGN;
  } else if (scan_word(&line, "heapstart") || scan_word(&line, "heapend")) {
    return scan_pointer(&line, &number) ? LINE_SIGNATURE : LINE_FOREIGN;
  } else if (scan_word(&line, "no-op")) {
    meaning = LINE_OTHER;
  } else {
    meaning = parse_call(line, call);
  }
  if (meaning == LINE_FOREIGN) {
    return meaning;
  }
  /* The allocator adds new space to its heap by freeing it. */
  bool is_new_space = memo->follows_sbrk && meaning == LINE_CALL && call->kind == CALL_FREE;
  memo->follows_sbrk = is_sbrk;
  return is_new_space ? LINE_OTHER : meaning;
}

const Dialect csri_dialect = {.name = "csri", .parse = parse};
