/* Running a program with an inspector preloaded, and hearing from every process that it starts. */
#pragma once

#include "preload/protocol.h"
#include "support/words.h"

#include <sys/types.h>

typedef struct Process {
  pid_t pid;
  char program[PROGRAM_NAME_SIZE];
} Process;

typedef struct Message {
  Process sender;
  Topic topic;
  const void *bytes;
  size_t length;
  int descriptor; /* or -1 */
} Message;

typedef struct Session {
  const char *library; /* as must_locate_library takes it */
  size_t depth, parameter;
  int signal; /* one that the command takes for itself and does not pass on, or zero */

  /* A sender that waits goes on when on_message returns. The other two may be NULL. */
  void *context;
  void (*on_message)(void *context, const Message *message);
  void (*on_signal)(void *context);
  void (*on_idle)(void *context); /* many times a second */

  pid_t child; /* set by session_run */
} Session;

/* Returns the program's wait status. Ends the command if the program cannot be inspected. */
int session_run(Session *session, const char *path, char **argv, Words *environment);
