#include "process/pace.h"

#include <glib.h>
#include <signal.h>
#include <time.h>

static volatile sig_atomic_t interrupted;

double pace_now(void) {
  return (double)g_get_monotonic_time() / G_TIME_SPAN_SECOND;
}

static void note_interrupt(int number) {
  (void)number;
  interrupted = true;
}

void pace_catch_interrupts(void) {
  struct sigaction old,
      action = {.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
  for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number != 0; number++) {
    if (sigaction(*number, NULL, &old) == 0 && old.sa_handler != SIG_IGN) {
      sigaction(*number, &action, NULL);
    }
  }
}

bool pace_sleep(double seconds) {
  if (!interrupted && seconds > 0) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
  }
  return !interrupted;
}
