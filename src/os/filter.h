/* Picks out the words that point into a range of addresses, with vector instructions where the
   processor has them. The words may be changing: each is read whole, and perhaps more than once. */
#pragma once

#include "os/base.h"

/* How many entries beyond those that it finds a filter may overwrite. */
enum { FILTER_SLACK = 4 };

/* Stores, in order, each word's distance from `base` if that is less than `size`. Returns how many
   it stored. */
size_t filter_words(const uintptr_t *words, size_t count, uintptr_t base, size_t size,
                    size_t *offsets);

/* The same without vectors. */
size_t filter_words_plainly(const uintptr_t *words, size_t count, uintptr_t base, size_t size,
                            size_t *offsets);
