/* The clock that Croft sees in a test that wraps clock_gettime. It stands still unless the test
   moves it, so that a slow machine gets the same results as a fast one. */
#pragma once

#include "wrap.h"

#include <time.h>

#define MILLISECOND ((uint64_t)1000 * 1000)
#define SECOND (1000 * MILLISECOND)

static _Atomic uint64_t now = 1000 * SECOND;
static uint64_t reading_takes;

WRAP(int, clock_gettime, clockid_t clock, struct timespec *time) {
  uint64_t step = clock == CLOCK_MONOTONIC_COARSE ? 2 * MILLISECOND : 1;
  if (reading_takes != 0) {
    now += reading_takes;
  }
  uint64_t reading = now / step * step;
  *time = (struct timespec){reading / SECOND, reading % SECOND};
  return 0;
}
