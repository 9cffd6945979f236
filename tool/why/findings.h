/* All that is known from a record, with names. It lasts as long as the command. */
#pragma once

#include "profile/profile.h"
#include "why/course.h"
#include "why/source.h"

typedef struct SiteTrend {
  const Site *site;
  double gain, late_gain; /* bytes since the rise began, and since its last eighth did */
} SiteTrend;

typedef enum ProcessEnd { END_RUNNING, END_KILLED, END_EXITED, END_GUARD } ProcessEnd;

/* Without a reading it has only its first five members, and the process may be unknown. */
typedef struct Findings {
  const RecordSource *source;
  Process process;
  ProcessEnd end;
  int exit_status; /* or -1 */
  Profile *profile;
  Course course;
  GPtrArray *grown; /* of SiteTrend: the likeliest leak first */
  GPtrArray *held;  /* of SiteTrend: the other sites that hold anything, largest first */

  /* The line to look at, or NULL. That is the one which allocated most of the growth, unless it
   * also serves others, as a wrapper of malloc does. Then it is the caller that stands out, and
   * `through` is that line; otherwise `through` is NULL. */
  const char *line, *through;
  double line_gain;

  uint64_t refusal_count;
  const RecordRefusal *refusal; /* the last, or NULL */
  const RecordMisuse *misuse;   /* or NULL */
  Stack refused_at, misused_at[ROLE_COUNT];
} Findings;

Findings findings_of(const RecordSource *source);

/* A steady leak gains an eighth in the last eighth. A cache that has filled gains nothing. */
static inline bool trend_is_growing(const SiteTrend *trend) {
  return trend->late_gain >= trend->gain / (4 * LATE_PART);
}
