/* How much processor time this process's control groups allow it. */
#pragma once

#include "os/base.h"

/* In whole processors, at least one, or UINT_MAX for no limit. `membership` is a file in the form
   of /proc/self/cgroup, and `mount` is where the groups are. */
unsigned quota_read_cpus(const char *membership, const char *mount);

/* How many threads can run at once, by the affinity mask and the quota. */
unsigned quota_usable_cpus(void);
