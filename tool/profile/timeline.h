/* How a profile's live bytes went over time. */
#pragma once

#include "profile/profile.h"

typedef struct TimelineShare {
  const ProcessProfile *heap;
  StackId stack; /* in the heap's log; zero for whatever its other shares leave out */
  uint64_t bytes;
} TimelineShare;

typedef struct TimelinePoint {
  double seconds; /* since the profile's start */
  uint64_t live_bytes;
  uint64_t held_bytes, resident_bytes; /* by the allocator and in all; zero if unknown */
  GArray *shares;                      /* of the live bytes; they need not add up to them */
} TimelinePoint;

/* Points come in order of time, and without their shares, which are added to the latest. */
void timeline_add_point(Profile *profile, TimelinePoint point);
void timeline_add_share(Profile *profile, const ProcessProfile *heap, StackId stack,
                        uint64_t bytes);

/* Adds a point from the logs of these heaps, without naming anything. A full timeline is thinned,
 * so that it covers a run of any length. Returns how many seconds should pass before the next. */
double timeline_read_logs(Profile *profile, const GPtrArray *heaps, TimelinePoint point);

/* Removes the points after so many seconds. */
void timeline_cut(Profile *profile, double seconds);

/* Puts in a point for the peak of a heap whose log has been read, however brief that was. */
void timeline_add_peak(Profile *profile, const ProcessProfile *heap, double seconds);
