#include "os/quota.h"

#include "os/descriptor.h"
#include "os/file.h"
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
#define NO_LIMIT_FROM ((size_t)1 << 60)

typedef enum GroupFile {
  HARD_LIMIT,
  SOFT_LIMIT,
  USAGE,
  STATISTICS,
  KERNEL_USAGE,
  GROUP_FILES
} GroupFile;

/* Under v1, and under v2. */
static const char *const file_names[2][GROUP_FILES] = {
    {"memory.limit_in_bytes", NULL, "memory.usage_in_bytes", "memory.stat",
     "memory.kmem.usage_in_bytes"},
    {"memory.max", "memory.high", "memory.current", "memory.stat", NULL},
};
static const char *const reclaimable_names[2][3] = {
    {"total_inactive_file", "total_active_file", NULL},
    {"inactive_file", "active_file", "slab_reclaimable"},
};

typedef struct MemoryGroup {
  KeptDescriptor files[GROUP_FILES];
  bool is_unified;
  size_t
      limits[2]; /* anyone, atomically: as last read, for when the program has closed the files */
} MemoryGroup;

/* Written at the start. */
static MemoryGroup tightest = {.limits = {SIZE_MAX, SIZE_MAX}};
static size_t least_headroom;
static size_t lowest_hard_limit = SIZE_MAX; /* of the other groups */
static bool is_started;

/* SIZE_MAX for "max", -1 or nothing. */
static size_t parse_number(const char *text) {
  char *end = NULL;
  size_t number = KEEPING_ERRNO(strtoull(text, &end, 10));
  return end != text && number < NO_LIMIT_FROM ? number : SIZE_MAX;
}

/* A group's folder, with room after it for the name of a file. */
typedef struct GroupFolder {
  char path[PATH_MAX];
  size_t length;
  bool is_unified;
} GroupFolder;

static const char *path_in(GroupFolder *folder, const char *name) {
  text_format(folder->path + folder->length, PATH_MAX - folder->length, "/%s", name);
  return folder->path;
}

/* The number after the first `separator` in the file. */
static size_t read_number(GroupFolder *folder, const char *name, const char *separator) {
  char text[64];
  const char *found = name != NULL && probe_file(path_in(folder, name), text, sizeof text)
                          ? strstr(text, separator)
                          : NULL;
  return found != NULL ? parse_number(found) : SIZE_MAX;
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
static void visit_groups(const char *membership, const char *mount, const char *controller,
                         void (*visit)(GroupFolder *, void *), void *context) {
  char text[PATH_MAX];
  GroupFolder folder;
  FileLines lines = {.file = file_open(membership), .buffer = text, .capacity = sizeof text};
  for (char *line; (line = file_next_line(&lines)) != NULL;) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    folder.is_unified = line != NULL && *controllers == '\0';
    if (line == NULL || !(folder.is_unified || lists(controllers, controller))) {
      continue;
    }
    size_t root =
        text_format(folder.path, PATH_MAX, "%s/%s", mount, folder.is_unified ? "" : controller);
    text_format(folder.path + root, PATH_MAX - root, "%s", strcmp(line, "/") != 0 ? line : "");
    for (char *end = strchr(folder.path, '\0'); end != NULL;
         end = strrchr(folder.path + root, '/')) {
      folder.length = (size_t)(end - folder.path);
      visit(&folder, context);
      *end = '\0';
    }
  }
  file_close(lines.file);
}

static void lower_cpus(GroupFolder *folder, void *cpus) {
  size_t quota = read_number(folder, folder->is_unified ? "cpu.max" : "cpu.cfs_quota_us", "");
  if (quota != SIZE_MAX) {
    size_t period = folder->is_unified ? read_number(folder, "cpu.max", " ")
                                       : read_number(folder, "cpu.cfs_period_us", "");
    if (period != 0 && period != SIZE_MAX) {
      *(size_t *)cpus = clamp_size(quota / period, 1, *(size_t *)cpus);
    }
  }
}

