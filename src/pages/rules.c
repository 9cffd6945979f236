#include "pages/rules.h"

/* What bursts can add to the floor. A service that falls asleep after a few is left with no more.
 */
#define BURSTS_MOST (48 * MIB)

/* With less, a page heap would give back the pages that it has only just grown by. */
#define RETAIN_LEAST (512 * KIB)

/* After this many ticks, decay has left nothing. */
enum { TICKS_TO_NOTHING = 64 };

size_t expiry_advance(Expiry *expiry, size_t least, size_t free, Tick ticks) {
  size_t *low = expiry->low;
  size_t left = free;
  low[0] = least;
  for (size_t tick = 0; tick < min_size(ticks, TICKS_TO_NOTHING); tick++) {
    size_t unneeded = left;
    for (size_t i = 0; i < RETENTION_TICKS; i++) {
      unneeded = min_size(unneeded, low[i]);
    }
    /* Halving the last MiB would only cost system calls. */
    size_t going = unneeded <= MIB ? unneeded : unneeded / 2;
    left -= going;
    for (size_t i = RETENTION_TICKS - 1; i > 0; i--) {
      low[i] = low[i - 1] - going;
    }
    low[0] = left;
  }
  return free - left;
}

/* Whatever is earned falls by an eighth at each tick. */
static size_t decayed(size_t bytes, Tick ticks) {
  for (size_t tick = 0; tick < ticks && tick < TICKS_TO_NOTHING; tick++) {
    bytes -= bytes / 8;
  }
  return ticks < TICKS_TO_NOTHING ? bytes : 0;
}

/* The gaps that a steady heap churns in are not spare memory, so neither the option nor a limit
   takes them away: the program would only be slower. */
size_t allowance_bytes(Allowance allowance, Circumstances now) {
  size_t spare = max_size(ALLOWANCE_FLOOR + allowance.bursts, now.used / 16);
  size_t gaps = allowance.churn;
  if (now.retain != OPTION_AUTO) {
    spare = max_size(now.retain, RETAIN_LEAST);
    gaps = min_size(gaps, now.used);
  } else if (allowance.returned > 2 * spare) {
    spare /= 2; /* After so large a burst, keeping it all would spare few of the faults. */
  }
  return max_size(min_size(spare, now.headroom / 16), min_size(gaps, now.headroom / 4 * 3));
}

/* After a far larger burst, only while the heap is still shrinking: its last chunks are about to
   empty. A heap that has swung back once is likely to again, and may keep twice what it uses. */
size_t allowance_for_scattered(Allowance allowance, Circumstances now) {
  size_t most = ALLOWANCE_FLOOR + BURSTS_MOST;
  size_t bytes = allowance.returned > 2 * most ? min_size(most, now.used) : most;
  size_t swing =
      allowance.bursts >= ALLOWANCE_FLOOR ? min_size(2 * now.used, now.headroom / 16) : 0;
  return now.retain == OPTION_AUTO && now.headroom / 16 >= bytes ? max_size(bytes, swing) : 0;
}

Allowance allowance_after_return(Allowance allowance, size_t bytes, bool one_block) {
  allowance.returned = one_block ? max_size(allowance.returned, bytes) : allowance.returned + bytes;
  allowance.is_turning |= !one_block && bytes != 0;
  return allowance;
}

Allowance allowance_after_demand(Allowance allowance, size_t bytes, size_t block) {
  size_t again = min_size(bytes, allowance.returned);
  size_t most = max_size(BURSTS_MOST, max_size(block, allowance.bursts));
  allowance.returned -= again;
  allowance.bursts =
      again != 0 ? min_size(max_size(allowance.bursts + again, block), most) : allowance.bursts;
  size_t earned = allowance.churn / 4 + allowance.bursts / 16 + RETAIN_LEAST / 4;
  allowance.churn = min_size(allowance.churn + (allowance.is_turning ? earned : 0), SIZE_MAX / 2);
  allowance.is_turning = false;
  return allowance;
}

