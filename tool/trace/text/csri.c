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

static void forget(Memo *memo, uint64_t start) {
  map_take(&memo->starts, map_take(&memo->ends, start));
}

static void remember(Memo *memo, Usable block) {
  forget(memo, block.start);
  map_put(&memo->ends, block.start, block.end);
  map_put(&memo->starts, block.end, block.start);
  memo->newest = block.start;
  memo->bits_seen |= block.start | block.end;
}

static Call trim(Memo *memo, uint64_t old_start, Usable rest) {
  forget(memo, old_start);
  remember(memo, rest);
  return (Call){.kind = CALL_REALLOC,
                .old_block = old_start,
                .block = rest.start,
                .size = rest.end - rest.start};
}

static Call interpret_free(Memo *memo, Usable freed) {
  uint64_t word = memo->bits_seen % 8 == 0 ? 8 : 4, tags = TAG_WORDS * word;
  uint64_t end = map_get(&memo->ends, freed.start);
  if (freed.start == memo->newest && end > freed.end && end - freed.end > tags) {
    return trim(memo, freed.start, (Usable){freed.end + tags, end});
  }
  uint64_t start = end == 0 ? map_get(&memo->starts, freed.end) : 0;
  start = start != 0 && start < freed.start ? start : freed.start;
  /* memalign drops a smaller head in silence, and the program then frees what follows it. */
  if (freed.start - start >= MIN_FREE_WORDS * word) {
    return trim(memo, start, (Usable){start, freed.start - tags});
  }
  forget(memo, start);
  memo->newest = 0;
  return (Call){.kind = CALL_FREE, .old_block = start};
}

static Meaning parse_call(Line line, Memo *memo, Call *call) {
  Usable usable, neighbour;
  if (scan_word(&line, "-")) {
    if (!scan_usable(&line, &usable) || !scan_end(&line)) {
      return LINE_FOREIGN;
    }
    if (memo->follows_sbrk) {
      return LINE_OTHER; /* the allocator adds new space to its heap by freeing it */
    }
    *call = interpret_free(memo, usable);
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
  call->old_block = call->block = usable.start;
  remember(memo, usable);
  return LINE_CALL;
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
  } else if (scan_text(&line, "malloc tracing st")) { /* "starting" or "stopped" */
    return LINE_OTHER;
  } else if (scan_word(&line, "no-op")) {
    meaning = LINE_OTHER;
  } else {
    meaning = parse_call(line, memo, call);
  }
  memo->follows_sbrk = meaning == LINE_FOREIGN ? memo->follows_sbrk : is_sbrk;
  return meaning;
}

const Dialect csri_dialect = {
    .name = "csri",
    .caveat = "CSRI malloc does not log the size that a block shrinks to, so that is rounded up to "
              "words; and the trimming of an aligned block counts as a realloc",
    .parse = parse};
