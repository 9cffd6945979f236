/* croft top: shows where a running process's memory is. */

#include "cli/command.h"
#include "process/pace.h"
#include "process/request.h"
#include "support/output.h"
#include "top/view.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Rates need some time, but the first reading should not keep the user waiting. */
#define FIRST_SECONDS 0.25

typedef struct TopOptions {
  double every;
  uint64_t count;
  const char *json_path;
} TopOptions;

static TopOptions request;

static const Option options[] = {
    {"every", "TIME", "the time between readings", .preset = "1s", .seconds = &request.every},
    {"count", "N", "end after N readings", .count = &request.count, .least = 1, .most = UINT32_MAX},
    {"json", "FILE", "write one reading and end; - is standard output",
     .output = &request.json_path},
    {0},
};

/* The process adds up what it allocates only on request. */
static bool beat(const View *view, uint64_t number) {
  const Copies *allocators = &view->presence->allocators;
  bool alive = true;
  for (size_t i = 0; i < allocators->count; i++) {
    alive = REQUEST_SET(view->target, allocators->addresses[i], counting_beat, number) && alive;
  }
  return alive;
}

/* Returns false if the command is interrupted. */
static bool count_until(const View *view, double deadline) {
  while (pace_now() < deadline && beat(view, request_number())) {
    if (!pace_sleep(fmin(BEAT_SECONDS, deadline - pace_now()))) {
      return false;
    }
  }
  return true;
}

static int write_json(const View *view, const char *path) {
  FILE *file = output_open(path);
  if (file != NULL) {
    view_write_json(file, view);
  }
  return file != NULL && output_close(file, path) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void show(const View *view, bool is_first) {
  static const char clear_screen[] = "\033[H\033[J";
  fputs(isatty(STDOUT_FILENO) ? clear_screen : is_first ? "" : "\n", stdout);
  view_print(stdout, view);
  fflush(stdout);
}

static int top_main(char **operands) {
  if (request.json_path != NULL && request.count > 1) {
    usage_error("--json writes one reading, so it cannot go with --count");
  }
  double first_wait = command_was_given("every") ? request.every : FIRST_SECONDS;
  Target target = target_open(target_parse_operand((int)g_strv_length(operands), operands));
  CroftInstances presence = notes_find(&target);
  static Reading first, previous, latest;
  View view = {&target, &presence, &first, &previous, &latest};
  if (!reading_take(&target, &presence, &first)) {
    request_fail(&target);
  }
  latest = first;
  pace_catch_interrupts();
  uint64_t taken = 0, wanted = request.json_path != NULL ? 1 : request.count;
  while ((wanted == 0 || taken < wanted) && !ferror(stdout) &&
         count_until(&view, latest.time + (taken == 0 ? first_wait : request.every))) {
    previous = latest;
    if (!reading_take(&target, &presence, &latest)) {
      if (taken == 0) {
        request_fail(&target);
      }
      complain("%s has ended, or has become another program", target.label);
      break;
    }
    if (request.json_path == NULL) {
      show(&view, taken == 0);
    }
    taken++;
  }
  beat(&view, 0);
  if (request.json_path != NULL) {
    return taken == 0 ? EXIT_FAILURE : write_json(&view, request.json_path);
  }
  return EXIT_SUCCESS;
}

const Command top_command = {
    "top",
    "Show where a running process's memory is",
    .usage = "PID",
    .description =
        "Shows where the memory of a process that runs on Croft is, which sizes hold most of it, "
        "and how each has changed. It refreshes until you interrupt it or the process ends.",
    .example = "croft top $(pidof redis-server)",
    .options = {options},
    .operands = OPERANDS_OTHER,
    .run = top_main,
};
