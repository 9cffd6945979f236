/* Cords, against flat strings. */
#include "gc/harness.h"

#include <gc/ec.h>

typedef struct Pair {
  CORD cord;
  char *flat; /* in the collected heap */
  size_t length;
} Pair;

static Pair flat_copy(CORD cord, const char *first, size_t length, const char *second,
                      size_t more) {
  char *flat = GC_malloc_atomic(length + more + 1);
  memcpy(mempcpy(flat, first, length), second, more);
  flat[length + more] = '\0';
  return (Pair){cord, flat, length + more};
}

static char from_array(size_t index, void *array) {
  return ((char *)array)[index];
}

static Pair new_leaf(uint64_t *seed) {
  size_t length = random_size(seed, 0, 9), way = random_below(seed, 4);
  char text[512] = "";
  for (size_t i = 0; i < length; i++) {
    text[i] = "ab\xe9"[random_below(seed, way == 0 ? 3 : 4)];
  }
  if (way == 1) {
    memset(text, text[0], length);
  }
  Pair pair = flat_copy(CORD_EMPTY, text, length, "", 0);
  CORD_ec builder;
  CORD_ec_init(builder);
  for (size_t i = 0; i < length; i++) {
    CORD_ec_append(builder, text[i]);
  }
  pair.cord = way == 0   ? pair.flat
              : way == 1 ? CORD_chars(text[0], length)
              : way == 2 ? CORD_from_fn(from_array, pair.flat, length)
                         : CORD_ec_to_cord(builder);
  return pair;
}

static int append(char character, void *cursor) {
  *(*(char **)cursor)++ = character;
  return 0;
}

static int append_string(const char *text, void *cursor) {
  *(char **)cursor = stpcpy(*(char **)cursor, text);
  return 0;
}

static size_t index_in(Pair pair, const void *found) {
  return found != NULL ? (size_t)((const char *)found - pair.flat) : CORD_NOT_FOUND;
}

static int sign(int order) {
  return (order > 0) - (order < 0);
}

static void check_traversals(Pair pair, size_t start) {
  char *seen = GC_malloc_atomic(pair.length + 1), *cursor = seen;
  assert_int_equal(CORD_iter5(pair.cord, start, append, append_string, &cursor), 0);
  assert_int_equal(cursor - seen, pair.length - start);
  assert_memory_equal(seen, pair.flat + start, pair.length - start);
  cursor = seen;
  assert_int_equal(CORD_riter4(pair.cord, start, append, &cursor), 0);
  assert_int_equal(cursor - seen, start + 1);

  CORD_pos at;
  size_t steps = 0;
  for (CORD_set_pos(at, pair.cord, start); CORD_pos_valid(at); CORD_prev(at), steps++) {
    assert_true(CORD_pos_fetch(at) == pair.flat[start - steps] &&
                seen[steps] == CORD_pos_fetch(at));
  }
  CORD_FOR(at, pair.cord) {
    assert_true(CORD_pos_fetch(at) == pair.flat[CORD_pos_to_index(at)]);
    steps++;
  }
  assert_int_equal(steps, start + 1 + pair.length);
}

static void check(Pair pair, Pair other, uint64_t *seed) {
  assert_int_equal(CORD_len(pair.cord), pair.length);
  assert_memory_equal(CORD_to_char_star(pair.cord), pair.flat, pair.length + 1);
  int order =
      memcmp(pair.flat, other.flat, pair.length < other.length ? pair.length : other.length);
  assert_int_equal(sign(CORD_cmp(pair.cord, other.cord)),
                   sign(order != 0 ? order : (int)pair.length - (int)other.length));
  if (pair.length == 0) {
    assert_null(pair.cord);
    return;
  }
  size_t start = random_below(seed, pair.length), rest = pair.length - start;
  assert_int_equal(CORD_fetch(pair.cord, start), pair.flat[start]);
  assert_int_equal(CORD_chr(pair.cord, start, 0),
                   index_in(pair, memchr(pair.flat + start, 0, rest)));
  assert_int_equal(CORD_rchr(pair.cord, start, 'b'),
                   index_in(pair, memrchr(pair.flat, 'b', start + 1)));
  size_t from = random_below(seed, pair.length), count = 1 + random_below(seed, pair.length - from);
  CORD part = CORD_substr(pair.cord, from, count);
  assert_int_equal(CORD_ncmp(pair.cord, from, part, 0, count), 0);
  assert_int_equal(CORD_str(pair.cord, start, part),
                   index_in(pair, memmem(pair.flat + start, rest, pair.flat + from, count)));
  check_traversals(pair, start);
}

static Pair combine(Pair a, Pair b, uint64_t *seed) {
  size_t dice = random_below(seed, 20);
  if (dice < 2 || a.length + b.length > 6000) {
    size_t start = random_below(seed, a.length + 1), count = random_below(seed, a.length + 9);
    size_t taken = count < a.length - start ? count : a.length - start;
    return flat_copy(CORD_substr(a.cord, start, count), a.flat + start, taken, "", 0);
  }
  if (dice < 5) {
    return flat_copy(CORD_cat_char(a.cord, (char)(dice - 2)), a.flat, a.length,
                     &(char){(char)(dice - 2)}, 1);
  }
  CORD joined =
      dice == 5 ? CORD_balance(CORD_catn(3, a.cord, NULL, b.cord)) : CORD_cat(a.cord, b.cord);
  return flat_copy(joined, a.flat, a.length, b.flat, b.length);
}

