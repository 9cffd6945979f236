#include "gc/heap/span_set.h"

#include "gc/heap/metadata.h"

/* Searching this many unsorted spans costs less than sorting them. */
enum { FEW = 64 };

static void sift_down(Span *spans, size_t at, size_t count) {
  Span moving = spans[at];
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && spans[child + 1].start > spans[child].start;
    if (spans[child].start <= moving.start) {
      break;
    }
    spans[at] = spans[child];
  }
  spans[at] = moving;
}

/* A heap sort, because qsort calls malloc. */
static void sort_by_start(Span *spans, size_t count) {
  for (size_t i = count / 2; i-- != 0;) {
    sift_down(spans, i, count);
  }
  while (count > 1) {
    Span last = spans[--count];
    spans[count] = spans[0];
    spans[0] = last;
    sift_down(spans, 0, count);
  }
}

static void tidy(SpanSet *set, bool join) {
  Span *spans = set->spans.items;
  if (set->sorted != set->spans.count) {
    sort_by_start(spans, set->spans.count);
  }
  size_t kept = 0;
  for (size_t i = 0; i < set->spans.count; i++) {
    Span *last = kept != 0 ? &spans[kept - 1] : NULL;
    if (last != NULL && spans[i].start <= (join ? last->end : last->start)) {
      last->end = spans[i].end > last->end ? spans[i].end : last->end;
    } else if (spans[i].start != spans[i].end) {
      spans[kept++] = spans[i];
    }
  }
  set->spans.count = set->sorted = kept;
  set->removed = 0;
}

bool span_set_add(SpanSet *set, Span span) {
  if (span.start >= span.end) {
    return true;
  }
  /* Or a client that adds one range over and over would fill memory. */
  if (set->spans.count > 2 * set->sorted + FEW) {
    tidy(set, false);
  }
  Span *added = metadata_push(&set->spans, sizeof *added);
  if (added != NULL) {
    *added = span;
  }
  return added != NULL;
}

/* The first sorted span that starts at `address` or above. */
static size_t search(const SpanSet *set, const char *address) {
  const Span *spans = set->spans.items;
  size_t low = 0;
  for (size_t high = set->sorted; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (spans[middle].start < address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void span_set_remove_within(SpanSet *set, Span outer) {
  if (set->spans.count - set->sorted > FEW + set->sorted / FEW ||
      set->removed > FEW + set->sorted / 2) {
    tidy(set, false);
  }
  Span *spans = set->spans.items;
  for (size_t i = search(set, outer.start); i < set->sorted && spans[i].start < outer.end; i++) {
    if (spans[i].end <= outer.end && spans[i].start != spans[i].end) {
      spans[i].end = spans[i].start;
      set->removed++;
    }
  }
  for (size_t i = set->spans.count; i-- > set->sorted;) {
    if (spans[i].start >= outer.start && spans[i].end <= outer.end) {
      spans[i] = spans[--set->spans.count];
    }
  }
}

void span_set_merge(SpanSet *set) {
  tidy(set, true);
}

void span_set_visit_outside(const SpanSet *set, Span span, SpanVisitor *visit, void *context) {
  const Span *spans = set->spans.items;
  size_t i = search(set, span.start);
  for (i -= i != 0; i < set->sorted && spans[i].start < span.end; i++) {
    if (spans[i].start > span.start) {
      visit((Span){span.start, spans[i].start}, context);
    }
    span.start = spans[i].end > span.start ? spans[i].end : span.start;
  }
  if (span.start < span.end) {
    visit(span, context);
  }
}
