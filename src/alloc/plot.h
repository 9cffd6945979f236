/* The pages that one arena owns, with a coalescing heap over them. A plot grows from the supply,
   hands wide holes back to it, and lends out pieces to be slabs. The arena's lock guards it. */
#pragma once

#include "alloc/fit.h"
#include "alloc/supply.h"

typedef struct Plot {
  ArenaId owner;
  size_t size;     /* bytes of pages */
  size_t borrowed; /* extra bytes of wide holes that it may keep; see supply_lend */
  size_t released; /* bytes handed back since it last grew */
  size_t stuck;    /* bytes in roomy holes that the last sweep could not hand back */
  Run extent;      /* page numbers that enclose all that it has owned */
  Fit fit;
} Plot;

/* A medium block of `size` bytes, or NULL. If `zero` is not NULL, it receives a span that is known
   to be zero where it overlaps the block. */
void *plot_take(Plot *plot, size_t size, size_t alignment, Span *zero);

/* Between one and `most` blocks of `size` bytes in a row, or an empty span. */
Span plot_take_row(Plot *plot, size_t size, size_t most);

/* Resizes the block where it is, to `wanted` bytes or at least to `least`. */
bool plot_resize(Plot *plot, void *block, size_t least, size_t wanted);

/* Between one and `most` slab-sized pieces in a row, marked as spare; or an empty span. */
Span plot_take_slabs(Plot *plot, size_t most);
void plot_give_slab(Plot *plot, char *slab);

/* Call after freeing into the heap, with the bytes still in use: hands back pages if too many are
   free. */
void plot_settle(Plot *plot, size_t used);

/* Hands back every whole page that is free. */
void plot_trim(Plot *plot);

/* The first stretch of the plot's pages at or after page `*from`, which is moved past it; or an
   empty span. Start with zero. */
Span plot_next_pages(const Plot *plot, size_t *from);

/* Hands back all pages, whatever they hold, and leaves the plot empty. */
void plot_abandon(Plot *plot);
