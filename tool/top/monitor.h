/* Taking readings of a process, or of a tree of them, again and again, and showing them. */
#pragma once

#include "process/reading.h"
#include "symbols/process_tree.h"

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

/* The latest reading, with each change since the first. */
void screen_print(FILE *out, const Monitor *monitor);

void export_json(FILE *out, const Monitor *monitor, bool on_one_line);

/* In Prometheus's text format, with a series for each process. It replaces the file in one step,
 * or complains and returns false. */
bool export_prometheus(const char *path, const Monitor *monitor);

static inline const char *monitor_version(const Monitor *monitor) {
  return ((const TreeMember *)monitor->tree->members->pdata[0])->croft.version;
}
