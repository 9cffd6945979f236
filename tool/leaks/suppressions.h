/* Patterns for leaks that the user knows about, in LeakSanitizer's format. */
#pragma once

#include "symbols/stacks.h"

#define MAX_SUPPRESSIONS_SIZE MIB

typedef struct Suppressions Suppressions;

/* With the patterns of `base`, which may be NULL. */
Suppressions *suppressions_new(const Suppressions *base);
void suppressions_free(Suppressions *suppressions);

/* Adds the patterns in `text`, which it cuts up. Returns NULL, or else a sentence that names the
 * first mistake by `source` and its line, and that the caller frees. */
char *suppressions_add(Suppressions *suppressions, const char *source, char *text);

/* The same for a file, in which a mistake ends the command. */
void suppressions_read(Suppressions *suppressions, const char *path);

bool suppressions_are_empty(const Suppressions *suppressions);

/* Whether a pattern matches the allocating function, or a function, source file or object in the
 * stack. No pattern may be added afterwards. */
bool suppressions_match(Suppressions *suppressions, Routine routine, const Stack *stack);
