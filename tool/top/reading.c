#include "top/reading.h"

#include "process/pace.h"
#include "top/heap.h"

#include <string.h>

static bool add_collector(const Target *target, uintptr_t address, PublishedCollector *sum) {
  PublishedCollector one;
  if (!target_read(target, address, &one, sizeof one)) {
    return false;
  }
  sum->heap_bytes += one.heap_bytes;
  sum->live_bytes += one.live_bytes;
  sum->allocated_bytes += one.allocated_bytes;
  sum->collections += one.collections;
  sum->pauses += one.pauses;
  sum->pause_total += one.pause_total;
  sum->pause_longest = max_size(sum->pause_longest, one.pause_longest);
  sum->pause_last = max_size(sum->pause_last, one.pause_last);
  return true;
}

/* Croft knows what it holds, but not which of that the program has touched. */
static void balance(Reading *reading) {
  uint64_t held = 0, anonymous = reading->residency.anonymous;
  reading->parts[PART_COLLECTED] = reading->collector.heap_bytes;
  for (Part part = 0; part < PART_OTHER; part++) {
    held += reading->parts[part];
  }
  reading->parts[PART_OTHER] = anonymous - min_size(held, anonymous);
  reading->parts[PART_FILES] = reading->residency.files;
  reading->absent = held - min_size(held, anonymous);
  reading->resident = anonymous + reading->residency.files;
}

bool reading_take(const Target *target, const CroftInstances *presence, Reading *reading) {
  memset(reading, 0, sizeof *reading);
  reading->time = pace_now();
  bool alive = true;
  for (size_t i = 0; i < presence->allocators.count; i++) {
    alive = alive && heap_add_figures(target, presence->allocators.addresses[i], reading);
  }
  for (size_t i = 0; i < presence->collectors.count; i++) {
    alive = alive && add_collector(target, presence->collectors.addresses[i], &reading->collector);
  }
  alive = alive && target_residency(target, &reading->residency);
  balance(reading);
  return alive;
}

uint64_t reading_live_bytes(const Reading *reading) {
  return reading->parts[PART_LIVE] + reading->collector.live_bytes;
}
