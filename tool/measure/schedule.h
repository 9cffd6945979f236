/* Running one trial: a warm-up, then rounds in which every entrant runs once, in a random order. */
#pragma once

#include "measure/results.h"
#include "measure/trial.h"

typedef struct ScheduleRules {
  unsigned warmups;
  unsigned least_rounds, most_rounds;
  double seconds; /* between those two, no round starts that would end after this */
  double timeout; /* zero to choose one from the runs so far */
  bool show_output;
  /* Called now and then; `seconds_left` is NAN until a run has ended. With no entrant, it asks for
   * the terminal to be cleared for a message. */
  void (*progress)(void *context, const char *entrant, double seconds_left);
  void *context;
} ScheduleRules;

/* Fills in the table's rows. An interruption leaves the finished rounds. So does a failure of the
 * trial's preparation, which makes this complain and return false. */
bool schedule_run(const Trial *trial, const ScheduleRules *rules, ResultTable *table);
