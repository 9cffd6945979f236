/* Running a shell command from a test, and looking at what it did. */
#pragma once

#include "support/test.h"

#include <stdbool.h>

typedef struct Outcome {
  int status; /* the exit status, or 128 + the signal that ended the shell */
  int signal; /* that signal, or 0; start the command with `exec` to see the program's own */
  char *out;  /* standard output and standard error, valid until the test program ends */
  char *err;
} Outcome;

/* Formats a command and gives it to sh, with empty input, in a folder that is this test program's
 * own and goes when it ends. The build's bin/ and tests/ lead PATH; $BUILD and $SOURCE name the
 * build and source folders. */
Outcome shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* That folder. */
const char *shell_folder(void);

/* Writes a file there. */
void shell_write(const char *name, const char *text);

/* Both skip the test, and say why, unless the shell command succeeds. The first is for what the
 * kernel or the user's rights decide. A skip by the second makes `make test` fail, since that
 * installs scripts/packages.txt. */
void require(const char *command);
void require_package(const char *package, const char *command);

/* When these fail, they print the text. */
#define assert_status(outcome, expected) check_status(outcome, expected, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)

void check_status(Outcome outcome, int expected, const char *file, int line);
void check_contains(const char *text, const char *part, bool expected, const char *file, int line);
