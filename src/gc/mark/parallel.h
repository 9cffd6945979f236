/* Marking on several threads: the one that leads a pause, and helpers that steal its work or carry
   it on in the background. Nothing depends on a helper turning up. Only the leader calls the
   client's mark procedures. */
#pragma once

#include "gc/mark/helpers.h"
#include "gc/mark/marker.h"

/* How many threads may mark at once, the leader included. Needs no lock. */
unsigned parallel_marker_count(void);

/* helpers_start, for marking. */
void parallel_start_helpers(unsigned wanted, bool stay);

/* In the child of a fork: forgets the helpers, and all work. */
void parallel_after_fork(void);

/* The rest need the heap lock. */

/* The marker for roots, which holds all unfinished work between pauses. */
Marker *parallel_leader(void);

/* When marking in a pause should give up. */
typedef struct MarkLimit {
  uint64_t deadline; /* or zero */
  GC_stop_func stop; /* or NULL */
} MarkLimit;

/* Bracket the tracing in a pause. Outside them, what is pushed waits. */
void parallel_begin(MarkLimit limit);
void parallel_end(void);
bool parallel_is_tracing(void);

/* Entries on the leader's stack at which feeding it gives way to tracing. */
enum { DEEP_MARK_STACK = 4096 };

void parallel_shorten_stack(void);

/* For whoever feeds the leader: keeps its stack short, and the helpers busy. */
static inline void parallel_relieve(const Marker *leader) {
  if (unlikely(marker_depth(leader) >= DEEP_MARK_STACK)) {
    parallel_shorten_stack();
  }
}

/* The same between pieces of the roots. Helpers trace what those have led to meanwhile. */
void parallel_overlap_roots(void);

/* Marks all that can be reached from the work in hand. False if the limit came first. */
bool parallel_finish(void);

/* Granules that all markers together have ever scanned. */
size_t parallel_scanned(void);

/* Drops all work, and most of the memory that held it. */
void parallel_reset(void);

/* Hands the leader's marker to a helper, if there is one, which calls `step` beside the program
   until that returns false. */
void parallel_delegate(bool (*step)(void));

/* For that step, which needs no lock. The first lets the program's threads assist with some of the
   leader's work. The second takes it all back, and returns whether the leader then has any. */
void parallel_share(void);
bool parallel_unshare(void);

/* Scans a slice of the shared work. False if there was none. */
bool parallel_assist(void);

/* Whether it still has it, after waiting up to `nanoseconds` for it to finish. */
bool parallel_is_delegated(uint64_t nanoseconds);

/* Takes back what is left of it. */
void parallel_recall(void);
