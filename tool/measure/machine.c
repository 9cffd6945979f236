#include "measure/machine.h"

#include "measure/library.h"
#include "support/format.h"
#include "support/memory.h"

#include <gnu/libc-version.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Notes what stands between `before` and one of `after` in the first line that starts with `key`.
 */
static void add_from_file(Facts *facts, const char *name, const char *path, const char *key,
                          const char *before, const char *after) {
  FILE *file = fopen(path, "re");
  char line[256];
  while (file != NULL && fgets(line, sizeof line, file) != NULL) {
    char *value = strncmp(line, key, strlen(key)) == 0 ? strstr(line, before) : NULL;
    if (value != NULL) {
      value += strlen(before);
      facts_add(facts, name, strsep(&value, after));
      break;
    }
  }
  if (file != NULL) {
    fclose(file);
  }
  facts_add(facts, name, "unknown");
}

void machine_describe(Results *results) {
  char date[32];
  strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime(&(time_t){time(NULL)}));
  results->date = must_copy(date);

  Facts *facts = &results->machine;
  cpu_set_t allowed;
  bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  double cpus = known ? CPU_COUNT(&allowed) : (double)sysconf(_SC_NPROCESSORS_ONLN);
  struct utsname system;
  uname(&system);
  add_from_file(facts, "cpu", "/proc/cpuinfo", "model name", ": ", "\n");
  facts_add(facts, "cpus", format_count(cpus).text);
  facts_add(facts, "architecture", system.machine);
  facts_add(facts, "memory", format_bytes((double)sysconf(_SC_PHYS_PAGES) * getpagesize()).text);
  facts_add(facts, "kernel", system.release);
  add_from_file(facts, "huge_pages", "/sys/kernel/mm/transparent_hugepage/enabled", "", "[", "]");
  facts_add(&results->libraries, "glibc", gnu_get_libc_version());
  facts_add(&results->libraries, "croft", CROFT_VERSION);
}

void machine_describe_contender(Results *results, const Contender *contender) {
  if (contender->kind == CONTENDER_LIBRARY &&
      facts_get(&results->libraries, contender->base) == NULL) {
    char *version =
        library_version(contender->allocator != NULL ? contender->allocator : contender->collector);
    facts_add(&results->libraries, contender->base, version);
    free(version);
  }
}
