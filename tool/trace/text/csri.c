/* The trace of CSRI malloc's debugging build.
 *
 * The allocator logs its own calls of free too. It trims a block by freeing the tail, in realloc
 * and memalign, or the head, in memalign; so the extent of each live block has to be followed. */

#include "trace/text/dialect.h"

#include <string.h>

/* Passes over any "FILE:LINE:". */
static void skip_place(Line *line) {
  const char *colon = memrchr(line->next, ':', (size_t)(line->end - line->next));
  if (colon != NULL && colon > line->next && colon[-1] >= '0' && colon[-1] <= '9') {
    line->next = colon + 1;
  }
}

/* In words: the two boundary tags of a block, and the least that can be freed, tags included. */
enum { TAG_WORDS = 2, MIN_FREE_WORDS = 4 };

typedef struct Usable {
  uint64_t start, end;
} Usable;

static bool scan_usable(Line *line, Usable *usable) {
  uint64_t size;
  return scan_decimal(line, &size) && scan_pointer(line, &usable->start) && usable->start != 0 &&
         !__builtin_add_overflow(usable->start, size, &usable->end);
}

static void forget(ParseState *state, uint64_t start) {
  map_take(state->starts, map_take(state->ends, start));
}

static void remember(ParseState *state, Usable block) {
  forget(state, block.start);
  map_put(state->ends, block.start, block.end);
  map_put(state->starts, block.end, block.start);
  state->newest = block.start;
  state->bits_seen |= block.start | block.end;
}

static uint64_t word_size(const ParseState *state) {
  return state->bits_seen % 8 == 0 ? 8 : 4;
}

/* The live block that the program knows by `address`, or zero. memalign drops a head in silence if
 * it is too small to be freed, so the block may be on record a few words earlier. */
static uint64_t find_block(const ParseState *state, uint64_t address) {
  for (uint64_t words = 0; words < MIN_FREE_WORDS; words++) {
    if (map_get(state->ends, address - words * word_size(state)) != 0) {
      return address - words * word_size(state);
    }
  }
  return 0;
}

/* The live block that ends there, or zero. A debugging build has a third tag, so a block that has
 * been trimmed may be on record as a word longer than it is. */
static uint64_t find_block_by_end(const ParseState *state, uint64_t end) {
  uint64_t start = map_get(state->starts, end);
  return start != 0 ? start : map_get(state->starts, end + word_size(state));
}

static TraceCall trim(ParseState *state, uint64_t old_start, Usable rest) {
  forget(state, old_start);
  remember(state, rest);
  return (TraceCall){.kind = CALL_REALLOC,
                     .old_block = old_start,
                     .block = rest.start,
                     .size = rest.end - rest.start};
}

static TraceCall interpret_free(ParseState *state, Usable freed) {
  uint64_t tags = TAG_WORDS * word_size(state), start = find_block(state, freed.start);
  uint64_t end = map_get(state->ends, start);
  if (freed.start == state->newest && end > freed.end && end - freed.end > tags) {
    return trim(state, start, (Usable){freed.end + tags, end});
  }
  uint64_t holder = start == 0 ? find_block_by_end(state, freed.end) : 0;
  if (holder != 0 && holder < freed.start && freed.start - holder > tags) {
    return trim(state, holder, (Usable){holder, freed.start - tags});
  }
  forget(state, start);
  state->newest = 0;
  return (TraceCall){.kind = CALL_FREE, .old_block = start};
}

static LineKind parse_call(Line line, ParseState *state, TraceCall *call) {
  Usable usable, neighbour;
  if (scan_word(&line, "-")) {
    if (!scan_usable(&line, &usable) || !scan_end(&line)) {
      return LINE_FOREIGN;
    }
    if (state->follows_sbrk) {
      return LINE_OTHER; /* the allocator adds new space to its heap by freeing it */
    }
    *call = interpret_free(state, usable);
    return LINE_CALL;
  }
  bool grows = scan_word(&line, "++");
  if ((!grows && !scan_word(&line, "+")) || !scan_decimal(&line, &call->size) ||
      !scan_usable(&line, &usable)) {
    return LINE_FOREIGN;
  }
  /* Some versions go on to describe the free block that the growth came from. */
  if (grows && !scan_end(&line) &&
      !(scan_decimal(&line, &neighbour.end) && scan_pointer(&line, &neighbour.start))) {
    return LINE_FOREIGN;
  }
  if (!scan_end(&line)) {
    return LINE_FOREIGN;
  }
  call->kind = grows ? CALL_REALLOC : CALL_MALLOC;
  call->block = usable.start;
  call->old_block = grows ? find_block(state, usable.start) : 0;
  forget(state, call->old_block);
  remember(state, usable);
  return LINE_CALL;
}

static LineKind parse(Line line, ParseState *state, TraceCall *call) {
  skip_place(&line);
  uint64_t number;
  LineKind meaning = LINE_FOREIGN;
  bool is_sbrk = scan_word(&line, "sbrk");
  if (is_sbrk) {
    meaning = scan_decimal(&line, &number) ? LINE_OTHER : LINE_FOREIGN;
  } else if (scan_word(&line, "heapstart") || scan_word(&line, "heapend")) {
    return scan_pointer(&line, &number) ? LINE_SIGNATURE : LINE_FOREIGN;
  } else if (scan_text(&line, "malloc tracing st")) { /* "starting" or "stopped" */
    return LINE_OTHER;
  } else if (scan_word(&line, "no-op")) {
    meaning = LINE_OTHER;
  } else {
    meaning = parse_call(line, state, call);
  }
  state->follows_sbrk = meaning == LINE_FOREIGN ? state->follows_sbrk : is_sbrk;
  return meaning;
}

const Dialect csri_dialect = {
    .name = "csri",
    .caveat = "CSRI malloc does not log the size that a block shrinks to, so that is rounded up to "
              "words; and the trimming of an aligned block counts as a realloc",
    .parse = parse};
