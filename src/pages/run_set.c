#include "pages/run_set.h"

#include "os/memory.h"

#include <string.h>

static RunSummary summarise(uint64_t word) {
  if (word == UINT64_MAX) {
    return (RunSummary){64, 64, 64};
  }
  RunSummary summary = {lowest_bit(~word), 63 - highest_bit(~word), 0};
  while (word != 0) {
    word >>= lowest_bit(word);
    unsigned length = lowest_bit(~word);
    summary.longest = length > summary.longest ? length : summary.longest;
    word >>= length;
  }
  return summary;
}

/* Joins two neighbouring stretches of `half` pages each. */
static RunSummary join(RunSummary low, RunSummary high, size_t half) {
  return (RunSummary){
      low.head == half ? low.head + high.head : low.head,
      high.tail == half ? high.tail + low.tail : high.tail,
      (uint32_t)max_size(max_size(low.longest, high.longest), low.tail + high.head),
  };
}

/* Brings the tree up to date with the words from `first` to `last`. */
static void refresh(RunSet *set, size_t first, size_t last) {
  RunSummary *tree = set->tree;
  for (size_t word = first; word <= last; word++) {
    tree[set->words + word] = summarise(set->bits[word]);
  }
  first += set->words;
  last += set->words;
  for (size_t half = 64; first > 1; half *= 2) {
    first /= 2;
    last /= 2;
    for (size_t node = first; node <= last; node++) {
      tree[node] = join(tree[2 * node], tree[2 * node + 1], half);
    }
  }
}

static size_t mapping_size(size_t words) {
  return words * (sizeof(uint64_t) + 2 * sizeof(RunSummary));
}

bool run_set_reserve_under(RunSet *set, size_t end, Lock *lock) {
  if (set->words == 0) {
    lock_acquire(lock);
    set->words = RUN_SET_INLINE_WORDS;
    set->bits = set->inline_bits;
    set->tree = set->inline_tree;
    lock_release(lock);
  }
  size_t old_words = set->words;
  uint64_t *old_bits = set->bits;
  if (end <= old_words * 64) {
    return true;
  }
  size_t words = (size_t)2 << highest_bit((end - 1) / 64);
  uint64_t *bits = os_map(mapping_size(words));
  if (bits == NULL) {
    return false;
  }
  lock_acquire(lock);
  set->words = words;
  set->bits = memcpy(bits, old_bits, old_words * sizeof *bits);
  set->tree = (RunSummary *)(bits + words);
  refresh(set, 0, old_words - 1);
  lock_release(lock);
  if (old_bits != set->inline_bits) {
    os_unmap(old_bits, mapping_size(old_words));
  }
  return true;
}

bool run_set_reserve(RunSet *set, size_t end) {
  return run_set_reserve_under(set, end, &(Lock){0});
}

void run_set_close(RunSet *set) {
  if (set->words > RUN_SET_INLINE_WORDS) {
    os_unmap(set->bits, mapping_size(set->words));
  }
}

/* The bits of one word that lie inside `run`. */
static uint64_t mask_in(Run run, size_t word) {
  uint64_t from_first = word == run.first / 64 ? UINT64_MAX << run.first % 64 : UINT64_MAX;
  return word == run.end / 64 ? from_first & ~(UINT64_MAX << run.end % 64) : from_first;
}

static uint64_t matches(const RunSet *set, Run run, size_t word, bool member) {
  return mask_in(run, word) & (member ? set->bits[word] : ~set->bits[word]);
}

static size_t assign(RunSet *set, Run run, bool member) {
  if (run.first >= run.end) {
    return 0;
  }
  size_t changed = 0;
  size_t last = (run.end - 1) / 64;
  for (size_t word = run.first / 64; word <= last; word++) {
    uint64_t flipped = matches(set, run, word, !member);
    set->bits[word] ^= flipped;
    changed += (size_t)__builtin_popcountll(flipped);
  }
  if (changed != 0) {
    refresh(set, run.first / 64, last);
    set->count = member ? set->count + changed : set->count - changed;
  }
  return changed;
}

size_t run_set_add(RunSet *set, Run run) {
  return assign(set, run, true);
}

size_t run_set_remove(RunSet *set, Run run) {
  return assign(set, run, false);
}

/* The lowest place in `word` where `length` bits in a row are set. There is one. */
static unsigned find_in_word(uint64_t word, size_t length) {
  for (size_t known = 1; known < length;) {
    size_t step = min_size(known, length - known);
    word &= word >> step;
    known += step;
  }
  return lowest_bit(word);
}

size_t run_set_find(const RunSet *set, size_t length) {
  const RunSummary *tree = set->tree;
  if (run_set_longest(set) < length) {
    return NO_PAGE;
  }
  size_t node = 1;
  size_t first = 0;
  for (size_t half = set->words * 32; node < set->words; half /= 2) {
    node *= 2;
    if (tree[node].longest >= length) {
      continue;
    }
    if (tree[node].tail + tree[node + 1].head >= length) {
      return first + half - tree[node].tail;
    }
    node++;
    first += half;
  }
  return first + find_in_word(set->bits[node - set->words], length);
}

/* It walks the tree in order, and enters only the nodes that have so long a run. */
size_t run_set_find_aligned(const RunSet *set, size_t length) {
  ASSERT(is_power_of_two(length) && length >= 64);
  size_t level = set->words * 64 / length; /* the first node that covers `length` pages */
  for (size_t node = level != 0; node != 0;) {
    if (set->tree[node].longest < length) {
      node >>= lowest_bit(~node); /* up past the nodes that are done with */
      node += node != 0;
    } else if (node < level) {
      node *= 2;
    } else {
      return (node - level) * length;
    }
  }
  return NO_PAGE;
}

size_t run_set_count(const RunSet *set, Run run) {
  size_t count = 0;
  for (size_t word = run.first / 64; word * 64 < run.end; word++) {
    count += (size_t)__builtin_popcountll(matches(set, run, word, true));
  }
  return count;
}

size_t run_set_next(const RunSet *set, Run run, bool member) {
  for (size_t word = run.first / 64; word * 64 < run.end; word++) {
    uint64_t found = matches(set, run, word, member);
    if (found != 0) {
      return word * 64 + lowest_bit(found);
    }
  }
  return run.end;
}

size_t run_set_previous(const RunSet *set, Run run, bool member) {
  for (size_t word = (run.end + 63) / 64; word-- > run.first / 64;) {
    uint64_t found = matches(set, run, word, member);
    if (found != 0) {
      return word * 64 + highest_bit(found) + 1;
    }
  }
  return run.first;
}
