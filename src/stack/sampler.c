#include "stack/sampler.h"

#include "os/system.h"

uint64_t sampler_random_below(Sampler *sampler, uint64_t limit) {
  sampler->random_state = sampler->random_state * 6364136223846793005 + 1442695040888963407;
  return (uint64_t)((unsigned __int128)sampler->random_state * limit >> 64);
}

/* From half the interval to one and a half: irregular enough not to fall into step with a loop,
 * and with a twelfth of the variance that a Poisson process has. */
static uint64_t next_distance(Sampler *sampler, uint64_t interval) {
  return interval - interval / 2 + sampler_random_below(sampler, interval / 2 * 2 + 1);
}

/* A thread starts as if at a random byte of an endless run, or short ones would be undercounted. */
static uint64_t first_distance(Sampler *sampler, uint64_t interval) {
  for (;;) {
    uint64_t position = 1 + sampler_random_below(sampler, interval + interval / 2);
    if (position <= next_distance(sampler, interval)) {
      return position;
    }
  }
}

static void start(Sampler *sampler, uint64_t interval) {
  if (sampler->random_state == 0) {
    sampler->random_state = os_random() | 1;
  }
  sampler->interval = interval;
  sampler->countdown = (int64_t)first_distance(sampler, interval);
}

static uint64_t weigh(Sampler *sampler, size_t size) {
  uint64_t interval = sampler->interval, weight = 0;
  if (size >= interval + interval / 2) {
    return size;
  }
  for (sampler->countdown -= (int64_t)size; sampler->countdown <= 0; weight += interval) {
    sampler->countdown += (int64_t)next_distance(sampler, interval);
  }
  return weight;
}

/* A distance is run to its end at the interval that it was drawn for, which keeps it unbiased. */
uint64_t sampler_weigh(Sampler *sampler, size_t size, uint64_t interval) {
  if (sampler->interval == 0) {
    start(sampler, interval);
  }
  uint64_t weight = weigh(sampler, size);
  if (sampler->interval != interval) {
    start(sampler, interval);
  }
  return weight;
}
