/* heaptrack, as its library writes it (raw) and as it is usually saved (interpreted). */

#include "trace/text/dialect.h"

#include <string.h>

/* One for each pair of size and stack; their sizes then take 128 MiB. */
enum { MAX_KINDS = 1 << 24 };

/* Whether the line is `letter` and then exactly `count` numbers. */
static bool is_record(Line line, const char *letter, size_t count, uint64_t *numbers) {
  if (!scan_word(&line, letter)) {
    return false;
  }
  for (size_t i = 0; i < count; i++) {
    if (!scan_hex(&line, &numbers[i])) {
      return false;
    }
  }
  return scan_end(&line);
}

/* Stacks, symbols, times and so on: a letter and a number, or a letter and free text. */
static LineKind parse_other(Line line) {
  uint64_t numbers[2];
  if (*line.next == '#') {
    return LINE_OTHER;
  }
  if (is_record(line, "v", 2, numbers)) {
    return numbers[0] >= 0x10000 ? LINE_SIGNATURE : LINE_OTHER; /* heaptrack 1.0.0 or later */
  }
  const char letter[] = {(char)(*line.next | ('a' - 'A')), '\0'};
  bool is_other = letter[0] >= 'a' && letter[0] <= 'z' && scan_word(&line, letter) &&
                  (strchr("xmsa", letter[0]) != NULL || scan_hex(&line, numbers));
  return is_other ? LINE_OTHER : LINE_FOREIGN;
}

static LineKind parse_raw(Line line, ParseState *state, TraceCall *call) {
  (void)state;
  uint64_t numbers[3];
  if (is_record(line, "+", 3, numbers)) {
    *call = (TraceCall){.kind = CALL_MALLOC, .size = numbers[0], .block = numbers[2]};
    return LINE_CALL;
  }
  if (is_record(line, "-", 1, numbers)) {
    *call = (TraceCall){.kind = CALL_FREE, .old_block = numbers[0]};
    return numbers[0] != 0 ? LINE_CALL : LINE_OTHER;
  }
  return parse_other(line);
}

static LineKind parse_interpreted(Line line, ParseState *state, TraceCall *call) {
  uint64_t numbers[2];
  if (is_record(line, "+", 1, numbers)) {
    if (numbers[0] >= state->kind_sizes->len) {
      state->problem = "an allocation of a kind that no 'a' line has defined";
      return LINE_CORRUPT;
    }
    *call = (TraceCall){CALL_MALLOC, .shares_name = true,
                        .size = g_array_index(state->kind_sizes, uint64_t, numbers[0]),
                        .block = numbers[0]};
    return LINE_CALL;
  }
  if (is_record(line, "-", 1, numbers)) {
    *call = (TraceCall){.kind = CALL_FREE, .old_block = numbers[0]};
    return LINE_CALL;
  }
  if (is_record(line, "a", 2, numbers)) {
    if (state->kind_sizes->len == MAX_KINDS) {
      state->problem = "more kinds of allocation than the limit of 16,777,216";
      return LINE_CORRUPT;
    }
    g_array_append_val(state->kind_sizes, numbers[0]);
    return LINE_OTHER;
  }
  return *line.next == 'a' ? LINE_FOREIGN : parse_other(line);
}

const Dialect heaptrack_raw_dialect = {.name = "heaptrack-raw", .parse = parse_raw};

const Dialect heaptrack_dialect = {
    .name = "heaptrack",
    .caveat = "heaptrack's interpreted form does not say which block of a kind was freed, so the "
              "newest is assumed: counts and peaks are exact, lifetimes are not (heaptrack --raw "
              "keeps them)",
    .parse = parse_interpreted,
};
