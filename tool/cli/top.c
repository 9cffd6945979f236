/* croft top: shows where a running process's memory is. */

#include "cli/command.h"
#include "process/pace.h"
#include "process/request.h"
#include "support/options.h"
#include "support/output.h"
#include "top/view.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
    "Usage: croft top [OPTION...] PID\n"
    "\n"
    "Shows where the memory of a process that runs on Croft is, which sizes hold most of it, and\n"
    "how each has changed. It refreshes until you interrupt it or the process ends.\n"
    "\n"
    "Options:\n"
    "  --every TIME  the time between readings (1s)\n"
    "  --count N     end after N readings\n"
    "  --json FILE   write one reading and end; - is standard output\n"
    "  -h, --help    print this help\n"
    "\n"
    "Example:\n"
    "  croft top $(pidof redis-server)\n";

/* Rates need some time, but the first reading should not keep the user waiting. */
#define FIRST_SECONDS 0.25
#define LATER_SECONDS 1.0

typedef struct TopOptions {
  pid_t pid;
  double first, later; /* the seconds before each reading */
  uint64_t count;
  const char *json_path;
} TopOptions;

static TopOptions read_options(int argc, char **argv) {
  enum { EVERY = 256, COUNT, JSON };
  static const struct option options[] = {{"every", required_argument, NULL, EVERY},
                                          {"count", required_argument, NULL, COUNT},
                                          {"json", required_argument, NULL, JSON},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  TopOptions request = {.first = FIRST_SECONDS, .later = LATER_SECONDS};
  for (int option; (option = next_option(argc, argv, "h", options)) != -1;) {
    switch (option) {
    case EVERY:
      request.first = request.later = option_duration("--every", optarg);
      break;
    case COUNT:
      request.count = option_count("--count", optarg, 1, UINT32_MAX);
      break;
    case JSON:
      output_check(request.json_path = optarg);
      break;
    default:
      fputs(help, stdout);
      exit(EXIT_SUCCESS);
    }
  }
  if (request.json_path != NULL && request.count > 1) {
    usage_error("--json writes one reading, so it cannot go with --count");
  }
  request.pid = target_parse_operand(argc - optind, argv + optind);
  return request;
}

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

static int top_main(int argc, char **argv) {
  TopOptions request = read_options(argc, argv);
  Target target = target_open(request.pid);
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
         count_until(&view, latest.time + (taken == 0 ? request.first : request.later))) {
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

const Command top_command = {"top", "Show where a running process's memory is", 62, top_main};
