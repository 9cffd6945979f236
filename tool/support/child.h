/* Running the user's program in the foreground, as if the command were not there. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Becomes the program. If that fails, says why and exits as a shell does, with 126 or 127. */
_Noreturn void child_exec(const char *path, char *const *argv, GStrv environment);

/* As fork, but the child gets `signal` when the command ends. A failure ends the command. */
pid_t child_fork(int signal);

/* Starts the program with the command's descriptors. Until it is reaped, signals that other
 * processes send to the command go on to it; the terminal's reach it by themselves. One at a time.
 */
pid_t child_start(const char *path, char *const *argv, GStrv environment);

/* Does not wait: true, with the wait status, once it has ended. */
bool child_poll(pid_t child, int *status);

/* Runs a helper with no input and its errors hidden, and returns what it printed, which the caller
 * frees. `status` may be NULL. */
char *child_output(char **argv, GStrv environment, int *status);

/* Ends the command as the child ended: with the same exit status, or by the same signal. */
_Noreturn void child_exit_like(int status);

/* "exited with status 3", "was killed by SIGSEGV". The caller frees it. */
char *child_describe_status(int status);
