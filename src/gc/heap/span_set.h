/* Any number of address ranges, added and removed in any order in about logarithmic time.
   All zero bytes make an empty set. */
#pragma once

#include "os/array.h"
#include "os/probe.h"

typedef struct SpanSet {
  Array spans;   /* a removed one is left empty until the next sort */
  size_t sorted; /* this many are in order of their starts */
  size_t removed;
} SpanSet;

/* False if there is no memory. Of two spans with one start, the longer stays. */
bool span_set_add(SpanSet *set, Span span);

/* Removes the spans that lie wholly inside `outer`. */
void span_set_remove_within(SpanSet *set, Span outer);

/* Sorts the set and joins the spans that touch, as span_set_visit_outside needs. */
void span_set_merge(SpanSet *set);

/* Visits the parts of `span` that are in none of the set's. */
void span_set_visit_outside(const SpanSet *set, Span span, SpanVisitor *visit, void *context);

static inline void span_set_clear(SpanSet *set) {
  set->spans.count = set->sorted = set->removed = 0;
}
