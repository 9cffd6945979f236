/* The C library's allocation functions, in terms of the hooks. */
#pragma once

#include "preload/entry/hooks.h"

/* Whether the program's calls lead here. Functions in its executable come before any library's.
 * It finds out without allocating. */
bool entry_serves_program(void);
