/* croft run --check: running a program on the checking heap, and explaining what it catches. */
#pragma once

#include "support/words.h"

/* `level` is the option's value, or NULL. Ends the command as the program ended, but returns a
 * failing status if the program succeeded in spite of an error. */
int check_run(const char *level, const char *path, char **argv, Words *environment);
