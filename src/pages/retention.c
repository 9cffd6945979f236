#include "pages/retention.h"

/* What any program may keep; a large one may keep a sixteenth of what it uses. */
#define ALLOWANCE_FLOOR (16 * MIB)

/* Up to here, a byte that is needed again earns a byte. Beyond, it earns 1/64 of a byte, and twice
   as much with each burst, so that a service that falls asleep after a few is not left holding
   them. */
#define ALLOWANCE_QUICK (64 * MIB)

/* After this many ticks, halving has left nothing. */
enum { TICKS_TO_NOTHING = 64 };

size_t retention_advance(Retention *retention, size_t free, Tick ticks) {
  size_t *low = retention->low;
  size_t left = free;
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
  retention->high = left;
  return free - left;
}

size_t allowance_bytes(Allowance allowance, size_t used, size_t headroom) {
  return min_size(max_size(ALLOWANCE_FLOOR + allowance.earned, used / 16), headroom / 16);
}

void allowance_note_return(Allowance *allowance, size_t bytes, bool one_block) {
  allowance->turns += allowance->turns % 2;
  allowance->returned =
      one_block ? max_size(allowance->returned, bytes) : allowance->returned + bytes;
}

void allowance_note_demand(Allowance *allowance, size_t bytes, bool one_block) {
  size_t again = min_size(bytes, allowance->returned);
  size_t quick = min_size(again, excess_of(ALLOWANCE_QUICK - ALLOWANCE_FLOOR, allowance->earned));
  size_t slow = (again - quick) >> excess_of(6, allowance->turns / 2);
  allowance->returned -= again;
  if (one_block) {
    allowance->earned = max_size(allowance->earned, bytes + bytes / 2);
  } else {
    allowance->earned += quick + slow;
    allowance->turns |= slow != 0;
  }
}

void allowance_advance(Allowance *allowance, size_t high, Tick ticks) {
  size_t needed = min_size(allowance->earned, excess_of(high, ALLOWANCE_FLOOR));
  for (size_t tick = 0; tick < min_size(ticks, TICKS_TO_NOTHING); tick++) {
    allowance->returned -= allowance->returned / RETENTION_TICKS;
    allowance->earned = max_size(allowance->earned - allowance->earned / 8, tick == 0 ? needed : 0);
  }
  if (ALLOWANCE_FLOOR + allowance->earned < ALLOWANCE_QUICK) {
    allowance->turns = 0;
  }
}
