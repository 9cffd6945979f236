#include "preload/profile/choice.h"

#include "preload/channel.h"
#include "preload/profile/request.h"

/* This many gauges tell a heap's size to 3%, so a larger heap needs no more. */
enum { GAUGES_WANTED = 1024 };

/* Where calls are measured, a thread samples every one of about this many, and then ever fewer. */
enum { CALLS_SAMPLED_WHOLE = 1 << 16 };

static uint64_t gauge_interval(uint64_t request, const StackLog *log, size_t density) {
  uint64_t interval = request & PROFILE_INTERVAL_MASK;
  uint64_t enough = log == NULL ? 0 : load_relaxed(&log->peak_bytes) / GAUGES_WANTED;
  return request & PROFILE_EXACT
             ? 1
             : clamp_size(enough, interval / density + (interval < density), interval);
}

/* A block that costs two intervals cannot be missed. */
static size_t call_cost(uint64_t request, double calls) {
  uint64_t whole = request & PROFILE_CALLS ? 2 * (request & PROFILE_INTERVAL_MASK) : 0;
  return max_size(1, whole / (1 + (uint64_t)calls / CALLS_SAMPLED_WHOLE));
}

static double blocks_stood_for(Sampler *sampler, int64_t passed, size_t cost, uint64_t interval) {
  sampler->countdown -= passed;
  return (double)sampler_weigh(sampler, cost, interval) / (double)cost;
}

bool chooser_weigh(BlockChooser *chooser, size_t size, const StackLog *log, size_t density,
                   Sample *sample) {
  uint64_t request = channel_settings()->parameter;
  if (request == 0) {
    return false;
  }
  size_t cost =
      size + (chooser->call_cost != 0 ? chooser->call_cost : call_cost(request, chooser->calls));
  int64_t passed = chooser->span - chooser->nearer.countdown;
  double blocks = blocks_stood_for(&chooser->stacks, passed, cost, request & PROFILE_INTERVAL_MASK);
  double gauged =
      blocks_stood_for(&chooser->gauges, passed, cost, gauge_interval(request, log, density));
  sample->amount = (Amount){blocks, (uint64_t)(blocks * (double)size + 0.5)};
  sample->gauge = (uint64_t)(gauged * (double)size + 0.5);
  chooser->calls += blocks;
  chooser->call_cost = call_cost(request, chooser->calls);
  chooser->span = chooser->nearer.countdown =
      (int64_t)min_size((size_t)chooser->stacks.countdown, (size_t)chooser->gauges.countdown);
  /* The first few gauges are not worth a log, which most small processes never need. */
  return blocks != 0 || (gauged != 0 && (log != NULL || request & PROFILE_EXACT));
}
