/* Finding what Croft has published in a process, by the ELF notes of os/published.h. */
#pragma once

#include "os/published.h"
#include "process/target.h"

/* A process can hold several copies of Croft: one preloaded, say, and one linked in. */
enum { COPIES_MAX = 8 };

typedef struct Copies {
  uintptr_t addresses[COPIES_MAX]; /* of the published structures */
  size_t count;
} Copies;

typedef struct CroftInstances {
  Copies allocators, collectors;
  char *version;        /* printable */
  bool is_incompatible; /* a copy has a layout that this command does not know */
} CroftInstances;

/* Ends the command unless the process runs on Croft, in a version whose layout it knows. */
CroftInstances notes_find(const Target *target);

/* Says whether it does, and ends nothing. The caller frees `version`. */
bool notes_try_find(const Target *target, CroftInstances *instances);

/* The same as notes_find, for a command that the collector alone is not enough for. */
Copies notes_find_allocators(const Target *target);
