/* Running a program with an inspector preloaded, and hearing from every process that it starts. */
#pragma once

#include "session/blind_spots.h"

typedef struct Session {
  const char *library; /* as must_locate_library takes it */
  size_t depth, parameter;
  int signal; /* one that the command takes for itself and does not pass on, or zero */

  /* A sender that waits goes on when on_message returns. Any of the three may be NULL. */
  void *context;
  void (*on_message)(void *context, const Message *message);
  void (*on_signal)(void *context);
  double (*on_time)(void *context); /* returns the seconds until it is to be called again */

  BlindSpots blind_spots;
  bool outlasts_contact; /* the inspector's results do not depend on reaching the command */

  pid_t child; /* set by session_run */
} Session;

/* Ends the command if no inspector can be loaded into the program. */
void session_check_program(const char *path, const char *name);

/* Checks that too, and returns the program's wait status. */
int session_run(Session *session, const char *path, char **argv, GStrv *environment);

/* Ends the command as the program ended, but with a failure in place of a success if there were
 * blind spots, or if the command's own work did not `succeed`. */
_Noreturn void session_exit(const Session *session, int status, bool succeeded);
