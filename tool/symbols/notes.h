/* Finding what Croft has published in a process, by the ELF notes of os/published.h. */
#pragma once

#include "process/request.h"

/* Whether the process runs on Croft, in a version whose layout the command knows. */
bool notes_try_find(const Target *target, CroftInstances *instances);

/* Ends the command, saying why, unless it does; and with `needs_malloc`, if it has only the
 * collector. */
CroftInstances notes_find(const Target *target, bool needs_malloc);
