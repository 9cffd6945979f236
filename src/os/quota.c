#include "os/quota.h"

#include "os/message.h"
#include "os/probe.h"
#include "os/system.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 512 };

/* The file's first two numbers; zero for "max", -1 or a missing one. */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
  char path[PATH_BYTES];
  char text[64];
  char *rest = text;
  text_format(path, sizeof path, "%s/%s", folder, name);
  probe_file(path, text, sizeof text);
  for (int i = 0; i < 2; i++) {
    long number = strtol(rest, &rest, 10);
    numbers[i] = number > 0 ? number : 0;
  }
}

static size_t group_limit(const char *folder, bool unified) {
  long quota[2];
  read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
  if (!unified) {
    long period[2];
    read_numbers(folder, "cpu.cfs_period_us", period);
    quota[1] = period[0];
  }
  return quota[0] != 0 && quota[1] != 0 ? max_size(1, (size_t)(quota[0] / quota[1])) : UINT_MAX;
}

/* A group is bound by each of its ancestors, and a container may see only the topmost. */
static size_t lineage_limit(const char *mount, const char *group, bool unified) {
  char folder[PATH_BYTES];
  size_t root = text_format(folder, sizeof folder, "%s%s", mount, unified ? "" : "/cpu");
  text_format(folder + root, sizeof folder - root, "%s", group);
  size_t limit = group_limit(folder, unified);
  for (char *slash; (slash = strrchr(folder + root, '/')) != NULL;) {
    *slash = '\0';
    limit = min_size(limit, group_limit(folder, unified));
  }
  return limit;
}

static bool lists_cpu(char *controllers) {
  for (const char *name; (name = strsep(&controllers, ",")) != NULL;) {
    if (strcmp(name, "cpu") == 0) {
      return true;
    }
  }
  return false;
}

unsigned quota_read_cpus(const char *membership, const char *mount) {
  char text[2048];
  probe_file(membership, text, sizeof text);
  size_t limit = UINT_MAX;
  for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line != NULL) {
      bool unified = *controllers == '\0';
      if (unified || lists_cpu(controllers)) {
        limit = min_size(limit, lineage_limit(mount, line, unified));
      }
    }
  }
  return (unsigned)limit;
}

unsigned quota_usable_cpus(void) {
  static unsigned known_quota; /* anyone, atomically */
  unsigned quota = load_relaxed(&known_quota);
  if (quota == 0) {
    quota = quota_read_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
    store_relaxed(&known_quota, quota);
  }
  return (unsigned)min_size(quota, os_allowed_cpus());
}
