#include "measure/trial.h"

#include "support/memory.h"
#include "support/text.h"

Entrant *trial_enter(Trial *trial, const char *name, const Contender *contender,
                     char *const *argv) {
  Entrant *entrant = APPEND(trial->entrants, trial->entrant_count);
  entrant->name = text_line(name);
  entrant->contender = *contender;
  words_add_all(&entrant->argv, argv);
  return entrant;
}
