/* The summary of running processes' live blocks: what holds most, and what grew. */
#pragma once

#include "profile/profile.h"

typedef enum Moment { AT_START, AT_MIDDLE, AT_END, MOMENT_COUNT } Moment;

/* Equal stacks of all the processes are taken together. */
typedef struct Growth Growth;

/* With `is_shared` the summary says which processes the blocks are in. */
Growth *growth_new(bool is_shared);

/* Notes what the heap's sites now have live as what they had at that moment. */
void growth_add(Growth *growth, const ProcessProfile *heap, Moment moment);

/* The sites that hold most at the end. */
void growth_print_heap(FILE *out, const Growth *growth, const char *label, size_t top);

/* The sites that grew most in so many seconds. Unless `late_seconds`, those since the middle, are
 * zero, it says whether each was still growing then. */
void growth_print(FILE *out, const Growth *growth, const char *label, size_t top, double seconds,
                  double late_seconds);
