/* Running a program, and searching each of its processes as it ends or when a signal asks; or
 * searching one that runs already. */
#pragma once

#include "leaks/leak_report.h"
#include "leaks/suppressions.h"
#include "session/session.h"

typedef struct LeakSettings {
  Session session; /* its depth, its signal, and whether blind spots are accepted */
  Suppressions *suppressions;
  LeakOutput output;
  uint64_t exit_code; /* if the program succeeds but leaks */
} LeakSettings;

/* Ends the command, with the status that docs/leaks.md gives. */
_Noreturn void leak_run(LeakSettings *settings, char **argv);

/* The same for a process that is running on Croft, and with `is_tree` for its descendants. */
_Noreturn void leak_search_running(LeakSettings *settings, pid_t pid, bool is_tree);
