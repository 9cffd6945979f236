/* Lets a thread sit out a pause inside a system call, since the signal that stops threads would cut
   a sleep, a timeout or a long transfer short.

   A waiting thread has its registers and arguments on its stack, and touches no pointer until it
   has left the wait. It says that it waits, or no longer does, and then looks for a pause. The
   leader announces the pause, and then looks at who waits. So a thread that changes its state is
   either seen to, or stays where it is until the pause is over. */
#pragma once

#include "os/base.h"

#include <sys/types.h>

enum { WAIT_ARGUMENTS = 7 };

/* Before there is a second thread. False if there is no memory. */
bool waits_start(void);

/* Calls a function of the C library that takes only integers and pointers, as a wait. */
long waits_call(void *function, const long arguments[WAIT_ARGUMENTS]);

#define WAIT_IN(function, ...) waits_call((void *)(function), (long[WAIT_ARGUMENTS]){__VA_ARGS__})

/* Around a signal handler of the program's, which may have interrupted a wait. */
typedef struct Wait Wait;
Wait *waits_interrupt(void);
void waits_resume(Wait *wait);

/* Waits for nothing but the end of the pause. It uses no thread-local storage but errno. */
void waits_sit_out_pause(void);

/* For the leader. */
void waits_begin_pause(void);
bool waits_include(pid_t thread);
void waits_end_pause(void);
