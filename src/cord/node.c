/* Making leaves, and finding characters in a tree. */
#include "cord/node.h"

#include <gc/gc.h>
#include <stdlib.h>
#include <string.h>

CORD_oom_fn_t CORD_oom_fn;

void CORD_set_oom_fn(CORD_oom_fn_t function) {
  CORD_oom_fn = function;
}

CORD_oom_fn_t CORD_get_oom_fn(void) {
  return CORD_oom_fn;
}

void cord_out_of_memory(void) {
  if (CORD_oom_fn != NULL) {
    CORD_oom_fn();
  }
  fputs("croft: there is not enough memory for a cord\n", stderr);
  abort();
}

char *cord_new_text(size_t length) {
  char *text = length < PTRDIFF_MAX ? GC_malloc_atomic(length + 1) : NULL;
  if (text == NULL) {
    cord_out_of_memory();
  }
  text[length] = '\0';
  return text;
}

Piece cord_new_node(Node node) {
  Node *copy = GC_malloc(sizeof *copy);
  if (copy == NULL) {
    cord_out_of_memory();
  }
  *copy = node;
  GC_end_stubborn_change(copy);
  GC_reachable_here(node.left);
  GC_reachable_here(node.right);
  return (Piece){(CORD)copy, node.length};
}

Piece cord_from_bytes(const char *bytes, size_t length) {
  if (length == 0) {
    return (Piece){0};
  }
  char *text = memcpy(cord_new_text(length), bytes, length);
  return strlen(text) == length ? (Piece){text, length}
                                : cord_new_node((Node){.length = length, .data = text});
}

CORD CORD_from_char_star(const char *text) {
  return cord_from_bytes(text, strlen(text)).cord;
}

CORD CORD_from_fn(CORD_fn compute, void *data, size_t length) {
  if (length == 0) {
    return CORD_EMPTY;
  }
  Piece leaf = cord_new_node((Node){.length = length, .compute = compute, .data = data});
  if (length >= CHUNK_BUFFER / 4) {
    return leaf.cord;
  }
  /* So short a text takes less room than its node. */
  char text[CHUNK_BUFFER / 4];
  cord_copy(leaf, 0, length, text);
  return cord_from_bytes(text, length).cord;
}

static char repeat(size_t index, void *character) {
  (void)index;
  return (char)(uintptr_t)character;
}

CORD CORD_chars(char repeated, size_t count) {
  return CORD_from_fn(repeat, (void *)(uintptr_t)(unsigned char)repeated, count);
}

size_t CORD_len(CORD cord) {
  if (cord == CORD_EMPTY) {
    return 0;
  }
  return node_of(cord) != NULL ? node_of(cord)->length : strlen(cord);
}

Chunk cord_chunk(Piece piece, size_t index, bool backwards, char *buffer, size_t capacity) {
  size_t start = 0;
  while (is_branch(piece.cord)) {
    Piece left = left_of(piece);
    bool in_left = index - start < left.length;
    start += in_left ? 0 : left.length;
    piece = in_left ? left : right_of(piece);
  }
  const Node *leaf = node_of(piece.cord);
  if (leaf == NULL) {
    return (Chunk){piece.cord, start, piece.length, true};
  }
  if (leaf->compute == NULL) {
    return (Chunk){(const char *)leaf->data + leaf->offset, start, piece.length, false};
  }
  size_t at = index - start;
  size_t length = min_size(capacity, backwards ? at + 1 : piece.length - at);
  size_t first = backwards ? at + 1 - length : at;
  for (size_t i = 0; i < length; i++) {
    buffer[i] = leaf->compute(leaf->offset + first + i, leaf->data);
  }
  return (Chunk){buffer, start + first, length, false};
}

void cord_copy(Piece piece, size_t start, size_t length, char *destination) {
  for (size_t at = start, end = start + length; at < end;) {
    char *next = destination + (at - start);
    Chunk chunk = cord_chunk(piece, at, false, next, end - at);
    size_t count = min_size(chunk.start + chunk.length, end) - at;
    memmove(next, chunk.text + (at - chunk.start), count);
    at += count;
  }
}

char CORD_fetch(CORD cord, size_t index) {
  if (cord != CORD_EMPTY && CORD_IS_STRING(cord)) {
    return cord[index];
  }
  if (index >= CORD_len(cord)) {
    fprintf(stderr, "croft: CORD_fetch: a cord of length %zu has no index %zu\n", CORD_len(cord),
            index);
    abort();
  }
  char character;
  cord_copy(piece_of(cord), index, 1, &character);
  return character;
}

char *CORD_to_char_star(CORD cord) {
  Piece piece = piece_of(cord);
  char *text = cord_new_text(piece.length);
  cord_copy(piece, 0, piece.length, text);
  return text;
}

const char *CORD_to_const_char_star(CORD cord) {
  if (cord == CORD_EMPTY) {
    return "";
  }
  return CORD_IS_STRING(cord) ? cord : CORD_to_char_star(cord);
}