GC_TEST(random_cords_read_as_their_flat_copies_do, FULL | MANUAL) {
  GC_set_all_interior_pointers(mode == MANUAL);
  uint64_t seed = 1;
  Pair pool[8];
  for (size_t i = 0; i < 8; i++) {
    pool[i] = new_leaf(&seed);
  }
  for (int step = 0; step < 5000; step++) {
    Pair *target = &pool[random_below(&seed, 8)];
    Pair other = step % 4 ? new_leaf(&seed) : pool[random_below(&seed, 8)];
    *target = step % 3 ? combine(*target, other, &seed) : combine(other, *target, &seed);
    check(*target, pool[random_below(&seed, 8)], &seed);
  }
}

static const char LONG_TEXT[] = "too long a text to be merged with the one before it";

/* An unbalanced tree would overflow the stack, and one that was always balanced would copy a path
 * for each piece. */
GC_TEST(a_cord_of_many_pieces_costs_little_for_each, FULL) {
  enum { PIECES = 400000, LENGTH = sizeof LONG_TEXT - 1 };
  CORD cord = CORD_EMPTY;
  for (int i = 0; i < PIECES; i++) {
    cord = i < PIECES / 2 ? CORD_cat(cord, LONG_TEXT) : CORD_cat(LONG_TEXT, cord);
  }
  assert_in_range(GC_get_total_bytes() / PIECES, 1, 250);
  assert_string_equal(CORD_to_char_star(CORD_substr(cord, LENGTH, LENGTH)), LONG_TEXT);
  assert_int_equal(CORD_chr(cord, 0, '!'), CORD_NOT_FOUND);
}

GC_TEST(a_cord_that_shares_its_parts_stays_small, FULL) {
  CORD cord = LONG_TEXT;
  for (int i = 0; i < 50; i++) {
    cord = CORD_cat(CORD_cat(cord, LONG_TEXT), cord);
  }
  size_t length = CORD_len(CORD_balance(cord));
  assert_int_equal(length, strlen(LONG_TEXT) * (((size_t)2 << 50) - 1));
  assert_string_equal(CORD_to_char_star(CORD_substr(cord, length - 2, 10)), "it");
  assert_in_range(GC_get_total_bytes(), 1, MIB);
}

static void leave(void) {
  _exit(0);
}

GC_TEST(a_length_that_overflows_is_out_of_memory, FULL) {
  CORD_set_oom_fn(leave);
  CORD_cat(CORD_chars('x', SIZE_MAX - 1), "yz");
  fail();
}

#define assert_prints_as_libc(...)                                                                 \
  do {                                                                                             \
    char expected[200];                                                                            \
    CORD actual;                                                                                   \
    int length = snprintf(expected, sizeof expected, __VA_ARGS__);                                 \
    assert_int_equal(CORD_sprintf(&actual, __VA_ARGS__), length);                                  \
    assert_memory_equal(CORD_to_char_star(actual), expected, (size_t)length + 1);                  \
  } while (0)

GC_TEST(formats_are_the_c_librarys_with_one_for_cords, FULL) {
  assert_prints_as_libc("%d|%-5u|%05ld|%#llx|%zu|%hhd|%hd|%%", -1, 2U, -3L, ~0ULL, SIZE_MAX, 300,
                        70000);
  assert_prints_as_libc("%*.*f|%Lg|%e|%p|%c%c|%lc", -9, 2, 3.14159, 2.5L, 1e300, (void *)8, 0, 'x',
                        'y');
  assert_prints_as_libc("%s|%.2s|%*s|%ls|%.0d|%s", "abc", "abc", 5, "abc", L"wide", 0, "");
  CORD cord, tree = CORD_cat(LONG_TEXT, LONG_TEXT);
  int count = 0;
  assert_int_equal(CORD_sprintf(&cord, "[%.3r|%-4r|%*r%n|%r]", tree, "ab", 3, "c", &count, NULL),
                   15);
  assert_string_equal(CORD_to_char_star(cord), "[too|ab  |  c|]");
  assert_int_equal(count, 13);
  const char *bad[] = {"%", "%5", "%1$d", "%99999999999d", "%y"};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
    assert_int_equal(CORD_sprintf(&cord, bad[i], 1), -1);
  }
}

static FILE *file_of(CORD cord) {
  FILE *file = tmpfile();
  assert_int_equal(CORD_put(cord, file), 1);
  rewind(file);
  return file;
}

GC_TEST(files_come_back_whole_in_each_way, FULL) {
  CORD (*const ways[])(FILE *) = {CORD_from_file, CORD_from_file_eager, CORD_from_file_lazy};
  const CORD texts[] = {CORD_EMPTY, "x", CORD_catn(3, "head", CORD_nul(200000), LONG_TEXT)};
  for (size_t i = 0; i < 9; i++) {
    CORD text = texts[i / 3], read = ways[i % 3](file_of(text));
    assert_int_equal(CORD_cmp(read, text), 0);
    assert_int_equal(CORD_rchr(read, SIZE_MAX, 'd'), CORD_rchr(text, SIZE_MAX, 'd'));
  }
  int ends[2];
  assert_true(pipe(ends) == 0 && write(ends[1], "piped", 5) == 5 && close(ends[1]) == 0);
  assert_string_equal(CORD_to_char_star(CORD_from_file(fdopen(ends[0], "r"))), "piped");
}

GC_TEST(a_lazy_cord_closes_its_file_when_it_dies, FULL) {
  int descriptors[GROUP];
  for (size_t i = 0; i < GROUP; i++) {
    FILE *file = file_of(LONG_TEXT);
    descriptors[i] = fileno(file);
    assert_int_equal(CORD_fetch(CORD_from_file_lazy(file), 4), 'l');
  }
  collect();
  GC_invoke_finalizers();
  size_t still_open = 0;
  for (size_t i = 0; i < GROUP; i++) {
    still_open += lseek(descriptors[i], 0, SEEK_CUR) >= 0;
  }
  assert_in_range(still_open, 0, STRAYS);
}
