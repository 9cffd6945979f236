/* Lists of names, and how they read in a sentence or on a command line. */
#pragma once

#include <glib.h>

/* Adds an interned copy, unless it is there already. Returns its index. */
guint names_add(GPtrArray *names, const char *name);

/* "a, b and c", if `conjunction` is "and". Beyond `most` names, the rest are only counted. The
 * caller frees it, like the results of the two below. */
char *names_list(const GPtrArray *names, const char *conjunction, guint most);

/* As a shell must be given them: quoted only where that is needed. */
char *shell_quote(const char *word);
char *shell_join(char *const *words);
