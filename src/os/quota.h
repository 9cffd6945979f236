/* What this process's control groups allow it, under cgroup v1 or v2. Nothing here allocates or
   changes errno. `membership` is a file in the form of /proc/self/cgroup, and `mount` is where the
   groups are. */
#pragma once

#include "os/base.h"

/* In whole processors, at least one, or UINT_MAX for no limit. */
unsigned quota_read_cpus(const char *membership, const char *mount);

/* How many threads can run at once, by the affinity mask and the quota. */
unsigned quota_usable_cpus(void);

/* Finds the group that leaves the process least memory, and keeps its files open, since a sandbox
   may later kill whoever opens one. With no limit, it keeps only the file where one would appear.
   The first is for the process's own groups, and acts only once. */
void quota_start(void);
void quota_open(const char *membership, const char *mount);
void quota_close(void);

/* Bytes that the process can still take before that group reaches its limit, or SIZE_MAX if there
   is none. What the kernel can drop at need counts as room. The group is taken to hold at `least`
   so much, and `likely` so much if its usage cannot be read. */
size_t quota_headroom(size_t least, size_t likely);

/* What that group holds, or zero if it has no hard limit. It reads the limit afresh too. */
size_t quota_memory_used(void);

/* The tightest limit at which the process would be killed, as last read, or SIZE_MAX. */
size_t quota_memory_limit(void);
