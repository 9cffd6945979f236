/* Waiting, in a command that must tidy up when it is interrupted. */
#pragma once

#include <stdbool.h>

/* Seconds on a clock that never steps back. */
double pace_now(void);

/* From now on SIGINT, SIGTERM and SIGHUP only cut waits short. A second one ends the command. */
void pace_catch_interrupts(void);

/* Returns false, at once, if the command has been interrupted. */
bool pace_sleep(double seconds);
