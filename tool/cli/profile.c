/* croft profile: finds out where a program's memory goes. */

#include "profile/profile.h"
#include "cli/command.h"
#include "profile/base.h"
#include "profile/formats.h"
#include "profile/launch.h"
#include "profile/watch.h"
#include "support/format.h"
#include "support/memory.h"
#include "support/options.h"
#include "support/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: croft profile [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
    "       croft profile [OPTION...] --pid PID [--seconds N]\n"
    "\n"
    "Runs a program on its usual allocator, samples its allocations, and prints the places that\n"
    "held the most memory at the peak. For a client of libgc it also says what holds them.\n"
    "With --pid it samples a process that is running on Croft, and prints the places that grew.\n"
    "\n"
    "Options:\n"
    "  --html FILE        write a page with a flame graph and a table of sites\n"
    "  -o, --output FILE  write the profile for pprof, or for a later --base\n"
    "  --folded FILE      write folded stacks for other tools; - is standard output\n"
    "  --base FILE        show what changed since this earlier profile\n"
    "  --measure peak|allocated|end\n"
    "                     which bytes to show (peak; with --pid, end)\n"
    "  --pid PID          sample this running process\n"
    "  --seconds N        with --pid: sample for this long\n"
    "  --interval SIZE    the mean bytes between samples (256K); 1 counts every block\n"
    "  --top N            print the N largest sites (10)\n"
    "  --depth N          keep N frames of each stack (64)\n"
    "  --partial          " PARTIAL_HELP "  -h, --help         print this help\n"
    "\n"
    "Example:\n"
    "  croft profile --html heap.html -- sqlite3 shop.db .dump\n";

enum { DEFAULT_INTERVAL = 256 << 10, DEFAULT_TOP = 10, PROFILE_DEPTH = 64 };

typedef enum ProfileFormat { FORMAT_PPROF, FORMAT_FOLDED, FORMAT_HTML, FORMAT_COUNT } ProfileFormat;

typedef struct ProfileOptions {
  const char *paths[FORMAT_COUNT], *base_path;
  Measure measure;
  bool is_partial;
  WatchRequest sampling; /* its `pid` is zero for a program that is to be started */
} ProfileOptions;

static double parse_seconds(const char *text) {
  return strcmp(text, "0") == 0 ? 0 : option_duration("--seconds", text);
}

static void check_request(ProfileOptions *request, bool has_program) {
  bool is_running = request->sampling.pid != 0;
  if (is_running && has_program) {
    usage_error("give either --pid or a program to run, but not both");
  }
  if (!is_running && !has_program) {
    usage_error("no program to run");
  }
  if (!is_running && request->sampling.seconds >= 0) {
    usage_error("--seconds needs --pid");
  }
  if (request->measure == MEASURE_COUNT) {
    request->measure = is_running ? MEASURE_AT_END : MEASURE_AT_PEAK;
  }
}

static ProfileOptions read_options(int argc, char **argv) {
  enum { FOLDED = 256, HTML, BASE, MEASURE, PID, SECONDS, INTERVAL, TOP, DEPTH, PARTIAL };
  static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                          {"folded", required_argument, NULL, FOLDED},
                                          {"html", required_argument, NULL, HTML},
                                          {"base", required_argument, NULL, BASE},
                                          {"measure", required_argument, NULL, MEASURE},
                                          {"pid", required_argument, NULL, PID},
                                          {"seconds", required_argument, NULL, SECONDS},
                                          {"interval", required_argument, NULL, INTERVAL},
                                          {"top", required_argument, NULL, TOP},
                                          {"depth", required_argument, NULL, DEPTH},
                                          {"partial", no_argument, NULL, PARTIAL},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  static const char *const measures[MEASURE_COUNT + 1] = {
      [MEASURE_ALLOCATED] = "allocated", [MEASURE_AT_END] = "end", [MEASURE_AT_PEAK] = "peak"};
  ProfileOptions request = {
      .measure = MEASURE_COUNT,
      .sampling = {.seconds = -1, .depth = PROFILE_DEPTH, .top = DEFAULT_TOP}};
  for (int option; (option = next_option(argc, argv, "+ho:", options)) != -1;) {
    switch (option) {
    case 'o':
      output_check(request.paths[FORMAT_PPROF] = optarg);
      break;
    case FOLDED:
      output_check(request.paths[FORMAT_FOLDED] = optarg);
      break;
    case HTML:
      output_check(request.paths[FORMAT_HTML] = optarg);
      break;
    case BASE:
      request.base_path = optarg;
      break;
    case MEASURE:
      request.measure = (Measure)option_choice("--measure", optarg, measures);
      break;
    case PID:
      request.sampling.pid = target_parse(optarg);
      break;
    case SECONDS:
      request.sampling.seconds = parse_seconds(optarg);
      break;
    case INTERVAL:
      request.sampling.interval = option_size("--interval", optarg, 1, GIB);
      break;
    case TOP:
      request.sampling.top = option_count("--top", optarg, 0, UINT32_MAX);
      break;
    case DEPTH:
      request.sampling.depth = option_count("--depth", optarg, 1, MAX_STACK_DEPTH);
      break;
    case PARTIAL:
      request.is_partial = true;
      break;
    default:
      fputs(help, stdout);
      exit(EXIT_SUCCESS);
    }
  }
  check_request(&request, optind != argc);
  return request;
}

