/* The processes descended from this one, which must be their subreaper. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Member {
  pid_t id, parent;
  uint64_t cpu_ticks, resident_bytes;
} Member;

/* Describes `child` and the descendants that started after it. Returns how many. */
size_t family_list(pid_t child, Member *members, size_t capacity);

/* Kills and reaps every descendant, even those that have left their process group. */
void family_end(void);
