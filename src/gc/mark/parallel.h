/* The markers as a team: the thread that leads a pause, and helper threads that steal its work or
   carry it on while the program runs. Nothing depends on a helper turning up. */
#pragma once

#include "gc/mark/marker.h"

/* How many threads may mark at once, the leader included. Needs no lock. */
unsigned parallel_marker_count(void);

/* Both need every lock to be free, the loader's too. Unless told that they may `stay`, helpers go
   at once: a process with a second thread cannot, for one, enter a user namespace. */
void parallel_summon(unsigned helpers);
void parallel_dismiss(bool stay);

/* In the child of a fork: forgets the helpers, and all work. */
void parallel_after_fork(void);

/* The rest need the collector's lock. */

/* The marker for roots, which holds all unfinished work between pauses. */
Marker *parallel_leader(void);

/* When marking in a pause should give up. */
typedef struct Limit {
  uint64_t deadline; /* or zero */
  GC_stop_func stop; /* or NULL */
} Limit;

/* Bracket the marking in a pause. */
void parallel_begin(Limit limit);
void parallel_end(void);

/* Entries on the leader's stack at which feeding it roots gives way to tracing. */
enum { CREW_DEEP = 4096 };

/* For whoever feeds the leader roots: keeps its stack short, and the helpers busy. */
void parallel_relieve(void);

/* Marks all that can be reached from the work in hand. False if the limit came first. */
bool parallel_finish(void);

/* Granules that all markers together have ever scanned. */
size_t parallel_scanned(void);

/* Drops all work, and most of the memory that held it. */
void parallel_reset(void);

/* Hands the leader's marker to a helper, if there is one, which calls `step` beside the program
   until that returns false. */
void parallel_delegate(bool (*step)(void));

/* Whether it still has it, after waiting up to `nanoseconds` for it to finish. */
bool parallel_is_delegated(uint64_t nanoseconds);

/* Takes back what is left of it. */
void parallel_recall(void);
