/* croft run: becomes a program, with Croft in charge of its memory. */

#include "cli/command.h"
#include "leaks/check.h"
#include "measure/takeover.h"
#include "support/child.h"
#include "support/environment.h"
#include "symbols/program.h"

#include <stdlib.h>

typedef struct RunOptions {
  Takeover takeover;
  bool stats, partial;
  size_t check_level; /* zero without --check */
} RunOptions;

static RunOptions request;

static void choose_takeover(Takeover takeover) {
  if (request.takeover != TAKEOVER_BOTH && request.takeover != takeover) {
    usage_error("%s cannot be combined with%s", takeover_options(request.takeover) + 1,
                takeover_options(takeover));
  }
  request.takeover = takeover;
}

static void parse_only(const Option *option, const char *value) {
  (void)option;
  choose_takeover(g_str_equal(value, "malloc") ? TAKEOVER_MALLOC : TAKEOVER_GC);
}

static void parse_collect(const Option *option, const char *value) {
  (void)option;
  choose_takeover(value != NULL ? TAKEOVER_COLLECT_ONLY : TAKEOVER_COLLECT);
}

static void parse_check(const Option *option, const char *value) {
  (void)option;
  request.check_level = value != NULL ? (size_t)g_ascii_digit_value(value[0]) : 1;
}

static const Option options[] = {
    {"only", "malloc|gc", "replace only the allocator, or only the collector", .parse = parse_only},
    {"stats", NULL, "print a summary at exit, and each collection as it happens",
     .flag = &request.stats},
    {"collect", "[=only]",
     "serve malloc from the collector, so that leaked blocks are reused; 'only' also ignores free",
     .parse = parse_collect},
    {"check", "[=1|2|3]",
     "catch double frees, overruns and writes after free; level 2 also sweeps the whole heap as "
     "the program goes, and level 3 does so at every call",
     .parse = parse_check},
    {"partial", NULL, "with --check: succeed even if some memory cannot be seen",
     .flag = &request.partial},
    {0},
};

static void check_request(void) {
  if (request.check_level != 0 && (request.stats || request.takeover != TAKEOVER_BOTH)) {
    usage_error("--check cannot be combined with%s",
                request.stats ? " --stats" : takeover_options(request.takeover));
  }
  if (request.partial && request.check_level == 0) {
    usage_error("--partial needs --check");
  }
}

static int run_main(char **argv) {
  check_request();
  char *path = must_find_program(argv[0]);
  g_auto(GStrv) environment = g_get_environ();
  if (request.check_level != 0) {
    check_run(request.check_level, request.partial, path, argv, &environment);
  }
  const char *obstacle = program_preload_obstacle(path);
  if (obstacle != NULL) {
    complain("%s %s, so Croft cannot take effect on it", argv[0], obstacle);
  }

  if (request.stats) {
    environment_add_croft_option(&environment, "stats=1");
  }
  takeover_apply(request.takeover, path, &environment);
  child_exec(path, argv, environment);
}

const Command run_command = {
    "run",
    "Run a program on Croft",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .description = "Runs a program with Croft in place of malloc and, if it uses that, of libgc. "
                   "Its exit status, signals and descriptors are its own, and the programs that it "
                   "starts use Croft too.\n"
                   "Settings go in the variable CROFT_OPTIONS.",
    .example = "CROFT_OPTIONS=limit=2G croft run --stats -- ./server",
    .options = {options},
    .run = run_main,
};
