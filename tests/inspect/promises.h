/* What every inspector owes a correct program. `inspector` is the command up to the program. */
#pragma once

#include "support/shell.h"

static inline void assert_keeps_the_malloc_contract(const char *inspector) {
  assert_status(shell("%s inspect_tidy contract", inspector), 0);
  Outcome plain = shell("%s inspect_objects every_form exhausted", inspector);
  assert_status(plain, 0);
  assert_contains(plain.out, "bad_alloc after 1 handler");
  Outcome replaced = shell("%s inspect_replaced every_form", inspector);
  assert_status(replaced, 0);
  assert_string_equal(replaced.out, "8 calls of the program's operators\n");
}

static inline void assert_leaves_descriptors_and_signals_alone(const char *inspector) {
  Outcome inspected = shell("%s inspect_tidy surroundings", inspector);
  assert_status(inspected, 0);
  assert_contains(inspected.out, "SigCgt");
  assert_string_equal(inspected.out, shell("inspect_tidy surroundings").out);
}

static inline void assert_survives_forks_among_busy_threads(const char *inspector) {
  assert_status(shell("%s inspect_tidy sleeping_threads busy_threads forks", inspector), 0);
}

static inline void assert_runs_real_programs(const char *inspector) {
  static const char *const programs[][2] = {
      {"lua5.4 -e 't = {} for i = 1, 50000 do t[i] = i .. \"x\" end print(#t)'", "50000\n"},
      {"sqlite3 :memory: 'select count(distinct hex(value)) from generate_series(1, 9000)'",
       "9000\n"},
      {"/usr/bin/python3 -c 'import json; print(len(json.dumps([[0]] * 1000)))'", "5000\n"},
  };
  for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
    Outcome outcome = shell("%s %s", inspector, programs[i][0]);
    assert_status(outcome, 0);
    assert_string_equal(outcome.out, programs[i][1]);
  }
  Outcome collected = shell("%s --partial guile -c '(define l (map number->string (iota 99999))) "
                            "(gc) (display (length l))'",
                            inspector);
  assert_status(collected, 0);
  assert_string_equal(collected.out, "99999");
}

static inline void assert_keeps_sparse_buffers_sparse(const char *inspector) {
  assert_status(
      shell("for use in reused grown huge; do %s inspect_sparse $use || exit; done", inspector), 0);
}
