/* When to collect, how much, and how large the heap may be. Pure functions of what the collector
   has measured; sizes are in bytes. */
#pragma once

#include "os/base.h"

/* Below this a heap fits in the cache, and collecting it sooner would save nothing worth having. */
#define SMALLEST_CEILING (5 * MIB)

/* About what a link or a finalizer takes in its table, which is off the heap. */
enum { ENTRY_BYTES = 32 };

/* What a sweep leaves. */
typedef struct Census {
  size_t scanned;  /* live, and may hold pointers */
  size_t plain;    /* live, and pointer-free */
  size_t occupied; /* what is live, and the space around them that cannot be used */
  bool procedural; /* some live object leads the marker to the client's code or memory */
  bool disclaimed; /* a disclaim procedure has run */
} Census;

/* What the client has asked for. */
typedef struct Tuning {
  size_t divisor; /* at least one */
  size_t min_budget;
  size_t min_heap;
  size_t max_heap;             /* by its own word, or by the limits on the process */
  size_t minors_between_fulls; /* or SIZE_MAX to leave that to the policy */
  uint64_t pause_target;       /* nanoseconds, or zero */
  bool minors_always;
  bool purge_eagerly; /* a requested collection gives every idle page back */
  bool can_track;     /* nothing is known to stand in the way of write tracking */
  bool stressed;      /* gc_stress is set */
} Tuning;

/* Whether full collections run beside the program, and so must start early. */
static inline bool tuning_is_concurrent(const Tuning *tuning) {
  return tuning->pause_target != 0 && tuning->can_track;
}

/* A collection that has just ended. */
typedef struct CycleReport {
  Census census;
  size_t allocated; /* since the one before */
  size_t meanwhile; /* of that, while it marked beside the program */
  size_t traced;    /* with what it scanned more than once */
  size_t roots;
  size_t finalizable; /* of census.scanned, what lives on only for finalizers to see */
  size_t queued;      /* how many of those it has made ready */
  size_t finalizers;  /* how many are still registered */
  size_t entries;     /* links and finalizers together */
  size_t elsewhere;   /* resident in the process, outside the heap */
  size_t request;     /* a large allocation that is waiting for it */
  uint64_t cost;      /* nanoseconds of processor time, with the faults that it caused */
  uint64_t running;   /* and those that the program has had since the one before */
  bool minor;
  bool requested; /* by the client */
  bool armed;     /* a minor collection could follow */
  bool huge;      /* the heap grows by huge pages */
} CycleReport;

/* All zero bytes make the policy for an empty heap, after policy_start. */
typedef struct Policy {
  /* The decisions. */
  size_t ceiling; /* pages in use at which to collect */
  size_t least;   /* but not before this much has been allocated */
  size_t most;    /* and after this much, in any case */
  bool minor;     /* the next collection */
  bool generational;
  /* From the last full collection. */
  size_t appetite;        /* see sizing.h */
  size_t budget;          /* allocation that pays for it */
  size_t bare_budget;     /* the same by libgc's formula alone */
  size_t full_finalizers; /* how many it left registered */
  size_t wanted;          /* the ceiling that it called for */
  size_t room;            /* between what it left and the ceiling */
  size_t runway;          /* of that, how much to leave for marking beside the program */
  uint64_t full_cost;
  /* From the last collection. */
  Census census;
  size_t finalizers;
  size_t traced[2]; /* by the last full one and the last minor one; anyone may read them */
  /* How minor collections have fared. */
  size_t minors;     /* since the last full one */
  size_t since_full; /* allocated */
  int64_t credit;    /* nanoseconds that they have saved */
  unsigned rest;     /* full collections to go before they are tried again */
  unsigned setbacks; /* trials in a row that have failed */
} Policy;

void policy_start(Policy *policy);

/* What the program has done since the last collection, with the request in hand. */
typedef struct Consumption {
  size_t used; /* the pages in use */
  size_t allocated;
  size_t finalizers; /* how many it has registered */
  size_t capacity;   /* the pages that the limits on the process now leave room for */
} Consumption;

/* A finalizer stands for something scarcer than memory, such as a descriptor. After this many new
   ones, the heap gets no more room than libgc would give it. */
enum { MANY_FINALIZERS = 256 };

/* Whether a full collection must end before the heap grows further. */
bool policy_is_pressed(Consumption since);

bool policy_is_due(const Policy *policy, size_t min_heap, Consumption since);

/* At the end of a full marking, before its sweep: whether to prepare for minor ones. */
bool policy_wants_minors(const Policy *policy, const Tuning *tuning, const CycleReport *report);

void policy_update(Policy *policy, const Tuning *tuning, const CycleReport *report);

/* After a collection that was given up: lets the heap grow past `used`. */
void policy_postpone(Policy *policy, size_t used);
