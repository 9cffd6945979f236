/* Joining and cutting cords.

   A concatenation makes one node, however lopsided. When a tree has too many that are, they are
   rebuilt together into an AVL tree. So depth is logarithmic, and a join takes constant time in
   the mean, even for a cord that shares parts with itself. */
#include "cord/node.h"

#include <gc/ec.h>
#include <string.h>

enum {
  /* Rebuilding this many nodes at once hides the logarithmic cost of joining them to the rest. */
  MOST_DEBT = 32,
  /* Texts this short take no more room than a node, so they are copied instead of shared. */
  SHORT_TEXT = 46,
};

static int height_of(Piece piece) {
  return node_of(piece.cord) != NULL ? node_of(piece.cord)->height : 0;
}

static unsigned debt_of(Piece piece) {
  return node_of(piece.cord) != NULL ? node_of(piece.cord)->debt : 0;
}

static Piece branch(Piece left, Piece right) {
  int lean = height_of(left) - height_of(right);
  unsigned debt = debt_of(left) + debt_of(right);
  Node node = {.height = (uint8_t)(height_of(lean > 0 ? left : right) + 1),
               .debt = (uint8_t)(debt + (debt != 0 || lean < -1 || lean > 1)),
               .left = left.cord,
               .right = right.cord,
               .left_length = left.length};
  if (__builtin_add_overflow(left.length, right.length, &node.length)) {
    cord_out_of_memory();
  }
  return cord_new_node(node);
}

/* Joins two AVL trees whose heights differ by two at most. */
static Piece rotate(Piece left, Piece right) {
  if (height_of(left) > height_of(right) + 1) {
    Piece outer = left_of(left), inner = right_of(left);
    return height_of(outer) >= height_of(inner)
               ? branch(outer, branch(inner, right))
               : branch(branch(outer, left_of(inner)), branch(right_of(inner), right));
  }
  if (height_of(right) > height_of(left) + 1) {
    Piece inner = left_of(right), outer = right_of(right);
    return height_of(outer) >= height_of(inner)
               ? branch(branch(left, inner), outer)
               : branch(branch(left, left_of(inner)), branch(right_of(inner), outer));
  }
  return branch(left, right);
}

/* Joins any two AVL trees into one. */
static Piece join(Piece left, Piece right) {
  if (height_of(left) > height_of(right) + 1) {
    return rotate(left_of(left), join(right_of(left), right));
  }
  if (height_of(right) > height_of(left) + 1) {
    return rotate(join(left, left_of(right)), right_of(right));
  }
  return branch(left, right);
}

static Piece join_all(const Piece *pieces, size_t count) {
  size_t half = count / 2;
  return count == 1 ? pieces[0]
                    : join(join_all(pieces, half), join_all(pieces + half, count - half));
}

/* Lists the largest AVL trees in `piece`, of which there is one more than its debt. */
static Piece *list_balanced(Piece piece, Piece *next) {
  if (debt_of(piece) == 0) {
    *next = piece;
    return next + 1;
  }
  return list_balanced(right_of(piece), list_balanced(left_of(piece), next));
}

static Piece balance(Piece piece) {
  Piece pieces[2 * MOST_DEBT + 2];
  return join_all(pieces, (size_t)(list_balanced(piece, pieces) - pieces));
}

CORD CORD_balance(CORD cord) {
  return cord != CORD_EMPTY && is_branch(cord) ? balance(piece_of(cord)).cord : cord;
}

static bool make_one_short_text(Piece first, Piece second) {
  return CORD_IS_STRING(first.cord) && CORD_IS_STRING(second.cord) &&
         first.length + second.length <= SHORT_TEXT;
}

static Piece merge(Piece first, Piece second) {
  char *text = cord_new_text(first.length + second.length);
  memcpy(mempcpy(text, first.cord, first.length), second.cord, second.length);
  return (Piece){text, first.length + second.length};
}

Piece cord_concatenate(Piece first, Piece second) {
  if (first.length == 0 || second.length == 0) {
    return second.length == 0 ? first : second;
  }
  if (make_one_short_text(first, second)) {
    return merge(first, second);
  }
  if (is_branch(first.cord) && make_one_short_text(right_of(first), second)) {
    second = merge(right_of(first), second);
    first = left_of(first);
  }
  Piece whole = branch(first, second);
  return debt_of(whole) > MOST_DEBT ? balance(whole) : whole;
}

CORD CORD_cat(CORD first, CORD second) {
  return cord_concatenate(piece_of(first), piece_of(second)).cord;
}

CORD CORD_cat_char_star(CORD first, const char *text, size_t length) {
  return cord_concatenate(piece_of(first), (Piece){text, length}).cord;
}

CORD CORD_cat_char(CORD first, char last) {
  return cord_concatenate(piece_of(first), cord_from_bytes(&last, 1)).cord;
}

CORD CORD_catn(int count, ...) {
  Piece whole = {0};
  va_list cords;
  va_start(cords, count);
  for (int i = 0; i < count; i++) {
    whole = cord_concatenate(whole, piece_of(va_arg(cords, CORD)));
  }
  va_end(cords);
  return whole.cord;
}

void CORD_ec_flush_buf(CORD_ec builder) {
  Piece buffered = cord_from_bytes(builder->ec_buf, (size_t)(builder->ec_bufptr - builder->ec_buf));
  builder->ec_cord = cord_concatenate(piece_of(builder->ec_cord), buffered).cord;
  builder->ec_bufptr = builder->ec_buf;
}

void CORD_ec_append_cord(CORD_ec builder, CORD cord) {
  builder->ec_cord = CORD_cat(CORD_ec_to_cord(builder), cord);
}

/* A leaf points to the start of its text, since interior pointers may be off. */
static Piece cut_leaf(Piece piece, size_t start, size_t length) {
  if (length <= SHORT_TEXT) {
    char text[SHORT_TEXT];
    cord_copy(piece, start, length, text);
    return cord_from_bytes(text, length);
  }
  Node leaf =
      node_of(piece.cord) != NULL ? *node_of(piece.cord) : (Node){.data = (void *)piece.cord};
  leaf.offset += start;
  leaf.length = length;
  return cord_new_node(leaf);
}

static Piece cut(Piece piece, size_t start, size_t length) {
  if (length == 0 || length == piece.length) {
    return length == 0 ? (Piece){0} : piece;
  }
  if (!is_branch(piece.cord)) {
    return cut_leaf(piece, start, length);
  }
  Piece left = left_of(piece);
  size_t skipped = min_size(start, left.length);
  size_t from_left = min_size(length, left.length - skipped);
  return cord_concatenate(cut(left, skipped, from_left),
                          cut(right_of(piece), start - skipped, length - from_left));
}

CORD CORD_substr(CORD cord, size_t start, size_t length) {
  Piece piece = piece_of(cord);
  return start < piece.length ? cut(piece, start, min_size(length, piece.length - start)).cord
                              : CORD_EMPTY;
}
