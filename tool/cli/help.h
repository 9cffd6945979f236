/* The help and the manual pages. A NULL command stands for croft itself. */
#pragma once

#include "cli/command.h"

void help_print(const Command *command);

/* Writes croft.1, and a croft-COMMAND.1 for each command. */
void help_write_manual(const char *folder);
