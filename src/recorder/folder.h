/* The folder of records: making a process's own, and pruning those of dead processes.

   A process holds a lock on its record. That says whether it lives, whatever namespace it is in. */
#pragma once

#include "os/base.h"

/* The records of dead processes that a folder keeps. */
enum { RECORDS_KEPT = 16 };

/* False if writing one would pass the limit on a file's size, which raises SIGXFSZ. */
bool folder_record_fits(void);

/* Makes a record that is locked, is all zeros and takes no space. Returns its descriptor, or -1
   and sets errno. `path` has room for PATH_MAX bytes. */
int folder_add_record(const char *folder, const char *program, char *path);

/* Touches only this user's records. */
void folder_prune(const char *folder);
