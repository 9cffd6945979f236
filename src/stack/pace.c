#include "stack/pace.h"

/* It shortens only when samples come this many times too slowly, so that it does not swing. */
enum { SLACK = 4 };

uint64_t pace_next_interval(SamplePace *pace, PaceRule rule, uint64_t interval, uint64_t now) {
  uint64_t allowed = rule.batch * UINT64_C(1000000000) / rule.rate;
  uint64_t samples = load_relaxed(&pace->batch_samples) + 1;
  uint64_t taken = excess_of(now, load_relaxed(&pace->batch_start));
  if (samples < rule.batch && taken < SLACK * allowed) {
    store_relaxed(&pace->batch_samples, samples);
    return interval;
  }
  store_relaxed(&pace->batch_samples, 0);
  store_relaxed(&pace->batch_start, now);
  if (taken < allowed) {
    interval *= 2;
  } else if (taken >= SLACK * allowed) {
    interval /= 2;
  }
  return clamp_size(interval, rule.least, rule.most);
}
