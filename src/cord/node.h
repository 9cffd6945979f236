/* What a cord is when it is no C string: a node in the collected heap, whose first byte is NUL.
   Nodes never change. The library uses the collector through libgc's public calls alone. */
#pragma once

#include "os/base.h"

#include <gc/cord.h>

typedef struct Node {
  char nul;
  uint8_t height; /* zero for a leaf */
  uint8_t debt;   /* how many nodes of this tree are not AVL trees */
  size_t length;
  union {
    struct {
      CORD left, right;
      size_t left_length;
    };
    struct {
      CORD_fn compute; /* or NULL, if `data` holds the characters */
      void *data;
      size_t offset; /* of the leaf's first character, in either */
    };
  };
} Node;

/* A cord with its length, which a C string would have to count again. */
typedef struct Piece {
  CORD cord;
  size_t length;
} Piece;

/* NULL for a C string. The cord is not empty. */
static inline const Node *node_of(CORD cord) {
  return CORD_IS_STRING(cord) ? NULL : (const Node *)cord;
}

static inline bool is_branch(CORD cord) {
  return node_of(cord) != NULL && node_of(cord)->height != 0;
}

static inline Piece piece_of(CORD cord) {
  return (Piece){cord, CORD_len(cord)};
}

static inline Piece left_of(Piece branch) {
  const Node *node = (const Node *)branch.cord;
  return (Piece){node->left, node->left_length};
}

static inline Piece right_of(Piece branch) {
  const Node *node = (const Node *)branch.cord;
  return (Piece){node->right, node->length - node->left_length};
}

__attribute__((cold, noreturn)) void cord_out_of_memory(void);

/* Room for `length` characters, with a NUL after them. */
char *cord_new_text(size_t length);

/* A copy in the heap. */
Piece cord_new_node(Node node);

/* A copy of the characters, which may include NULs. */
Piece cord_from_bytes(const char *bytes, size_t length);

/* Either may be empty. */
Piece cord_concatenate(Piece first, Piece second);

/* Characters that lie in a row, and the index in the cord of the first. */
typedef struct Chunk {
  const char *text;
  size_t start, length;
  bool terminated; /* they end a C string */
} Chunk;

/* The chunk that holds `index`, which is in the cord. If its characters must be computed, some of
   them are, into `buffer`: the one at `index` and those after it, or else those before it. */
Chunk cord_chunk(Piece piece, size_t index, bool backwards, char *buffer, size_t capacity);

/* A size for that buffer which makes the descent cheap beside the computing. */
enum { CHUNK_BUFFER = 128 };

/* The range is in the cord. */
void cord_copy(Piece piece, size_t start, size_t length, char *destination);
