/* croft replay: compares allocators on the calls of a trace. */

#include "bench/catalogue.h"
#include "cli/comparison.h"
#include "support/format.h"
#include "support/lists.h"
#include "support/locate.h"
#include "support/output.h"
#include "support/text.h"
#include "trace/replay/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t chosen_pid;

static const Option options[] = {
    {"process", "PID", "replay this process (default: the one that allocates most)", 'p',
     .count = &chosen_pid, .least = 1, .most = INT64_MAX},
    {0},
};

/* It has no name, so nothing is left behind however the command ends. */
static FILE *temporary_file(void) {
  const char *folder = g_get_tmp_dir();
  g_autofree char *path = g_build_filename(folder, "croft-replay-XXXXXX", NULL);
  int descriptor = mkostemp(path, O_CLOEXEC);
  FILE *file = descriptor < 0 || unlink(path) != 0 ? NULL : fdopen(descriptor, "w+b");
  if (file == NULL) {
    fail(EXIT_USAGE, "cannot make a temporary file in '%s': %s", folder, strerror(errno));
  }
  return file;
}

/* A pipe is copied, since the trace is read more than once. */
static FILE *open_for_rereading(const char *path) {
  FILE *file = input_open(path);
  if (ftell(file) == 0) {
    return file;
  }
  FILE *copy = temporary_file();
  char chunk[BUFSIZ];
  for (size_t count; !ferror(copy) && (count = fread(chunk, 1, sizeof chunk, file)) > 0;) {
    fwrite(chunk, 1, count, copy);
  }
  if (ferror(file) || ferror(copy) || fflush(copy) != 0) {
    fail(EXIT_FAILURE, "cannot copy '%s' to a temporary file: %s", path, strerror(errno));
  }
  return copy;
}

static GArray *enter_contenders(FILE *script) {
  g_autoptr(GArray) contenders = comparison.with != NULL
                                     ? contenders_parse(comparison.with, classic_names)
                                     : contenders_installed(LIST_ALLOCATORS);
  g_autofree char *script_path = g_strdup_printf("/proc/%d/fd/%d", getpid(), fileno(script));
  GArray *entrants = g_array_new(FALSE, FALSE, sizeof(Entrant));
  FOR_EACH_ITEM(const Contender, each, contenders) {
    if (each->collector != NULL && each->allocator == NULL) {
      usage_error("'%s' is a collector, and a trace has only malloc's calls", each->name);
    }
    const char *argv[] = {must_locate_library("croft/croft-player"), script_path,
                          each->kind == CONTENDER_MODEL ? each->base : NULL, NULL};
    Entrant entrant = {each->name, *each, .argv = g_strdupv((char **)argv)};
    g_array_append_val(entrants, entrant);
  }
  return entrants;
}

static int replay_main(char **operands) {
  FILE *script = temporary_file();
  Trial trial = {.table.workload = text_line(operands[0]),
                 .entrants = enter_contenders(script),
                 .reports_figures = true};
  script_write(script, open_for_rereading(operands[0]), operands[0], chosen_pid);
  return comparison_run(&trial, 1);
}

const Command replay_command = {
    "replay",
    "Compare allocators on a trace",
    .usage = "FILE",
    .description =
        "Makes the calls of an allocation trace on each allocator, with its threads and the "
        "hand-overs between them, and compares time, memory and wastage. The classic allocators "
        "take part when --with names them: bsd, gnu, csri, lea.\n" TRACE_FILE_HELP,
    .options = {options, comparison_options, output_options},
    .operands = OPERANDS_FILE,
    .noun = "trace",
    .run = replay_main,
    .append = comparison_describe_contenders,
};
