#include "os/quota.h"

#include "os/message.h"
#include "os/probe.h"
#include "os/system.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MEMBERSHIP "/proc/self/cgroup"
#define MOUNT "/sys/fs/cgroup"

/* cgroup v1 spells "no limit" as a number near 2^63. */
#define NO_MEMORY_LIMIT ((size_t)1 << 60)

enum { PATH_BYTES = 512, TEXT_BYTES = 2048 };

/* One group's bound on a resource, or SIZE_MAX. */
typedef size_t GroupBound(const char *folder, bool unified, size_t own);

/* The number after the first `key` in the file; zero for "max", -1 or a missing one. */
static size_t read_number(const char *folder, const char *name, const char *key) {
  char path[PATH_BYTES];
  char text[TEXT_BYTES];
  text_format(path, sizeof path, "%s/%s", folder, name);
  probe_file(path, text, sizeof text);
  const char *found = strstr(text, key);
  int saved = errno;
  long number = found != NULL ? strtol(found + strlen(key), NULL, 10) : 0;
  errno = saved;
  return number > 0 ? (size_t)number : 0;
}

static size_t group_cpus(const char *folder, bool unified, size_t own) {
  (void)own;
  size_t quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", "");
  size_t period =
      unified ? read_number(folder, "cpu.max", " ") : read_number(folder, "cpu.cfs_period_us", "");
  return quota != 0 && period != 0 ? max_size(1, quota / period) : SIZE_MAX;
}

static size_t read_limit(const char *folder, const char *name) {
  size_t limit = read_number(folder, name, "");
  return limit != 0 ? limit : NO_MEMORY_LIMIT;
}

static size_t group_headroom(const char *folder, bool unified, size_t own) {
  size_t limit = unified
                     ? min_size(read_limit(folder, "memory.max"), read_limit(folder, "memory.high"))
                     : read_limit(folder, "memory.limit_in_bytes");
  if (limit >= NO_MEMORY_LIMIT) {
    return SIZE_MAX;
  }
  size_t usage = read_number(folder, unified ? "memory.current" : "memory.usage_in_bytes", "");
  size_t files =
      read_number(folder, "memory.stat", unified ? "\ninactive_file" : "\ntotal_inactive_file") +
      read_number(folder, "memory.stat", unified ? "\nactive_file" : "\ntotal_active_file");
  return excess_of(limit, max_size(own, excess_of(usage, files)));
}

static bool lists(char *controllers, const char *controller) {
  for (const char *name; (name = strsep(&controllers, ",")) != NULL;) {
    if (strcmp(name, controller) == 0) {
      return true;
    }
  }
  return false;
}

/* A group is bound by each of its ancestors, and a container may see only the topmost. */
static size_t tightest_bound(const char *membership, const char *mount, const char *controller,
                             GroupBound *bound, size_t own) {
  char text[TEXT_BYTES];
  char folder[PATH_BYTES];
  size_t tightest = SIZE_MAX;
  probe_file(membership, text, sizeof text);
  for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    bool unified = line != NULL && *controllers == '\0';
    if (line == NULL || !(unified || lists(controllers, controller))) {
      continue;
    }
    size_t root = text_format(folder, sizeof folder, "%s/%s", mount, unified ? "" : controller);
    text_format(folder + root, sizeof folder - root, "%s", strcmp(line, "/") != 0 ? line : "");
    for (char *end = strchr(folder, '\0'); end != NULL; end = strrchr(folder + root, '/')) {
      *end = '\0';
      tightest = min_size(tightest, bound(folder, unified, own));
    }
  }
  return tightest;
}

unsigned quota_read_cpus(const char *membership, const char *mount) {
  return (unsigned)min_size(tightest_bound(membership, mount, "cpu", group_cpus, 0), UINT_MAX);
}

unsigned quota_usable_cpus(void) {
  static unsigned known_quota; /* anyone, atomically */
  unsigned quota = load_relaxed(&known_quota);
  if (quota == 0) {
    quota = quota_read_cpus(MEMBERSHIP, MOUNT);
    store_relaxed(&known_quota, quota);
  }
  return (unsigned)min_size(quota, os_allowed_cpus());
}

size_t quota_read_headroom(const char *membership, const char *mount, size_t own) {
  return tightest_bound(membership, mount, "memory", group_headroom, own);
}

size_t quota_headroom(size_t own) {
  return quota_read_headroom(MEMBERSHIP, MOUNT, own);
}

static size_t group_limit(const char *folder, bool unified, size_t own) {
  (void)own;
  size_t limit = read_limit(folder, unified ? "memory.max" : "memory.limit_in_bytes");
  return limit < NO_MEMORY_LIMIT ? limit : SIZE_MAX;
}

size_t quota_memory_limit(void) {
  static size_t known; /* anyone, atomically */
  if (load_relaxed(&known) == 0) {
    store_relaxed(&known, tightest_bound(MEMBERSHIP, MOUNT, "memory", group_limit, 0));
  }
  return load_relaxed(&known);
}
