/* After Doug Lea's malloc 2.5.3b: boundary tags, fine bins, and merging put off until a request
 * cannot be met without it.
 *
 * A freed chunk waits on the `returns` stack, then in its bin's dirty queue, and after merging in a
 * clean queue. Chunks on `returns`, and the remainder of the last split, count as in use. */
#include "classic/design.h"

enum {
  OVERHEAD = 2 * WORD,
  GRAIN = 8,
  SMALLEST = 16,
  FIRST_BIN = SMALLEST / GRAIN,
  LAST_BIN = 126,
  ONE_SIZE_BELOW = 512, /* smaller chunks have a bin for each size */
  MOST_PRECUT = 64,
  GROWTH_UNIT = 8192,
};

/* In the tag at each end of a chunk, beside its size. */
typedef enum State { IN_USE, DIRTY, CLEAN } State;

typedef struct Queue {
  Address oldest, newest;
} Queue;

typedef struct LeaBin {
  Queue dirty, clean;
  uint32_t use; /* rises with each split for this size, and decays */
} LeaBin;

typedef struct Lea {
  ClassicHeap heap;
  bool started;
  Address returns;
  Address missed; /* the top of `returns` when it last failed to fit */
  Address remainder;
  uint32_t hint;      /* a bin that had clean chunks to spare */
  uint32_t rover;     /* where the last sweep stopped */
  uint32_t low, high; /* every clean chunk is in these bins or between */
  LeaBin bins[LAST_BIN + 2];
} Lea;

static uint32_t size_at(Lea *lea, Address tag) {
  return *word_at(&lea->heap, tag) / GRAIN * GRAIN;
}

static State state_at(Lea *lea, Address tag) {
  return (State)(*word_at(&lea->heap, tag) % GRAIN);
}

/* The next newer chunk in a queue, or the one below on `returns`. */
static Address *next(Lea *lea, Address chunk) {
  return word_at(&lea->heap, chunk + WORD);
}

static Address *previous(Lea *lea, Address chunk) {
  return word_at(&lea->heap, chunk + 2 * WORD);
}

static void set_tags(Lea *lea, Address chunk, uint32_t size, State state) {
  *word_at(&lea->heap, chunk) = *word_at(&lea->heap, chunk + size - WORD) = size | state;
}

static uint32_t span_for(uint32_t size) {
  return size == 0 ? SMALLEST : round_up(size + OVERHEAD, GRAIN);
}

static uint32_t bin_for(uint32_t size) {
  static const struct {
    uint32_t below, base, step;
  } ranges[] = {{ONE_SIZE_BELOW, 0, GRAIN}, {2560, 56, 64},       {10752, 91, 512},
                {43520, 110, 4096},         {174592, 119, 32768}, {698880, 124, 262144}};
  for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
    if (size < ranges[i].below) {
      return ranges[i].base + size / ranges[i].step;
    }
  }
  return LAST_BIN;
}

static bool is_exact(Lea *lea, Address chunk, uint32_t span) {
  return chunk != 0 && size_at(lea, chunk) - span < SMALLEST;
}

static Queue *queue_of(Lea *lea, Address chunk) {
  LeaBin *bin = &lea->bins[bin_for(size_at(lea, chunk))];
  return state_at(lea, chunk) == DIRTY ? &bin->dirty : &bin->clean;
}

static void file(Lea *lea, Address chunk, State state) {
  set_tags(lea, chunk, size_at(lea, chunk), state);
  Queue *queue = queue_of(lea, chunk);
  *next(lea, chunk) = 0;
  *previous(lea, chunk) = queue->newest;
  *(queue->newest != 0 ? next(lea, queue->newest) : &queue->oldest) = chunk;
  queue->newest = chunk;
  if (state == CLEAN) {
    uint32_t bin = bin_for(size_at(lea, chunk));
    lea->low = bin < lea->low ? bin : lea->low;
    lea->high = bin > lea->high ? bin : lea->high;
  }
}

static Address unfile(Lea *lea, Address chunk) {
  Queue *queue = queue_of(lea, chunk);
  Address older = *previous(lea, chunk);
  Address newer = *next(lea, chunk);
  *(older != 0 ? next(lea, older) : &queue->oldest) = newer;
  *(newer != 0 ? previous(lea, newer) : &queue->newest) = older;
  set_tags(lea, chunk, size_at(lea, chunk), IN_USE);
  return chunk;
}

