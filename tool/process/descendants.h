/* The processes descended from another. An orphan stays among them only if that one is a subreaper.
 * The stopwatch has this file too, so it uses libc alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Descendant {
  pid_t id, parent;
  uint64_t cpu_ticks, resident_bytes;
} Descendant;

/* Parents come before their children. The items are valid until the next list is made. */
typedef struct Descendants {
  Descendant *items;
  size_t count;
} Descendants;

Descendants descendants_of(pid_t ancestor);

/* The caller's own. Cheaper, but right only until process ids have gone all the way round since
 * `child` started. */
Descendants descendants_list_since(pid_t child);

/* Its resident memory, with each shared page divided among the processes that map it. */
uint64_t descendant_proportional_bytes(const Descendant *process);

/* Kills and reaps every descendant of the caller, even those that have left their process group. */
void descendants_kill(void);
