/* What a heap profile counts for each stack. It follows the stack's frames in the log. */
#pragma once

#include "stack/log.h"

/* Estimates. */
typedef struct Amount {
  double blocks;
  uint64_t bytes;
} Amount;

/* Saving every stack's `live` at each new peak would be slow. Instead a stack saves it just before
 * its first change after a peak; until then `live` is still what it was at that peak. */
typedef struct Usage {
  Amount allocated, live, saved;
  uint64_t saved_at; /* the log's peak_count */
} Usage;

static inline Amount usage_at_peak(const Usage *usage, const StackLog *log) {
  return usage->saved_at == log->peak_count ? usage->saved : usage->live;
}
