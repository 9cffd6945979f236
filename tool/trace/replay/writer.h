/* Turning one process of a trace into a script. That takes two readings: the first counts. */
#pragma once

#include "trace/trace.h"

/* Reads `file`, which must be able to go back to its start, and writes the script of the process
 * with that pid, or with 0 of the one that allocates most. Failures end the command. */
void script_write(FILE *script, FILE *file, const char *path, uint64_t pid);