static void push(Lea *lea, Address chunk) {
  *next(lea, chunk) = lea->returns;
  lea->returns = chunk;
}

static Address pop(Lea *lea, Address *link) {
  Address chunk = *link;
  *link = *next(lea, chunk);
  return chunk;
}

/* Joins an unfiled chunk to the filed one just below. */
static Address absorb_below(Lea *lea, Address chunk) {
  Address below = unfile(lea, chunk - size_at(lea, chunk - WORD));
  set_tags(lea, below, size_at(lea, below) + size_at(lea, chunk), IN_USE);
  return below;
}

static void absorb_all_above(Lea *lea, Address chunk) {
  for (uint32_t size = size_at(lea, chunk); state_at(lea, chunk + size) != IN_USE;) {
    size += size_at(lea, unfile(lea, chunk + size));
    set_tags(lea, chunk, size, IN_USE);
  }
}

/* Merges an unfiled chunk both ways. Returns the result if it is large enough, or files it. */
static Address merge_for(Lea *lea, Address chunk, uint32_t span) {
  while (state_at(lea, chunk - WORD) != IN_USE) {
    chunk = absorb_below(lea, chunk);
  }
  absorb_all_above(lea, chunk);
  if (size_at(lea, chunk) >= span) {
    return chunk;
  }
  file(lea, chunk, CLEAN);
  return 0;
}

static Address peek_at_returns(Lea *lea, uint32_t span) {
  if (lea->returns == 0) {
    return 0;
  }
  if (is_exact(lea, lea->returns, span)) {
    return pop(lea, &lea->returns);
  }
  if (is_exact(lea, *next(lea, lea->returns), span)) {
    return pop(lea, next(lea, lea->returns));
  }
  if (lea->returns == lea->missed) {
    file(lea, pop(lea, &lea->returns), DIRTY);
  }
  lea->missed = lea->returns;
  return 0;
}

static Address search_own_bin(Lea *lea, uint32_t span) {
  LeaBin *bin = &lea->bins[bin_for(span)];
  for (Address chunk = bin->dirty.oldest; chunk != 0; chunk = *next(lea, chunk)) {
    if (is_exact(lea, chunk, span)) {
      return unfile(lea, chunk);
    }
  }
  for (Address chunk = bin->clean.oldest; chunk != 0; chunk = *next(lea, chunk)) {
    if (size_at(lea, chunk) >= span) {
      return unfile(lea, chunk);
    }
  }
  if (span + GRAIN < ONE_SIZE_BELOW && bin[1].dirty.oldest != 0) {
    return unfile(lea, bin[1].dirty.oldest);
  }
  return 0;
}

static Address drain_returns(Lea *lea, uint32_t span) {
  while (lea->returns != 0) {
    file(lea, pop(lea, &lea->returns), DIRTY);
    if (is_exact(lea, lea->returns, span)) {
      Address chunk = pop(lea, &lea->returns);
      lea->missed = lea->returns;
      return chunk;
    }
  }
  return 0;
}

static void tighten_clean_bounds(Lea *lea) {
  while (lea->high >= FIRST_BIN && lea->bins[lea->high].clean.oldest == 0) {
    lea->high--;
  }
  while (lea->low <= LAST_BIN && lea->bins[lea->low].clean.oldest == 0) {
    lea->low++;
  }
}

static Address search_larger_bins(Lea *lea, uint32_t span) {
  uint32_t own = bin_for(span);
  if (own >= lea->high) {
    return 0;
  }
  if (own < lea->hint && lea->bins[lea->hint].clean.oldest != 0) {
    return unfile(lea, lea->bins[lea->hint].clean.oldest);
  }
  lea->hint = FIRST_BIN;
  for (uint32_t index = own < lea->low ? lea->low : own + 1; index <= lea->high; index++) {
    LeaBin *bin = &lea->bins[index];
    if (bin->clean.oldest == 0) {
      continue;
    }
    if (bin->use == 0 && bin->clean.oldest != bin->clean.newest) {
      lea->hint = index;
    }
    bin->use /= 2;
    if (own < lea->low) {
      lea->low = index;
    }
    return unfile(lea, bin->clean.oldest);
  }
  tighten_clean_bounds(lea);
  return 0;
}

