/* What one collection is to be. The policy decides that once, and the cycle only reads it. */
#pragma once

#include "gc/policy/policy.h"

typedef enum Reason {
  REASON_DUE,       /* the policy's choice of collection, or the next pause of one under way */
  REASON_BEGIN,     /* the client wants a full collection started */
  REASON_REQUESTED, /* the client wants a full collection, now */
  REASON_UNMAP,     /* and all idle memory given back */
  REASON_EXHAUSTED, /* an allocation has failed, or would outgrow the control group */
} Reason;

/* Whether the caller will wait for the collection to end, and for it to have begun after the call.
 */
static inline bool reason_is_urgent(Reason reason) {
  return reason > REASON_BEGIN;
}

/* How a collection comes about. */
typedef struct Occasion {
  Reason reason;
  size_t number;    /* how many there have been */
  size_t markers;   /* threads that could work on it */
  bool marks_sound; /* the last one's marks, and the writes since, are known */
  bool restarted;   /* it takes the place of one that could not be finished */
} Occasion;

typedef struct Plan {
  bool minor;            /* it starts from the marks of the last */
  bool concurrent;       /* marking that overruns a pause goes on beside the program */
  bool roots_first;      /* and the first pause does not even try to finish */
  uint64_t pause_target; /* nanoseconds, or zero; with one, the sweep goes in steps too */
  bool requested;        /* by the client, who expects its memory back */
  bool purge_all;        /* every idle page */
  bool exhaustive;       /* every free cell is offered for reuse, however few its block has */
} Plan;

Plan plan_collection(const Policy *policy, const Tuning *tuning, Occasion occasion);
