/* A stopwatch that keeps every lap, for the slowest ones. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Laps {
  uint64_t *lengths; /* in nanoseconds */
  size_t count;
  uint64_t last_ended;
} Laps;

Laps laps_start(size_t most);
void laps_end_one(Laps *laps);

/* Reports median_s, p99_s, p999_s and longest_s. There must be a lap. */
void laps_report(Laps *laps);