static Address take_remainder(Lea *lea, uint32_t span) {
  Address chunk = lea->remainder;
  lea->remainder = 0;
  return chunk == 0 || size_at(lea, chunk) >= span ? chunk : merge_for(lea, chunk, span);
}

static Address sweep(Lea *lea, uint32_t span) {
  for (uint32_t visited = FIRST_BIN; visited <= LAST_BIN; visited++) {
    LeaBin *bin = &lea->bins[lea->rover];
    bin->use /= 2;
    while (bin->dirty.oldest != 0) {
      Address chunk = merge_for(lea, unfile(lea, bin->dirty.oldest), span);
      if (chunk != 0) {
        return chunk;
      }
    }
    lea->rover = lea->rover == FIRST_BIN ? LAST_BIN : lea->rover - 1;
  }
  return 0;
}

/* A zero word at each end of the heap stops merging. New space starts on the old upper one. */
static Address grow(Lea *lea, uint32_t span) {
  uint32_t bytes = round_up(span + OVERHEAD, GROWTH_UNIT);
  Address old_break = break_raise(&lea->heap, bytes);
  if (old_break == 0) {
    return 0;
  }
  Address chunk = old_break == lea->heap.first_break ? old_break + WORD : old_break - WORD;
  set_tags(lea, chunk, old_break + bytes - WORD - chunk, IN_USE);
  return state_at(lea, chunk - WORD) == IN_USE ? chunk : absorb_below(lea, chunk);
}

/* Cuts a chunk down to `span`. For a small size in demand, it cuts further ones ahead of need. */
static void split(Lea *lea, Address chunk, uint32_t span) {
  uint32_t left = size_at(lea, chunk) - span;
  if (left < SMALLEST) {
    return;
  }
  uint32_t *use = &lea->bins[bin_for(span)].use;
  uint32_t precut = span < ONE_SIZE_BELOW ? (left - SMALLEST) / span : 0;
  precut = precut < *use ? precut : *use;
  precut = precut < MOST_PRECUT ? precut : MOST_PRECUT;
  *use += 1 + precut;
  set_tags(lea, chunk, span, IN_USE);
  for (uint32_t i = precut; i > 0; i--) {
    set_tags(lea, chunk + i * span, span, IN_USE);
    push(lea, chunk + i * span);
  }
  if (lea->remainder != 0) {
    file(lea, lea->remainder, CLEAN);
  }
  lea->remainder = chunk + (precut + 1) * span;
  set_tags(lea, lea->remainder, left - precut * span, IN_USE);
}

static Address allocate(ClassicHeap *heap, uint32_t size) {
  static Address (*const sources[])(Lea *, uint32_t) = {
      peek_at_returns, search_own_bin, drain_returns, search_larger_bins,
      take_remainder,  sweep,          grow};
  Lea *lea = (Lea *)heap;
  if (!lea->started) {
    lea->started = true;
    lea->hint = FIRST_BIN;
    lea->rover = LAST_BIN;
    lea->low = LAST_BIN + 1;
    lea->high = FIRST_BIN - 1;
  }
  uint32_t span = span_for(size);
  for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
    Address chunk = sources[i](lea, span);
    if (chunk != 0) {
      split(lea, chunk, span);
      return chunk + WORD;
    }
  }
  return 0;
}

static void release(ClassicHeap *heap, Address block) {
  push((Lea *)heap, block - WORD);
}

static uint32_t capacity(ClassicHeap *heap, Address block) {
  return size_at((Lea *)heap, block - WORD) - OVERHEAD;
}

/* The chunk takes whatever is filed above it, and gives back what it does not need. */
static bool resize_in_place(ClassicHeap *heap, Address block, uint32_t size) {
  Lea *lea = (Lea *)heap;
  Address chunk = block - WORD;
  uint32_t span = span_for(size);
  if (size_at(lea, chunk) < span) {
    if (lea->remainder == chunk + size_at(lea, chunk)) {
      file(lea, lea->remainder, CLEAN);
      lea->remainder = 0;
    }
    absorb_all_above(lea, chunk);
  }
  uint32_t held = size_at(lea, chunk);
  if (held >= span + SMALLEST) {
    set_tags(lea, chunk, span, IN_USE);
    set_tags(lea, chunk + span, held - span, IN_USE);
    file(lea, chunk + span, DIRTY);
  }
  return held >= span;
}

const Design lea_design = {"lea", sizeof(Lea), allocate, release, capacity, resize_in_place};
