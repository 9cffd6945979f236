/* glibc's mtrace. */

#include "trace/text/dialect.h"

#include <string.h>

/* `line` starts at the sign that says which call it is. */
static LineKind parse_call(Line line, ParseState *state, TraceCall *call) {
  char sign = *line.next++;
  uint64_t address;
  bool has_size = sign == '+' || sign == '>' || sign == '!';
  if (!scan_pointer(&line, &address) || (has_size && !scan_pointer(&line, &call->size)) ||
      !scan_end(&line)) {
    return LINE_FOREIGN;
  }
  switch (sign) {
  case '+':
    call->kind = address != 0 ? CALL_MALLOC : CALL_FAILED;
    call->block = address;
    return LINE_CALL;
  case '-':
    call->kind = CALL_FREE;
    call->old_block = address;
    return address != 0 ? LINE_CALL : LINE_OTHER;
  case '<':
    state->is_resizing = true;
    state->resized = address;
    return LINE_OTHER;
  case '>':
    call->kind = CALL_REALLOC;
    call->old_block = state->is_resizing ? state->resized : 0;
    call->block = address;
    state->is_resizing = false;
    return LINE_CALL;
  case '!':
    call->kind = CALL_FAILED;
    return LINE_CALL;
  default:
    return LINE_FOREIGN;
  }
}

static bool is_sign(char byte) {
  return byte == '+' || byte == '-' || byte == '<' || byte == '>' || byte == '!';
}

static LineKind parse(Line line, ParseState *state, TraceCall *call) {
  Line rest = line;
  if (scan_word(&rest, "=")) {
    bool is_mark = (scan_word(&rest, "start") || scan_word(&rest, "end")) && scan_end(&rest);
    return is_mark ? LINE_SIGNATURE : LINE_FOREIGN;
  }
  /* A caller's path may hold anything, so the call is found from the end. Output that the program
   * left unfinished may stand before the caller. */
  const char *caller = memchr(line.next, '@', (size_t)(line.end - line.next));
  if (caller != NULL) {
    line.next = line.end - 1;
    while (line.next > caller && !is_sign(*line.next)) {
      line.next--;
    }
  }
  return parse_call(line, state, call);
}

const Dialect mtrace_dialect = {.name = "mtrace", .parse = parse};
