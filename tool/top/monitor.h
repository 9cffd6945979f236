/* Taking readings of a process, or of a tree of them, again and again. */
#pragma once

#include "top/reading.h"

/* A TreeMember's state. */
typedef struct MemberReadings {
  Reading first, latest;
} MemberReadings;

typedef struct Monitor {
  ProcessTree *tree;     /* each of its members has been read */
  Reading first, latest; /* their sums */
  char *mention;         /* of descendants that are left out, or NULL */
  bool has_ended;        /* then the members and the figures are the last that there were */
} Monitor;

/* Takes the first reading, or ends the command with a message. */
void monitor_start(Monitor *monitor, pid_t pid, bool is_tree);

/* Takes the next, so many seconds after the latest. False if the command was interrupted, or all
 * the processes have ended. */
bool monitor_advance(Monitor *monitor, double seconds);

/* Lets the processes stop counting what they allocate. */
void monitor_stop(const Monitor *monitor);

static inline const TreeMember *monitor_member(const Monitor *monitor, size_t index) {
  return monitor->tree->members->pdata[index];
}

static inline const MemberReadings *monitor_readings(const Monitor *monitor, size_t index) {
  return monitor_member(monitor, index)->state;
}
