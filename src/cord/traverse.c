/* Going through a cord's characters: visitors, positions, comparisons and searches. */
#include "cord/node.h"

#include <string.h>

/* The characters from `index` on, as far as they lie in a row. */
static Chunk chunk_from(Piece piece, size_t index, char buffer[CHUNK_BUFFER]) {
  Chunk chunk = cord_chunk(piece, index, false, buffer, CHUNK_BUFFER);
  size_t skipped = index - chunk.start;
  return (Chunk){chunk.text + skipped, index, chunk.length - skipped, chunk.terminated};
}

int CORD_iter5(CORD cord, size_t start, CORD_iter_fn visit, CORD_batched_iter_fn visit_string,
               void *data) {
  Piece piece = piece_of(cord);
  char buffer[CHUNK_BUFFER];
  for (Chunk chunk; start < piece.length; start += chunk.length) {
    chunk = chunk_from(piece, start, buffer);
    bool batched = chunk.terminated && visit_string != CORD_NO_FN;
    if (batched && visit_string(chunk.text, data) != 0) {
      return true;
    }
    for (size_t i = 0; !batched && i < chunk.length; i++) {
      if (visit(chunk.text[i], data) != 0) {
        return true;
      }
    }
  }
  return false;
}

int CORD_iter(CORD cord, CORD_iter_fn visit, void *data) {
  return CORD_iter5(cord, 0, visit, CORD_NO_FN, data);
}

/* The index of the character at which `visit` stops. */
static size_t visit_backwards(CORD cord, size_t start, CORD_iter_fn visit, void *data) {
  Piece piece = piece_of(cord);
  char buffer[CHUNK_BUFFER];
  for (size_t end = start < piece.length ? start + 1 : piece.length; end > 0;) {
    Chunk chunk = cord_chunk(piece, end - 1, true, buffer, sizeof buffer);
    for (; end > chunk.start; end--) {
      if (visit(chunk.text[end - 1 - chunk.start], data) != 0) {
        return end - 1;
      }
    }
  }
  return CORD_NOT_FOUND;
}

int CORD_riter4(CORD cord, size_t start, CORD_iter_fn visit, void *data) {
  return visit_backwards(cord, start, visit, data) != CORD_NOT_FOUND;
}

int CORD_riter(CORD cord, CORD_iter_fn visit, void *data) {
  return CORD_riter4(cord, SIZE_MAX, visit, data);
}

static int is_wanted(char character, void *wanted) {
  return character == *(char *)wanted;
}

size_t CORD_rchr(CORD cord, size_t start, int wanted) {
  return visit_backwards(cord, start, is_wanted, &(char){(char)wanted});
}

size_t CORD_chr(CORD cord, size_t start, int wanted) {
  Piece piece = piece_of(cord);
  char buffer[CHUNK_BUFFER];
  for (Chunk chunk; start < piece.length; start += chunk.length) {
    chunk = chunk_from(piece, start, buffer);
    const char *found = memchr(chunk.text, wanted, chunk.length);
    if (found != NULL) {
      return start + (size_t)(found - chunk.text);
    }
  }
  return CORD_NOT_FOUND;
}

/* Searches copies of overlapping windows, each at least twice as long as what is wanted. */
size_t CORD_str(CORD cord, size_t start, CORD wanted) {
  Piece piece = piece_of(cord);
  size_t length = CORD_len(wanted);
  if (start > piece.length || length > piece.length - start) {
    return CORD_NOT_FOUND;
  }
  const char *text = CORD_to_const_char_star(wanted);
  char small[2 * CHUNK_BUFFER];
  size_t capacity = max_size(sizeof small, 2 * length);
  char *window = capacity > sizeof small ? cord_new_text(capacity) : small;
  for (size_t size; piece.length - start >= length; start += size - length + 1) {
    size = min_size(capacity, piece.length - start);
    cord_copy(piece, start, size, window);
    const char *found = memmem(window, size, text, length);
    if (found != NULL) {
      return start + (size_t)(found - window);
    }
  }
  return CORD_NOT_FOUND;
}

static size_t available(Piece piece, size_t start, size_t most) {
  return min_size(piece.length - min_size(start, piece.length), most);
}

int CORD_ncmp(CORD left, size_t left_start, CORD right, size_t right_start, size_t length) {
  Piece lefts = piece_of(left), rights = piece_of(right);
  size_t left_length = available(lefts, left_start, length);
  size_t right_length = available(rights, right_start, length);
  size_t common = min_size(left_length, right_length);
  char left_buffer[CHUNK_BUFFER], right_buffer[CHUNK_BUFFER];
  for (size_t done = 0, count; done < common; done += count) {
    Chunk a = chunk_from(lefts, left_start + done, left_buffer);
    Chunk b = chunk_from(rights, right_start + done, right_buffer);
    count = min_size(min_size(a.length, b.length), common - done);
    int order = memcmp(a.text, b.text, count);
    if (order != 0) {
      return order;
    }
  }
  return (left_length > right_length) - (left_length < right_length);
}

int CORD_cmp(CORD left, CORD right) {
  return CORD_ncmp(left, 0, right, 0, SIZE_MAX);
}

static void move_to(CORD_pos at, size_t index, bool backwards) {
  Piece piece = {at->path->pe_cord, at->path->pe_start_pos};
  Chunk chunk = {0};
  if (index < piece.length) {
    chunk = cord_chunk(piece, index, backwards, at->function_buf, sizeof at->function_buf);
  }
  at->cur_pos = index;
  at->path_len = chunk.text != NULL ? 0 : CORD_POS_INVALID;
  at->cur_leaf = chunk.text;
  at->cur_start = chunk.start;
  at->cur_end = chunk.start + chunk.length;
}

void CORD_set_pos(CORD_pos position, CORD cord, size_t index) {
  position->path[0] = (struct CORD_pe){cord, CORD_len(cord)};
  move_to(position, index, false);
}

void CORD__next(CORD_pos position) {
  move_to(position, position->cur_pos + 1, false);
}

void CORD__prev(CORD_pos position) {
  move_to(position, position->cur_pos - 1, true);
}

char CORD__pos_fetch(CORD_pos position) {
  return CORD_fetch(CORD_pos_to_cord(position), CORD_pos_to_index(position));
}

/* The macros as functions. */

char(CORD_pos_fetch)(CORD_pos position) {
  return CORD_pos_fetch(position);
}

void(CORD_next)(CORD_pos position) {
  CORD_next(position);
}

void(CORD_prev)(CORD_pos position) {
  CORD_prev(position);
}

int(CORD_pos_valid)(CORD_pos position) {
  return CORD_pos_valid(position);
}

CORD(CORD_pos_to_cord)(CORD_pos position) {
  return CORD_pos_to_cord(position);
}

size_t(CORD_pos_to_index)(CORD_pos position) {
  return CORD_pos_to_index(position);
}
