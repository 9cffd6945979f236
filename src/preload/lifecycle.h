/* Telling the command when a program starts, loads or unloads a library and ends, so that it can
 * open the files for their names, and look in them for allocators that the inspector does not see.
 */
#pragma once

#include "os/base.h"

/* Gets the address of the function that the program called in order to end. */
typedef void ExitHandler(uintptr_t exit_function);

/* For the inspector's constructor, which says whether the program's malloc leads to it; that is
 * also the result. If so, `at_exit` runs after every destructor, or in _exit. It may be NULL. */
bool lifecycle_start(bool serves_malloc, ExitHandler *at_exit);
