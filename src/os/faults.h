/* Hearing of a segmentation fault before the program's own handler does. */
#pragma once

#include "os/base.h"

#include <signal.h>

/* It runs in the signal handler. If it returns, the signal goes where it would have gone. */
typedef void FaultListener(uintptr_t address, uintptr_t instruction);

/* Puts a handler in front of the program's, unless one is there. The program may replace it at any
   time, so this is to be called often, always with one listener. Keeps errno. */
bool faults_watch(FaultListener *listener);

/* For a handler that has taken the place of `replaced`: does what the kernel would have done. */
void faults_pass_on(struct sigaction *replaced, int signal, siginfo_t *details, void *context);
