#include "profile/timeline.h"

/* A point for every few pixels, and more stacks than there are colours to tell them by. */
enum { MAX_POINTS = 320, MAX_SHARES = 64 };

#define SHORTEST_PERIOD 0.001

static TimelinePoint *point_at(const Profile *profile, size_t index) {
  return &g_array_index(profile->timeline, TimelinePoint, index);
}

static GArray *new_shares(void) {
  return g_array_new(false, false, sizeof(TimelineShare));
}

void timeline_add_point(Profile *profile, TimelinePoint point) {
  point.shares = new_shares();
  g_array_append_val(profile->timeline, point);
}

void timeline_add_share(Profile *profile, const ProcessProfile *heap, StackId stack,
                        uint64_t bytes) {
  TimelineShare share = {heap, stack, bytes};
  g_array_append_val(point_at(profile, profile->timeline->len - 1)->shares, share);
}

DEFINE_ORDER(by_bytes, DESCENDING, TimelineShare, item->bytes)

/* The heap's largest stacks, and one share for the rest. */
static void add_heap(TimelinePoint *point, const ProcessProfile *heap, Measure measure) {
  g_autoptr(GArray) shares = new_shares();
  TimelineShare rest = {heap, 0, 0};
  for (StackId id = 0; (id = stack_log_after(&heap->log, id)) != 0;) {
    const Usage *usage = stack_log_extra(&heap->log, id, sizeof *usage);
    Amount amount = usage == NULL                ? (Amount){0}
                    : measure == MEASURE_AT_PEAK ? usage_at_peak(usage, heap->log.log)
                                                 : usage->live;
    if (amount.bytes != 0) {
      g_array_append_vals(shares, &(TimelineShare){heap, id, amount.bytes}, 1);
      point->live_bytes += amount.bytes;
    }
  }
  g_array_sort(shares, by_bytes);
  for (size_t i = MAX_SHARES; i < shares->len; i++) {
    rest.bytes += g_array_index(shares, TimelineShare, i).bytes;
  }
  g_array_append_vals(point->shares, shares->data, MIN(shares->len, MAX_SHARES));
  g_array_append_vals(point->shares, &rest, rest.bytes != 0);
}

/* Keeps the first point and the last, and the highest in each of half as many spans of time. */
static void thin(Profile *profile) {
  size_t count = profile->timeline->len, kept = 1;
  double span = point_at(profile, count - 1)->seconds / MAX_POINTS * 2;
  for (size_t i = 1; i < count; i++) {
    TimelinePoint *last = point_at(profile, kept - 1), point = *point_at(profile, i);
    if (kept == 1 || i == count - 1 || (int)(point.seconds / span) != (int)(last->seconds / span)) {
      *point_at(profile, kept++) = point;
    } else if (point.live_bytes > last->live_bytes) {
      g_array_unref(last->shares);
      *last = point;
    } else {
      g_array_unref(point.shares);
    }
  }
  g_array_set_size(profile->timeline, (guint)kept);
}

double timeline_read_logs(Profile *profile, const GPtrArray *heaps, TimelinePoint point) {
  timeline_add_point(profile, point);
  FOR_EACH(const ProcessProfile, heap, heaps) {
    add_heap(point_at(profile, profile->timeline->len - 1), heap, MEASURE_AT_END);
  }
  if (profile->timeline->len >= MAX_POINTS) {
    thin(profile);
  }
  return MAX(SHORTEST_PERIOD, point.seconds / MAX_POINTS);
}

void timeline_cut(Profile *profile, double seconds) {
  for (guint last = profile->timeline->len;
       last-- > 0 && point_at(profile, last)->seconds > seconds;) {
    g_array_unref(point_at(profile, last)->shares);
    g_array_set_size(profile->timeline, last);
  }
}

void timeline_add_peak(Profile *profile, const ProcessProfile *heap, double seconds) {
  guint index = 0;
  while (index < profile->timeline->len && point_at(profile, index)->seconds <= seconds) {
    index++;
  }
  TimelinePoint point = {.seconds = seconds, .shares = new_shares()};
  const GArray *before = index == 0 ? NULL : point_at(profile, index - 1)->shares;
  for (size_t i = 0; before != NULL && i < before->len; i++) {
    const TimelineShare *share = &g_array_index(before, TimelineShare, i);
    if (share->heap != heap) {
      g_array_append_vals(point.shares, share, 1);
      point.live_bytes += share->bytes;
    }
  }
  add_heap(&point, heap, MEASURE_AT_PEAK);
  g_array_insert_val(profile->timeline, index, point);
}
