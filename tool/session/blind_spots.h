/* The parts of a program's memory that an inspector did not see. Each is reported when it is found,
 * and fails the run, so that silence never passes for a clean result. */
#pragma once

#include "session/message.h"
#include "support/message.h"

/* Starts as zero, but for its first two members. */
typedef struct BlindSpots {
  bool are_accepted;   /* by --partial */
  bool sees_collector; /* the inspector stands in for libgc's functions too */
  GPtrArray *found;    /* a sentence for each; NULL while there is none */
  GHashTable *files;   /* those that have been examined */
} BlindSpots;

/* Says it, unless it has been said. */
void blind_spots_add(BlindSpots *spots, const char *format, ...) PRINTF_LIKE(2);

/* For every message, with the CodeFiles that its sender maps. */
void blind_spots_hear(BlindSpots *spots, const Message *message, const GPtrArray *files);

/* Whether a run that would have succeeded must fail. If so, says that, and how to accept it. */
bool blind_spots_conclude(const BlindSpots *spots);
