/* croft profile: finds out where a program's memory goes. */

#include "inspect/profile.h"
#include "commands/command.h"
#include "support/child.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/message.h"
#include "support/options.h"
#include "support/output.h"
#include "support/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

static const char help[] =
    "Usage: croft profile [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program on its usual allocator, samples its allocations, and prints the places that\n"
    "held the most memory at the peak.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE  write the profile for pprof\n"
    "  --folded FILE      write folded stacks for a flame graph; - is standard output\n"
    "  --measure peak|allocated|end\n"
    "                     which bytes the folded stacks count (peak)\n"
    "  --interval SIZE    the mean bytes between samples (256K); 1 counts every block\n"
    "  --top N            print the N largest sites (10)\n"
    "  --depth N          keep N frames of each stack (64)\n"
    "  -h, --help         print this help\n"
    "\n"
    "Example:\n"
    "  croft profile -o heap.pb.gz -- sqlite3 shop.db .dump\n";

enum { DEFAULT_INTERVAL = 256 << 10, DEFAULT_TOP = 10, PROFILE_DEPTH = 64 };

typedef struct Request {
  const char *pprof_path, *folded_path;
  Measure measure;
  size_t interval, top, depth;
} Request;

static Request read_options(int argc, char **argv) {
  enum { FOLDED = 256, MEASURE, INTERVAL, TOP, DEPTH };
  static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                          {"folded", required_argument, NULL, FOLDED},
                                          {"measure", required_argument, NULL, MEASURE},
                                          {"interval", required_argument, NULL, INTERVAL},
                                          {"top", required_argument, NULL, TOP},
                                          {"depth", required_argument, NULL, DEPTH},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  static const char *const measures[MEASURE_COUNT + 1] = {
      [MEASURE_ALLOCATED] = "allocated", [MEASURE_AT_END] = "end", [MEASURE_AT_PEAK] = "peak"};
  Request request = {NULL, NULL, MEASURE_AT_PEAK, DEFAULT_INTERVAL, DEFAULT_TOP, PROFILE_DEPTH};
  for (int option; (option = next_option(argc, argv, "+ho:", options)) != -1;) {
    switch (option) {
    case 'o':
      output_check(request.pprof_path = optarg);
      break;
    case FOLDED:
      output_check(request.folded_path = optarg);
      break;
    case MEASURE:
      request.measure = (Measure)option_choice("--measure", optarg, measures);
      break;
    case INTERVAL:
      request.interval = option_size("--interval", optarg, 1, GIB);
      break;
    case TOP:
      request.top = option_count("--top", optarg, 0, UINT32_MAX);
      break;
    case DEPTH:
      request.depth = option_count("--depth", optarg, 1, MAX_STACK_DEPTH);
      break;
    default:
      fputs(help, stdout);
      exit(EXIT_SUCCESS);
    }
  }
  if (optind == argc) {
    usage_error("no program to run");
  }
  return request;
}

static void add_shared_log(Profile *profile, const Message *message) {
  struct stat file;
  void *log = fstat(message->descriptor, &file) != 0
                  ? MAP_FAILED
                  : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, message->descriptor, 0);
  if (log == MAP_FAILED) {
    complain("cannot read the profile of %s (pid %d): %s", message->sender.program,
             message->sender.pid, strerror(errno));
    return;
  }
  profile_add_process(profile, &message->sender, log, (size_t)file.st_size, "");
}

static void on_message(void *profile, const Message *message) {
  if (message->topic == TOPIC_PROFILE) {
    add_shared_log(profile, message);
  }
}

static void on_idle(void *profile) {
  profile_catch_up(profile);
}

static uint64_t nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool write_files(const Request *request, const Profile *profile) {
  bool written = true;
  if (request->pprof_path != NULL) {
    FILE *file = output_open(request->pprof_path);
    if (file != NULL) {
      profile_write_pprof(file, profile);
    }
    written = file != NULL && output_close(file, request->pprof_path);
  }
  if (request->folded_path != NULL) {
    FILE *file = output_open(request->folded_path);
    if (file != NULL) {
      profile_write_folded(file, profile, request->measure);
    }
    written = file != NULL && output_close(file, request->folded_path) && written;
  }
  return written;
}

static int profile_main(int argc, char **argv) {
  Request request = read_options(argc, argv);
  char *path = must_find_program(argv[optind]);
  Words environment = environment_inherit();
  static Profile profile;
  profile = (Profile){.interval = request.interval, .start = nanoseconds(CLOCK_REALTIME)};
  Session session = {.library = "croft/libcroft-profile.so",
                     .depth = request.depth,
                     .parameter = request.interval,
                     .context = &profile,
                     .on_message = on_message,
                     .on_idle = on_idle};
  uint64_t start = nanoseconds(CLOCK_MONOTONIC);
  int status = session_run(&session, path, argv + optind, &environment);
  profile.duration = nanoseconds(CLOCK_MONOTONIC) - start;
  words_free(&environment);
  free(path);

  profile_finish(&profile);
  bool written = write_files(&request, &profile);
  profile_print(stderr, &profile, request.top);
  if (profile.process_count == 0) {
    complain("no allocation was sampled: '%s' allocated very little (try --interval 1), or has a "
             "malloc of its own",
             argv[optind]);
  } else if (request.interval > 1) {
    complain("these are estimates, from a sample for every %s allocated",
             format_bytes((double)request.interval).text);
  }
  if (!written && status == 0) {
    return EXIT_FAILURE;
  }
  child_exit_like(status);
}

const Command profile_command = {"profile", "Show where a program's memory is allocated", 60,
                                 profile_main};
