#include "why/course.h"

#include <math.h>

/* Growth by less than this part of the process, or by less than these bytes, is noise. So is one
 * of too few samples to name a line, unless it is a larger part. */
enum { NOISE_PART = 64, NOISE_BYTES = 2 << 20, NOISE_SAMPLES = 4, CLEAR_PART = 16 };

/* What a byte of distance from a straight line costs, against a byte of growth. Above two, taking
 * in the end of a steep start never pays, and a stair of a few steps still counts as one rise. */
enum { BEND_COST = 3 };

static void add_up(Footprint *footprint) {
  const RecordReading *reading = footprint->reading;
  uint64_t held = 0, live = 0;
  for (size_t i = 0; i < RECORD_SECTIONS; i++) {
    const RecordReading *heap = footprint->heaps[i];
    held += heap != NULL ? heap->held : 0;
    live += heap != NULL ? MIN(heap->live, heap->held) : 0;
  }
  footprint->untouched =
      excess_of(held, reading->anonymous != 0 ? reading->anonymous : reading->resident);
  footprint->size = reading->resident + footprint->untouched;
  footprint->parts[PART_LIVE] = live;
  footprint->parts[PART_FREE] = held - live;
  footprint->parts[PART_OTHER] = footprint->size - held;
}

/* The heap whose next reading is the earliest, or else their number. */
static size_t earliest_heap(const Recorded *record, const guint *next) {
  size_t found = record->heap_count;
  const RecordReading *earliest = NULL;
  for (size_t i = 0; i < record->heap_count; i++) {
    const GPtrArray *readings = record->heaps[i].readings;
    const RecordReading *reading = next[i] < readings->len ? readings->pdata[next[i]] : NULL;
    if (reading != NULL && (earliest == NULL || reading->time < earliest->time)) {
      earliest = reading;
      found = i;
    }
  }
  return found;
}

/* A heap whose first readings have been thinned out did not come from nothing. */
static GArray *merge_readings(const Recorded *record) {
  GArray *footprints = g_array_new(false, false, sizeof(Footprint));
  Footprint footprint = {0};
  guint next[RECORD_SECTIONS] = {0};
  for (size_t i = 0; i < record->heap_count; i++) {
    const RecordReading *first = record->heaps[i].readings->pdata[0];
    footprint.heaps[i] = first->number != 1 ? first : NULL;
  }
  for (size_t i; (i = earliest_heap(record, next)) != record->heap_count;) {
    footprint.reading = footprint.heaps[i] = record->heaps[i].readings->pdata[next[i]++];
    add_up(&footprint);
    g_array_append_val(footprints, footprint);
  }
  return footprints;
}

static void keep_nearer(MemoryLimit *nearest, MemoryLimit other) {
  *nearest = limit_share(other) > limit_share(*nearest) ? other : *nearest;
}

static MemoryLimit nearest_limit(const RecordedProcess *process, const Footprint *last) {
  const RecordReading *reading = last->reading;
  MemoryLimit nearest = {LIMIT_MACHINE, process->machine_bytes, reading->resident};
  keep_nearer(&nearest, (MemoryLimit){LIMIT_GROUP, reading->group_limit, reading->resident});
  keep_nearer(&nearest,
              (MemoryLimit){LIMIT_ADDRESSES, process->address_limit, reading->address_space});
  for (size_t i = 0; i < RECORD_SECTIONS; i++) {
    const RecordReading *heap = last->heaps[i];
    if (heap != NULL) {
      uint64_t held = MIN(heap->held, heap->heap_limit); /* which leaves out the side tables */
      keep_nearer(&nearest, (MemoryLimit){LIMIT_HEAP, heap->heap_limit, held});
    }
  }
  return nearest;
}

static double time_between(const Footprint *from, const Footprint *to) {
  return (double)excess_of(to->reading->time, from->reading->time);
}

/* How much the sizes rise from `start` to `end`, less the cost of their mean distance from a
 * straight line. `kept` has one size for each footprint from `start`. */
static double steadiness(const Footprint *start, const Footprint *end, const double *kept) {
  double rise = kept[end - start] - kept[0], duration = time_between(start, end);
  double area = 0, distance = 0;
  for (const Footprint *at = start + 1; at <= end && duration != 0; at++) {
    double next = fabs(kept[at - start] - kept[0] - rise * time_between(start, at) / duration);
    area += (distance + next) / 2 * time_between(at - 1, at);
    distance = next;
  }
  return rise - BEND_COST * area / MAX(duration, 1);
}

/* The start of the greatest steady rise up to `end`, or NULL. */
static const Footprint *find_start(const Footprint *first, const Footprint *end, const double *kept,
                                   double noise) {
  const Footprint *found = NULL;
  double best = noise / 2;
  for (const Footprint *start = end; start-- > first;) {
    double score = steadiness(start, end, kept + (start - first));
    if (score > best && kept[end - first] - kept[start - first] >= noise) {
      best = score;
      found = start;
    }
  }
  return found;
}

/* Memory that came and went is left out: each size counts as the least from then on. */
static void find_rise(Course *course, const Footprint *first) {
  const Footprint *end = course->last;
  g_autofree double *kept = g_new(double, course->footprints->len);
  double least = (double)end->size, noise = MAX(least / NOISE_PART, NOISE_BYTES);
  noise = MAX(noise, MIN(NOISE_SAMPLES * (double)end->reading->interval, least / CLEAR_PART));
  for (size_t i = course->footprints->len; i-- > 0;) {
    kept[i] = least = MIN(least, (double)first[i].size);
  }
  const Footprint *start = find_start(first, end, kept, noise);
  if (start == NULL) { /* it may have levelled off */
    while (end > first && (double)course->last->size - kept[end - 1 - first] < noise) {
      end--;
    }
    start = find_start(first, end, kept, noise);
  }
  if (start != NULL) {
    const Footprint *late = end - 1;
    double rise = kept[end - first] - kept[start - first];
    while (late > start && (kept[end - first] - kept[late - first] < rise / LATE_PART ||
                            time_between(late, end) < time_between(start, end) / LATE_PART)) {
      late--;
    }
    course->rise_start = start;
    course->rise_late = late;
    course->rise_end = end;
  }
}

Course course_of(const Recorded *record) {
  Course course = {.footprints = merge_readings(record)};
  const Footprint *first = &g_array_index(course.footprints, Footprint, 0);
  course.last = course.highest = first + course.footprints->len - 1;
  for (const Footprint *at = first; at < course.last; at++) {
    course.highest = at->size > course.highest->size ? at : course.highest;
  }
  course.limit = nearest_limit(&record->head->process, course.last);
  find_rise(&course, first);
  return course;
}

MemoryPart footprint_main_part(const Footprint *footprint, const Footprint *before) {
  MemoryPart found = PART_LIVE;
  uint64_t most = 0;
  for (MemoryPart part = 0; part < PART_COUNT; part++) {
    uint64_t gain = excess_of(footprint->parts[part], before != NULL ? before->parts[part] : 0);
    found = gain > most ? part : found;
    most = MAX(most, gain);
  }
  return found;
}

double course_rate(const Course *course) {
  return (double)excess_of(course->rise_end->size, course->rise_start->size) * 1000 /
         MAX(time_between(course->rise_start, course->rise_end), 1);
}