Allowance allowance_after_reuse(Allowance allowance, size_t bytes) {
  allowance.bursts = max_size(allowance.bursts, min_size(allowance.bursts + bytes, BURSTS_MOST));
  return allowance;
}

/* What the program has just made use of does not decay. */
Allowance allowance_after_ticks(Allowance allowance, size_t most, Tick ticks) {
  Tick idle_ticks = (Tick)excess_of(ticks, 1);
  size_t bursts = min_size(allowance.bursts, excess_of(most, ALLOWANCE_FLOOR));
  size_t churn = min_size(allowance.churn, most);
  allowance.bursts = max_size(decayed(allowance.bursts, ticks), decayed(bursts, idle_ticks));
  allowance.churn = max_size(decayed(allowance.churn, ticks), decayed(churn, idle_ticks));
  allowance.returned = decayed(decayed(allowance.returned, ticks), ticks);
  allowance.is_turning &= ticks <= RETENTION_TICKS;
  return allowance;
}

static size_t exchange_slack(Exchange exchange, size_t held, size_t retain) {
  return max_size(RETAIN_LEAST + held / 16 + exchange.earned, retain != OPTION_AUTO ? retain : 0);
}

size_t exchange_due(Exchange exchange, size_t held, size_t free, size_t retain) {
  return min_size(excess_of(held, exchange.peak_held),
                  excess_of(free, exchange_slack(exchange, held, retain)));
}

size_t exchange_due_scattered(Exchange exchange, size_t held, size_t free) {
  return min_size(excess_of(exchange.shrunk, held / 3),
                  excess_of(free, held / 3 + exchange.earned));
}

Exchange exchange_after_growth(Exchange exchange, size_t held, size_t used, size_t moved) {
  size_t growth = excess_of(used, exchange.peak_used);
  return (Exchange){
      max_size(exchange.peak_held, held), exchange.peak_used + growth,
      max_size(excess_of(exchange.shrunk, moved), excess_of(exchange.peak_used, used)),
      min_size(excess_of(exchange.earned + moved / 2, growth), exchange.peak_used / 2)};
}

Exchange exchange_after_ticks(Exchange exchange, size_t held, size_t used, Tick ticks) {
  return (Exchange){max_size(held, decayed(exchange.peak_held, ticks)),
                    max_size(used, decayed(exchange.peak_used, ticks)),
                    decayed(exchange.shrunk, ticks), decayed(exchange.earned, ticks)};
}

size_t trust_grant(Trust trust, size_t block, bool is_always) {
  size_t series = min_size(trust.dense[0], 2 * trust.dense[1]);
  if (block >= LARGE_BLOCK &&
      ((is_always && !trust.has_been_wrong) || block <= 2 * series + series / 4)) {
    return SIZE_MAX;
  }
  return block >= LARGE_BLOCK || trust_confidence(trust, block) > 0
             ? excess_of(HUGE_CREDIT, trust.spent)
             : 0;
}

/* A sparse block outweighs two dense ones, so that a mixture of them stays on base pages. A large
   one says nothing of smaller ones: it is often a table beside them, with room to grow. */
Trust trust_after_verdict(Trust trust, size_t block, bool is_dense) {
  for (size_t kind = !is_dense && block >= LARGE_BLOCK; kind < COUNT_OF(trust.confidence); kind++) {
    int *confidence = &trust.confidence[kind];
    *confidence = is_dense           ? *confidence + (*confidence <= 0)
                  : *confidence > -1 ? *confidence - 2
                                     : CONFIDENCE_LEAST;
  }
  trust.spent = is_dense ? 0 : trust.spent;
  trust.dense[1] = trust.dense[0];
  trust.dense[0] = is_dense ? block : 0;
  trust.has_been_wrong = !is_dense;
  return trust;
}

size_t trust_interval(size_t held) {
  return clamp_size(held / 8, 2 * MIB, HUGE_CREDIT / 2);
}