unsigned quota_read_cpus(const char *membership, const char *mount) {
  size_t cpus = UINT_MAX;
  visit_groups(membership, mount, "cpu", lower_cpus, &cpus);
  return (unsigned)cpus;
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

static size_t reread(const MemoryGroup *group, GroupFile file, size_t otherwise) {
  char text[32];
  return descriptor_read(&group->files[file], text, sizeof text) ? parse_number(text) : otherwise;
}

static NOINLINE size_t reclaimable_bytes(const MemoryGroup *group) {
  const KeptDescriptor *kept = &group->files[STATISTICS];
  char text[160];
  FileLines lines = {.file = descriptor_is_intact(kept) ? kept->number : -1,
                     .buffer = text,
                     .capacity = sizeof text};
  size_t bytes = 0;
  for (char *value; (value = file_next_line(&lines)) != NULL;) {
    const char *name = strsep(&value, " ");
    for (size_t i = 0; value != NULL && i < COUNT_OF(reclaimable_names[0]); i++) {
      const char *wanted = reclaimable_names[group->is_unified][i];
      bytes += wanted != NULL && strcmp(name, wanted) == 0 ? parse_number(value) : 0;
    }
  }
  /* v1 has one figure for the kernel's memory. Where that is large, it is directory entries. */
  return bytes + reread(group, KERNEL_USAGE, 0);
}

/* The statistics are slow to make, and matter little to a group that is mostly empty. */
static size_t usage_in(const MemoryGroup *group, size_t limit, size_t likely) {
  size_t usage = reread(group, USAGE, likely);
  return usage > limit / 4 ? excess_of(usage, reclaimable_bytes(group)) : usage;
}

static size_t headroom_in(MemoryGroup *group, size_t least, size_t likely) {
  size_t limit = SIZE_MAX;
  for (GroupFile file = HARD_LIMIT; file <= SOFT_LIMIT; file++) {
    store_relaxed(&group->limits[file], reread(group, file, load_relaxed(&group->limits[file])));
    limit = min_size(limit, load_relaxed(&group->limits[file]));
  }
  if (limit == SIZE_MAX) {
    return SIZE_MAX;
  }
  return excess_of(limit, max_size(least, usage_in(group, limit, likely)));
}

static void close_group(MemoryGroup *group) {
  for (GroupFile file = 0; file < GROUP_FILES; file++) {
    descriptor_close(&group->files[file]);
  }
}

static void keep_if_tightest(GroupFolder *folder, void *unused) {
  (void)unused;
  const char *const *names = file_names[folder->is_unified];
  size_t hard_limit = read_number(folder, names[HARD_LIMIT], "");
  bool is_limited =
      hard_limit != SIZE_MAX || read_number(folder, names[SOFT_LIMIT], "") != SIZE_MAX;
  if (!is_limited && tightest.files[HARD_LIMIT].number != 0) {
    return;
  }
  MemoryGroup group = {.is_unified = folder->is_unified, .limits = {SIZE_MAX, SIZE_MAX}};
  for (GroupFile file = 0; file < (is_limited ? GROUP_FILES : SOFT_LIMIT); file++) {
    if (names[file] != NULL) {
      group.files[file] = descriptor_open(path_in(folder, names[file]));
    }
  }
  size_t headroom = is_limited ? headroom_in(&group, 0, 0) : SIZE_MAX;
  if (headroom <= least_headroom) {
    MemoryGroup looser = tightest;
    tightest = group;
    group = looser;
    least_headroom = headroom;
  }
  lowest_hard_limit = min_size(lowest_hard_limit, group.limits[HARD_LIMIT]);
  close_group(&group);
}

void quota_close(void) {
  close_group(&tightest);
}

void quota_open(const char *membership, const char *mount) {
  quota_close();
  is_started = true;
  tightest.limits[HARD_LIMIT] = tightest.limits[SOFT_LIMIT] = SIZE_MAX;
  least_headroom = lowest_hard_limit = SIZE_MAX;
  visit_groups(membership, mount, "memory", keep_if_tightest, NULL);
}

void quota_start(void) {
  if (!is_started) {
    quota_open(MEMBERSHIP, MOUNT);
  }
}

size_t quota_headroom(size_t least, size_t likely) {
  return headroom_in(&tightest, least, likely);
}

size_t quota_memory_used(void) {
  size_t limit = reread(&tightest, HARD_LIMIT, load_relaxed(&tightest.limits[HARD_LIMIT]));
  store_relaxed(&tightest.limits[HARD_LIMIT], limit);
  return limit != SIZE_MAX ? usage_in(&tightest, limit / 2, 0) : 0;
}

size_t quota_memory_limit(void) {
  quota_start();
  return min_size(lowest_hard_limit, load_relaxed(&tightest.limits[HARD_LIMIT]));
}
