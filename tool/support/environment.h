/* Changing a child's environment, which starts as g_get_environ(). */
#pragma once

#include <glib.h>

void environment_set(GStrv *environment, const char *name, const char *value);

/* The entries that differ from the command's own. The caller frees the array, but not those. */
GPtrArray *environment_changes(GStrv environment);

/* Puts `folder` first in a colon-separated list such as LD_LIBRARY_PATH. */
void environment_prepend(GStrv *environment, const char *name, const char *folder);

/* Puts `library` first in LD_PRELOAD, keeping what is there. Its folder's name may hold spaces. */
void environment_preload(GStrv *environment, const char *library);

/* Adds a setting such as "stats=1" to the end of CROFT_OPTIONS. */
void environment_add_croft_option(GStrv *environment, const char *setting);

/* Sets a NAME=VALUE, except that it adds to CROFT_OPTIONS. */
void environment_assign(GStrv *environment, const char *assignment);
