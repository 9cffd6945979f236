/* What this process's control groups allow it, under cgroup v1 or v2. Nothing here allocates or
   changes errno. `membership` is a file in the form of /proc/self/cgroup, and `mount` is where the
   groups are. */
#pragma once

#include "os/base.h"

/* In whole processors, at least one, or UINT_MAX for no limit. */
unsigned quota_read_cpus(const char *membership, const char *mount);

/* How many threads can run at once, by the affinity mask and the quota. */
unsigned quota_usable_cpus(void);

/* Bytes that the process can still take before a group reaches its limit, or SIZE_MAX if there is
   none. A group is taken to hold at least `own` bytes; files that it caches count as room. */
size_t quota_read_headroom(const char *membership, const char *mount, size_t own);
size_t quota_headroom(size_t own);

/* The tightest limit on memory when it was first asked for, or SIZE_MAX. */
size_t quota_memory_limit(void);
