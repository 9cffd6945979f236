#include "process/pace.h"

#include <signal.h>
#include <time.h>

static volatile sig_atomic_t interrupted;

double pace_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void note_interrupt(int number) {
  (void)number;
  interrupted = true;
}

static void catch_unless_ignored(int number) {
  struct sigaction old,
      action = {.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
  if (sigaction(number, NULL, &old) == 0 && old.sa_handler != SIG_IGN) {
    sigaction(number, &action, NULL);
  }
}

void pace_catch_interrupts(void) {
  catch_unless_ignored(SIGINT);
  catch_unless_ignored(SIGTERM);
  catch_unless_ignored(SIGHUP);
}

bool pace_sleep(double seconds) {
  if (!interrupted && seconds > 0) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
  }
  return !interrupted;
}
