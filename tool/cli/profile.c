/* croft profile: finds out where a program's memory goes. */

#include "cli/command.h"
#include "preload/profile/request.h"
#include "process/target.h"
#include "profile/base.h"
#include "profile/launch.h"
#include "profile/summary.h"
#include "profile/watch.h"
#include "profile/write.h"
#include "support/output.h"

#include <inttypes.h>

enum { DEFAULT_INTERVAL = 256 << 10 };

static ProfileFiles files;
static const char *base_path;
static int measure_choice;
static bool is_partial, counts_mappings;
static HeapCounts budget = {UINT64_MAX, UINT64_MAX};
static WatchRequest sampling = {.seconds = -1}; /* `pid` is zero for a program that is to be run */

static void parse_pid(const Option *option, const char *value) {
  (void)option;
  sampling.pid = target_parse(value);
}

static const Option options[] = {
    {"html", "FILE", "write a page with a timeline, a flame graph and a table of sites",
     .output = &files.html},
    {"output", "FILE", "write the profile for pprof, or for a later --base", 'o',
     .output = &files.pprof},
    {"folded", "FILE", "write folded stacks for other tools; - is standard output",
     .output = &files.folded},
    {"json", "FILE", "write the totals, the sites and the timeline for a script",
     .output = &files.json},
    {"base", "FILE", "show what changed since this earlier profile", .text = &base_path},
    {"measure", "peak|allocated|end|calls", "what to rank sites by (default peak; with --pid, end)",
     .choice = &measure_choice},
    {"mmap", NULL, "count the program's own anonymous mappings too", .flag = &counts_mappings},
    {"max-peak", "SIZE", "fail if a process ever has more bytes live, by an exact count",
     .size = &budget.highest_peak, .most = INT64_MAX},
    {"max-calls", "N", "fail if the program allocates more often, by an exact count",
     .count = &budget.calls, .most = INT64_MAX},
    {"pid", "PID", "sample this running process", .parse = parse_pid},
    {"tree", NULL, "with --pid: sample its descendants too", .flag = &sampling.is_tree},
    {"seconds", "N", "with --pid: sample for this long", .seconds = &sampling.seconds,
     .allows_zero = true},
    {"interval", "SIZE", "the mean bytes between samples; 1 counts every block (default 256K)",
     .size = &sampling.interval, .least = 1, .most = GIB},
    {"top", "N", "print the N largest sites", .preset = "10", .count = &sampling.top,
     .most = UINT32_MAX},
    {"depth", "N", "keep N frames of each stack", .preset = "64", .count = &sampling.depth,
     .least = 1, .most = MAX_STACK_DEPTH},
    PARTIAL_OPTION(&is_partial),
    {0},
};

static void check_options(bool has_program) {
  static const char *const needs[2][4] = {{"seconds", "tree"}, {"mmap", "max-peak", "max-calls"}};
  bool is_running = sampling.pid != 0;
  if (is_running == has_program) {
    usage_error(is_running ? "give either --pid or a program to run, but not both"
                           : "no program to run");
  }
  for (const char *const *name = needs[is_running]; *name != NULL; name++) {
    if (command_was_given(*name)) {
      usage_error("--%s needs %s", *name, is_running ? "a program to run, not --pid" : "--pid");
    }
  }
}

static Measure chosen_measure(void) {
  static const Measure choices[] = {MEASURE_AT_PEAK, MEASURE_ALLOCATED, MEASURE_AT_END,
                                    MEASURE_CALLS};
  return sampling.pid != 0 && !command_was_given("measure") ? MEASURE_AT_END
                                                            : choices[measure_choice];
}

static bool has_budget(void) {
  return command_was_given("max-peak") || command_was_given("max-calls");
}

static uint64_t session_parameter(void) {
  return (sampling.interval != 0 ? sampling.interval : DEFAULT_INTERVAL) |
         (has_budget() ? PROFILE_EXACT : 0) | (counts_mappings ? PROFILE_MMAP : 0) |
         (sampling.measure == MEASURE_CALLS ? PROFILE_CALLS : 0);
}

static void note_lost_samples(const Profile *profile, BlindSpots *spots) {
  FOR_EACH(const ProcessProfile, heap, profile->heaps) {
    if (heap->head.lost != 0) {
      blind_spots_add(spots,
                      "%s (pid %d) had no room for %" PRIu64 " samples; try a smaller --depth",
                      heap->process.program, heap->process.pid, heap->head.lost);
    }
  }
}

static void explain_sampling(const Profile *profile, const BlindSpots *spots, const char *name) {
  if (profile->heaps->len == 0 && spots->found == NULL) {
    complain("no allocation was sampled: '%s' allocated very little; try --interval 1", name);
  } else if (sampling.measure == MEASURE_CALLS && profile->interval > 1) {
    complain("these are estimates where a thread made more than 65,536 calls");
  } else {
    summary_print_interval(profile);
  }
}

static bool check_limit(const char *option, const char *what, const char *unit, uint64_t count,
                        uint64_t limit) {
  if (command_was_given(option)) {
    complain("%s exactly %s %s%s, %s the %s that --%s allows", what,
             format_count((double)count).text, unit, plural(count),
             count > limit ? "more than" : "within", format_count((double)limit).text, option);
  }
  return count <= limit;
}

static int profile_main(char **argv) {
  check_options(argv[0] != NULL);
  Measure measure = sampling.measure = chosen_measure();
  BaseProfile base = base_path != NULL ? base_read(base_path, measure) : (BaseProfile){0};
  Session session = {.depth = sampling.depth,
                     .parameter = session_parameter(),
                     .blind_spots.are_accepted = is_partial};
  Profile *profile = profile_new();
  HeapCounts counts = {0};
  int status = 0;
  if (sampling.pid != 0) {
    watch_profile(profile, &sampling);
  } else {
    status = profile_launch(profile, &counts, &session, argv);
  }
  note_lost_samples(profile, &session.blind_spots);
  ProfileReport report = {profile, base_path != NULL ? base_compare(&base, profile, measure) : NULL,
                          measure, .warnings = session.blind_spots.found};
  bool succeeded = profile_write(&report, &files);
  if (sampling.pid == 0 || base_path != NULL) {
    summary_print(stderr, base_path != NULL ? report.comparison : profile, measure, sampling.top);
  }
  if (sampling.pid == 0) {
    explain_sampling(profile, &session.blind_spots, argv[0]);
  }
  succeeded &=
      check_limit("max-peak", "the peak was", "byte", counts.highest_peak, budget.highest_peak);
  succeeded &= check_limit("max-calls", "the program made", "call", counts.calls, budget.calls);
  session_exit(&session, status, succeeded);
}

const Command profile_command = {
    "profile",
    "Show where a program's memory is allocated",
    .usage = "[--] PROGRAM [ARGUMENT...]\n--pid PID [--tree] [--seconds N]",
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
