/* Part of <gc/cord.h>: a position in a cord, which steps through it faster than CORD_fetch.
 *
 *     CORD_pos at;
 *     CORD_FOR(at, cord) { putchar(CORD_pos_fetch(at)); } */
#ifndef CORD_POSITION_H
#define CORD_POSITION_H

#include "cord.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The layout is libgc's, whose macros are compiled into its clients. */
#define CORD_POS_INVALID 0x55555555
typedef struct CORD_Pos {
  size_t cur_pos;
  int path_len;              /* CORD_POS_INVALID outside the cord */
  const char *cur_leaf;      /* the characters from cur_start up to cur_end */
  size_t cur_start, cur_end; /* cur_end is zero when there are none */
  struct CORD_pe {
    CORD pe_cord;
    size_t pe_start_pos;
  } path[49]; /* Croft uses the first, for the whole cord and its length */
  char function_buf[8];
} CORD_pos[1];

CORD_API void CORD_set_pos(CORD_pos position, CORD cord, size_t index);
CORD_API int CORD_pos_valid(CORD_pos position);
CORD_API CORD CORD_pos_to_cord(CORD_pos position);
CORD_API size_t CORD_pos_to_index(CORD_pos position);
/* These three need a valid position. A step past either end makes it invalid. */
CORD_API char CORD_pos_fetch(CORD_pos position);
CORD_API void CORD_next(CORD_pos position);
CORD_API void CORD_prev(CORD_pos position);
/* The same three, under the names that the macros call. */
CORD_API char CORD__pos_fetch(CORD_pos position);
CORD_API void CORD__next(CORD_pos position);
CORD_API void CORD__prev(CORD_pos position);

#ifdef __cplusplus
}
#endif

/* These may evaluate their first argument more than once. */
#define CORD_pos_valid(at) ((at)->path_len != CORD_POS_INVALID)
#define CORD_pos_to_cord(at) ((at)->path->pe_cord)
#define CORD_pos_to_index(at) ((at)->cur_pos)
#define CORD_pos_fetch(at) ((at)->cur_end == 0 ? CORD__pos_fetch(at) : *CORD_pos_cur_char_addr(at))
#define CORD_next(at) (CORD_pos_chars_left(at) > 1 ? (void)++(at)->cur_pos : CORD__next(at))
#define CORD_prev(at) ((at)->cur_pos > (at)->cur_start ? (void)--(at)->cur_pos : CORD__prev(at))
#define CORD_FOR(at, cord) for (CORD_set_pos(at, cord, 0); CORD_pos_valid(at); CORD_next(at))

/* How many characters lie in a row from the current one, if that is positive; their address; and a
 * step over some of them. */
#define CORD_pos_chars_left(at) ((long)((at)->cur_end - (at)->cur_pos))
#define CORD_pos_cur_char_addr(at) (&(at)->cur_leaf[(at)->cur_pos - (at)->cur_start])
#define CORD_pos_advance(at, count) ((at)->cur_pos += (size_t)(count)-1, CORD_next(at))

#endif
