/* croft run --check: running a program on the checking heap, and explaining what it catches. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `level` is from 1 to 3. Ends the command as the program ended, but with a failure
 * if the program succeeded in spite of an error. */
_Noreturn void check_run(size_t level, bool is_partial, const char *path, char **argv,
                         GStrv *environment);
