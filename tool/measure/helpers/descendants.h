/* The processes descended from this one, which must be their subreaper. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Descendant {
  pid_t id, parent;
  uint64_t cpu_ticks, resident_bytes;
} Descendant;

/* Describes `child` and the descendants that started after it. Returns how many. */
size_t descendants_list(pid_t child, Descendant *found, size_t capacity);

/* Kills and reaps every descendant, even those that have left their process group. */
void descendants_end(void);
