/* What the other allocators' calls have in common. */
#pragma once

#include "libc/peers/backend.h"

/* Declares one of their calls, ahead of its body. It is weak because a static link may bring in
   the real one, or a library's fallback of the same name. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STAND_IN(declaration)                                                                      \
  EXPORT __attribute__((weak)) declaration;                                                        \
  declaration
/* NOLINTEND(bugprone-macro-parentheses) */

/* A call that is one expression. These ABIs have many parameters that Croft has no use for. */
#define RETURNS(declaration, expression)                                                           \
  STAND_IN(declaration) {                                                                          \
    return expression;                                                                             \
  }
#define DOES(declaration, expression)                                                              \
  STAND_IN(declaration) {                                                                          \
    expression;                                                                                    \
  }
#define UNUSED __attribute__((unused))

/* SIZE_MAX, which no request can get, on overflow. */
static inline size_t peers_product(size_t count, size_t size) {
  size_t total = 0;
  return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

/* Sets errno, and returns NULL. */
void *peers_fail(int error);

/* Zeroes a block, which may be NULL, from this byte to the end of its usable size. */
void *peers_zero_from(void *block, size_t start);

/* Copies the first bytes of `block`, which has `size`, to its successor and frees it, unless the
   successor is NULL. Returns that. */
void *peers_move(void *successor, void *block, size_t size);

/* These follow the C library's rules. */
void *peers_memalign(croft_heap *heap, size_t alignment, size_t size);
int peers_posix_memalign(croft_heap *heap, void **result, size_t alignment, size_t size);
void *peers_pvalloc(croft_heap *heap, size_t size);

/* And these C++'s, for the new-handler and std::bad_alloc. */
void *peers_new(croft_heap *heap, size_t size, size_t alignment);
void *peers_new_or_null(size_t size, size_t alignment);

static inline void *peers_new_plain(size_t size) {
  void *block = backend_malloc(size);
  return likely(block != NULL) ? block : peers_new(NULL, size, NATURAL_ALIGNMENT);
}

/* The heap's figures as lines of text. Returns `text`. */
char *peers_describe(char *text, size_t capacity);
