/* Patterns for leaks that the user knows about, in LeakSanitizer's format. */
#pragma once

#include "support/words.h"
#include "symbols/stacks.h"

/* Adds the patterns in a file. A mistake ends the command with a message that names the line. */
void suppressions_read(Words *patterns, const char *path);

/* Whether a pattern matches the allocating function, or a function, source file or object in the
 * stack. */
bool suppressions_match(const Words *patterns, Routine routine, const Stack *stack);
