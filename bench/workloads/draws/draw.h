/* The drawn workload: a seed decides its threads, sizes, lifetimes, sharing and calls.
 *
 * A program allocates from a few call sites, each with habits of its own. A draw is such a set of
 * sites. At each step a thread picks one, frees what is due there, and allocates one block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum Lifetime {
  LIFETIME_STACK,  /* the newest block is freed first */
  LIFETIME_QUEUE,  /* the oldest is */
  LIFETIME_RANDOM, /* any is */
  LIFETIME_BATCH,  /* all are, once there are enough */
  LIFETIME_SHARED, /* any is, by any thread */
} Lifetime;

typedef enum AllocationCall { CALL_MALLOC, CALL_CALLOC, CALL_REALLOC, CALL_ALIGNED } AllocationCall;

typedef struct CallSite {
  size_t smallest, largest; /* each doubling between them is equally likely */
  Lifetime lifetime;
  AllocationCall call;
  size_t alignment; /* for CALL_ALIGNED */
  bool filled;      /* every byte is written, and not just one in each page */
  size_t slots;     /* the most blocks that a thread keeps, or that all do if they are shared */
  size_t weight;    /* its share of the steps, out of DRAW_WEIGHT */
} CallSite;

enum { MOST_CALL_SITES = 6, DRAW_WEIGHT = 1024 };

typedef struct Draw {
  size_t threads;
  size_t steps; /* for each thread; enough for about a tenth of a second */
  size_t site_count;
  CallSite sites[MOST_CALL_SITES];
} Draw;

/* The same seed gives the same draw on every machine. */
Draw draw_from_seed(uint64_t seed);

/* "2 threads; 61% malloc of 16 B to 48 B, 4,096 in a queue; ..." */
void draw_print(const Draw *draw);
