/* The page layer's rules. Each is one sentence and a few pure functions; time comes in as ticks. */
#pragma once

#include "os/options.h"

/* A second is long enough to span the bursts of a busy program, which would otherwise pay for
   their page faults each time, and short enough for a quiet one to be small when someone looks. */
#define RETENTION_TICK_NS ((uint64_t)250 * 1000 * 1000)
enum { RETENTION_TICKS = 4 };

typedef uint32_t Tick;

static inline Tick tick_at(uint64_t nanoseconds) {
  return (Tick)(nanoseconds / RETENTION_TICK_NS);
}

/* Expiry: free pages stay for a second after they were last needed, and then half of them go at
   each tick. All zero bytes make a new one. */
typedef struct Expiry {
  size_t low[RETENTION_TICKS]; /* the least that was free in each tick, the current one first */
} Expiry;

/* Lets `ticks` pass, in which at `least` so much was free. Returns how many of the `free` bytes are
   to go now. */
size_t expiry_advance(Expiry *expiry, size_t least, size_t free, Tick ticks);

/* The allowance: no more stays free than 16 MiB and what the program has earned by needing pages
   again that had just gone back. It bounds what a program that makes no further calls is left with.
   All zero bytes make a new one. */
#define ALLOWANCE_FLOOR (16 * MIB)

typedef struct Allowance {
  size_t bursts;   /* earned byte for byte, to a small bound */
  size_t churn;    /* earned each time that giving back and taking alternate */
  size_t returned; /* bytes that went back lately and have not been asked for again */
  bool is_turning; /* nothing has been asked for since the last of them */
} Allowance;

typedef struct Circumstances {
  size_t used;
  size_t headroom; /* what the process could take if nothing free were kept, or SIZE_MAX */
  size_t retain;   /* the option */
} Circumstances;

size_t allowance_bytes(Allowance allowance, Circumstances now);

/* How much may stay regardless in huge pages that are partly in use. Those are slow to give back,
   and would return as base pages. */
size_t allowance_for_scattered(Allowance allowance, Circumstances now);

/* `bytes` went back because they exceeded the allowance, or were `one_block` with its own mapping.
 */
Allowance allowance_after_return(Allowance allowance, size_t bytes, bool one_block);

/* `bytes` are wanted from the system, for blocks of this size. */
Allowance allowance_after_demand(Allowance allowance, size_t bytes, size_t block);

/* `bytes` that exceeded the allowance are wanted again before they have gone. */
Allowance allowance_after_reuse(Allowance allowance, size_t bytes);

/* Lets `ticks` pass, in which at `most` so much was free. */
Allowance allowance_after_ticks(Allowance allowance, size_t most, Tick ticks);

/* Exchange: fresh pages that would set a new peak come in exchange for free ones that did not fit,
   but for some slack, which a heap earns by exchanging without growing. All zero bytes make a new
   one. */
typedef struct Exchange {
  size_t peak_held, peak_used; /* lately */
  size_t shrunk;               /* how far below its peak the heap has been in use */
  size_t earned;
} Exchange;

/* How many of the `free` bytes are to go, now that fresh ones have brought the heap to `held`. */
size_t exchange_due(Exchange exchange, size_t held, size_t free, size_t retain);

/* The most of those that may be scattered ones. They go only where a heap has shrunk: the gaps that
   a steady one churns in would be needed again at once. */
size_t exchange_due_scattered(Exchange exchange, size_t held, size_t free);

/* The heap has come to `held` and `used`, and `moved` bytes had to make way for it. */
Exchange exchange_after_growth(Exchange exchange, size_t held, size_t used, size_t moved);
Exchange exchange_after_ticks(Exchange exchange, size_t held, size_t used, Tick ticks);

/* Trust: blocks that may be sparse get huge pages on credit, which is renewed whenever one of them
   proves to have been touched. A wrong guess therefore costs at most the credit. */
#define HUGE_CREDIT (32 * MIB)

/* From here a block has huge pages all to itself, which cost nothing while they are untouched. */
#define LARGE_BLOCK (4 * MIB)

enum { CONFIDENCE_LEAST = -3 };

/* All zero bytes make a new one. */
typedef struct Trust {
  size_t spent;        /* of the credit */
  size_t dense[2];     /* the sizes of the last two blocks looked at, or zero for a sparse one */
  int confidence[2];   /* in medium and in large blocks. While it is positive, they may share huge
                          pages */
  bool has_been_wrong; /* the last block was sparse */
} Trust;

static inline int trust_confidence(Trust trust, size_t block) {
  return trust.confidence[block >= LARGE_BLOCK];
}

/* Block after block has been sparse. Another such sets no peak, and nothing need make way for it.
 */
static inline bool trust_is_lost(Trust trust) {
  return trust.confidence[0] == CONFIDENCE_LEAST;
}

/* The bytes of huge pages that a block of this size may have. One that follows two dense ones of
   about its size, as in an array that grows, is taken to be like them. So is every large block
   where the kernel's mode is `always`. */
size_t trust_grant(Trust trust, size_t block, bool is_always);

Trust trust_after_verdict(Trust trust, size_t block, bool is_dense);

/* How many bytes may be given out before a heap of this size has another block looked at. */
size_t trust_interval(size_t held);
