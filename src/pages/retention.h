/* The one rule for keeping free memory: it stays for a second after it was last needed, and then
   half of it goes every quarter of a second. An allowance bounds what a program that makes no
   further calls is left with. These are pure functions; time comes in as ticks. */
#pragma once

#include "os/base.h"

/* A second is long enough to span the bursts of a busy program, which would otherwise pay for
   their page faults each time, and short enough for a quiet one to be small when someone looks. */
#define RETENTION_TICK_NS ((uint64_t)250 * 1000 * 1000)
enum { RETENTION_TICKS = 4 };

typedef uint32_t Tick;

static inline Tick tick_at(uint64_t nanoseconds) {
  return (Tick)(nanoseconds / RETENTION_TICK_NS);
}

/* For a holder that knows only when its memory was last needed. */
static inline bool retention_has_expired(Tick needed, Tick now) {
  return (int32_t)(now - needed) > RETENTION_TICKS;
}

/* For a holder that knows how much of its memory is free. All zero bytes make a new one. */
typedef struct Retention {
  size_t low[RETENTION_TICKS]; /* the least that was free in each tick, the current one first */
  size_t high;                 /* the most that was free in the current tick */
} Retention;

static inline void retention_note(Retention *retention, size_t free) {
  retention->low[0] = min_size(retention->low[0], free);
  retention->high = max_size(retention->high, free);
}

/* Lets `ticks` pass, and returns how many of the `free` bytes are to go now. */
size_t retention_advance(Retention *retention, size_t free, Tick ticks);

/* How much free memory may stay at all. It is earned by needing memory again soon after it went.
   All zero bytes make a new one. */
typedef struct Allowance {
  size_t earned;
  size_t returned; /* bytes that went back lately and have not been asked for again */
  size_t turns;    /* how often slow earning and giving back have alternated; odd after earning */
} Allowance;

/* `headroom` is what the process could take if nothing free were kept, or SIZE_MAX. */
size_t allowance_bytes(Allowance allowance, size_t used, size_t headroom);

/* `bytes` went back because they exceeded the allowance, or were one block with its own mapping. */
void allowance_note_return(Allowance *allowance, size_t bytes, bool one_block);

/* `bytes` are wanted from the system for many blocks, or for one that follows another like it. */
void allowance_note_demand(Allowance *allowance, size_t bytes, bool one_block);

/* Lets `ticks` pass, in which at most `high` bytes were free. */
void allowance_advance(Allowance *allowance, size_t high, Tick ticks);