/* The pprof file is never a comparison, so that it can be the next base. */
static bool write_files(const ProfileOptions *request, const Profile *profile, const Profile *shown,
                        const BlindSpots *spots) {
  bool written = true;
  for (ProfileFormat format = 0; format < FORMAT_COUNT; format++) {
    const char *path = request->paths[format];
    FILE *file = path == NULL ? NULL : output_open(path);
    if (file != NULL && format == FORMAT_PPROF) {
      pprof_write(file, profile);
    } else if (file != NULL && format == FORMAT_FOLDED) {
      folded_write(file, shown, request->measure);
    } else if (file != NULL) {
      profile_write_html(file, shown, request->measure, &spots->found);
    }
    written &= path == NULL || (file != NULL && output_close(file, path));
  }
  return written;
}

static void note_lost_samples(const Profile *profile, BlindSpots *spots) {
  for (size_t i = 0; i < profile->process_count; i++) {
    const ProcessProfile *heap = &profile->processes[i];
    if (heap->log.log->lost != 0) {
      blind_spots_add(spots,
                      "%s (pid %d) had no room for %" PRIu64 " samples; try a smaller --depth",
                      heap->process.program, heap->process.pid, heap->log.log->lost);
    }
  }
}

static void explain_sampling(const Profile *profile, const BlindSpots *spots, const char *name) {
  if (profile->process_count == 0 && spots->found.count == 0) {
    complain("no allocation was sampled: '%s' allocated very little; try --interval 1", name);
  } else if (profile->process_count != 0 && profile->interval > 1) {
    complain("these are estimates, from a sample for every %s allocated",
             format_bytes((double)profile->interval).text);
  }
}

static int profile_main(int argc, char **argv) {
  ProfileOptions request = read_options(argc, argv);
  const WatchRequest *sampling = &request.sampling;
  static BaseProfile base;
  if (request.base_path != NULL) {
    base = base_read(request.base_path, request.measure);
  }
  static Profile profile, shown;
  Session session = {.depth = sampling->depth,
                     .parameter = sampling->interval != 0 ? sampling->interval : DEFAULT_INTERVAL,
                     .blind_spots.are_accepted = request.is_partial};
  int status = 0;
  if (sampling->pid != 0) {
    watch_profile(&profile, sampling);
  } else {
    status = profile_launch(&profile, &session, argv + optind);
  }
  note_lost_samples(&profile, &session.blind_spots);
  shown = request.base_path != NULL ? base_compare(&base, &profile, request.measure) : profile;
  bool written = write_files(&request, &profile, &shown, &session.blind_spots);
  if (sampling->pid == 0 || request.base_path != NULL) {
    profile_print(stderr, &shown, request.measure, sampling->top);
  }
  if (sampling->pid == 0) {
    explain_sampling(&profile, &session.blind_spots, argv[optind]);
  }
  session_exit(&session, status, written);
}

const Command profile_command = {"profile", "Show where a program's memory is allocated", 60,
                                 profile_main};
