/* croft profile: finds out where a program's memory goes. */

#include "profile/profile.h"
#include "cli/command.h"
#include "profile/base.h"
#include "profile/formats.h"
#include "profile/launch.h"
#include "profile/watch.h"
#include "support/format.h"
#include "support/memory.h"
#include "support/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_INTERVAL = 256 << 10 };

typedef enum ProfileFormat { FORMAT_PPROF, FORMAT_FOLDED, FORMAT_HTML, FORMAT_COUNT } ProfileFormat;

typedef struct ProfileOptions {
  const char *paths[FORMAT_COUNT], *base_path;
  Measure measure;
  bool is_partial;
  WatchRequest sampling; /* its `pid` is zero for a program that is to be started */
} ProfileOptions;

static ProfileOptions settings = {.measure = MEASURE_COUNT, .sampling.seconds = -1};

static void parse_measure(const Option *option, const char *value) {
  (void)option;
  settings.measure = g_str_equal(value, "peak")  ? MEASURE_AT_PEAK
                     : g_str_equal(value, "end") ? MEASURE_AT_END
                                                 : MEASURE_ALLOCATED;
}

static void parse_pid(const Option *option, const char *value) {
  (void)option;
  settings.sampling.pid = target_parse(value);
}

static const Option options[] = {
    {"html", "FILE", "write a page with a flame graph and a table of sites",
     .output = &settings.paths[FORMAT_HTML]},
    {"output", "FILE", "write the profile for pprof, or for a later --base", 'o',
     .output = &settings.paths[FORMAT_PPROF]},
    {"folded", "FILE", "write folded stacks for other tools; - is standard output",
     .output = &settings.paths[FORMAT_FOLDED]},
    {"base", "FILE", "show what changed since this earlier profile", .text = &settings.base_path},
    {"measure", "peak|allocated|end", "which bytes to show (default peak; with --pid, end)",
     .parse = parse_measure},
    {"pid", "PID", "sample this running process", .parse = parse_pid},
    {"seconds", "N", "with --pid: sample for this long", .seconds = &settings.sampling.seconds,
     .allows_zero = true},
    {"interval", "SIZE", "the mean bytes between samples; 1 counts every block (default 256K)",
     .size = &settings.sampling.interval, .least = 1, .most = GIB},
    {"top", "N", "print the N largest sites", .preset = "10", .count = &settings.sampling.top,
     .most = UINT32_MAX},
    {"depth", "N", "keep N frames of each stack", .preset = "64", .count = &settings.sampling.depth,
     .least = 1, .most = MAX_STACK_DEPTH},
    PARTIAL_OPTION(&settings.is_partial),
    {0},
};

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

static int profile_main(char **argv) {
  ProfileOptions request = settings;
  check_request(&request, argv[0] != NULL);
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
    status = profile_launch(&profile, &session, argv);
  }
  note_lost_samples(&profile, &session.blind_spots);
  shown = request.base_path != NULL ? base_compare(&base, &profile, request.measure) : profile;
  bool written = write_files(&request, &profile, &shown, &session.blind_spots);
  if (sampling->pid == 0 || request.base_path != NULL) {
    profile_print(stderr, &shown, request.measure, sampling->top);
  }
  if (sampling->pid == 0) {
    explain_sampling(&profile, &session.blind_spots, argv[0]);
  }
  session_exit(&session, status, written);
}

const Command profile_command = {
    "profile",
    "Show where a program's memory is allocated",
    .usage = "[--] PROGRAM [ARGUMENT...]\n--pid PID [--seconds N]",
    .description = "Runs a program on its usual allocator, samples its allocations, and prints the "
                   "places that held the most memory at the peak. For a client of libgc it also "
                   "says what holds them.\n"
                   "With --pid it samples a process that is running on Croft, and prints the "
                   "places that grew.",
    .example = "croft profile --html heap.html -- sqlite3 shop.db .dump",
    .options = {options},
    .may_lack_operands = true,
    .run = profile_main,
};
