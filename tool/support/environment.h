/* Building a child's environment: a list of NAME=VALUE words. */
#pragma once

#include "support/words.h"

/* A copy of the command's own. */
Words environment_inherit(void);

/* The entries that differ from the command's own. */
Words environment_changes(const Words *environment);

/* NULL if it is not set. */
const char *environment_get(const Words *environment, const char *name);
void environment_set(Words *environment, const char *name, const char *value);
void environment_unset(Words *environment, const char *name);

/* Puts `folder` first in a colon-separated list such as LD_LIBRARY_PATH. */
void environment_prepend(Words *environment, const char *name, const char *folder);

/* Puts `library` first in LD_PRELOAD, keeping what is there. Its folder's name may hold spaces. */
void environment_preload(Words *environment, const char *library);

/* Adds a setting such as "stats=1" to the end of CROFT_OPTIONS. */
void environment_add_croft_option(Words *environment, const char *setting);
