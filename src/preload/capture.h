/* Noting where in the program an inspector has been called from. */
#pragma once

#include "stack/depot.h"

/* The calling thread's stack, to the session's depth; zero if there is no room. Keeps errno. */
StackId capture_stack(StackDepot *depot);
