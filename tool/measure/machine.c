#include "measure/machine.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/locate.h"

#include <gnu/libc-version.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Notes the first group of the pattern's first match in the file. */
static void add_from_file(json_t *facts, const char *name, const char *path, const char *pattern) {
  g_autofree char *text = NULL;
  g_file_get_contents(path, &text, NULL, NULL);
  g_auto(GStrv) pieces = g_regex_split_simple(pattern, text != NULL ? text : "", G_REGEX_RAW, 0);
  facts_add(facts, name, g_strv_length(pieces) > 1 ? pieces[1] : "unknown");
}

void machine_describe(Results *results) {
  g_autoptr(GDateTime) now = g_date_time_new_now_utc();
  results->date = g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
  results->libraries =
      json_pack("{ss ss}", "glibc", gnu_get_libc_version(), "croft", CROFT_VERSION);

  json_t *facts = results->machine = json_object();
  cpu_set_t allowed;
  bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  double cpus = known ? CPU_COUNT(&allowed) : (double)sysconf(_SC_NPROCESSORS_ONLN);
  struct utsname system;
  uname(&system);
  add_from_file(facts, "cpu", "/proc/cpuinfo", "model name\\s*: (.*)");
  facts_add(facts, "cpus", format_count(cpus).text);
  facts_add(facts, "architecture", system.machine);
  facts_add(facts, "memory", format_bytes((double)sysconf(_SC_PHYS_PAGES) * getpagesize()).text);
  facts_add(facts, "kernel", system.release);
  add_from_file(facts, "huge_pages", "/sys/kernel/mm/transparent_hugepage/enabled", "\\[(.*)]");
}

/* Loads the library into a helper and asks it; failing that, gives its real file name. */
void machine_describe_contender(Results *results, const Contender *contender) {
  if (contender->kind != CONTENDER_LIBRARY ||
      json_object_get(results->libraries, contender->base)) {
    return;
  }
  const char *path = contender->allocator != NULL ? contender->allocator : contender->collector;
  g_auto(GStrv) environment = NULL;
  environment_preload(&environment, path);
  const char *argv[] = {must_locate_library("croft/croft-stopwatch"), "--library-version", NULL};
  g_autofree char *version = child_output((char **)argv, environment, NULL);
  g_autofree char *file = realpath(path, NULL);
  g_autofree char *name = g_strconcat("file ", basename(file != NULL ? file : path), NULL);
  facts_add(results->libraries, contender->base, version[0] != '\0' ? version : name);
}
