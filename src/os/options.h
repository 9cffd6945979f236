/* The settings in CROFT_OPTIONS. docs/options.md describes each. */
#pragma once

#include "os/base.h"

enum { CHOICE_AUTO, CHOICE_ON, CHOICE_OFF, CHOICE_PROTECT };

/* For an amount that Croft should choose by itself. */
#define OPTION_AUTO SIZE_MAX

/* Written by options_load and options_set. Read with load_relaxed where options_set can race. */
typedef struct Options {
  size_t cache;          /* percent of the memory in use that thread caches may add */
  size_t retain;         /* bytes of idle memory to keep resident, or OPTION_AUTO */
  size_t huge;           /* a choice: transparent huge pages */
  size_t limit;          /* bytes that the allocator may hold, or zero for no limit */
  size_t arenas;         /* the most that threads share, or zero for one a processor */
  size_t mmap_threshold; /* bytes from which a block has a mapping of its own, or OPTION_AUTO */
  size_t stats;          /* a flag: print statistics at exit */
  size_t background;     /* a flag: a thread gives memory back while the program makes no calls */
  size_t profile;        /* a flag: sample allocations from the start */
  size_t guard;          /* a flag: put a few blocks between guard pages */
  size_t guard_interval; /* mean bytes between those, or zero for Croft to choose */
  size_t gc_tracking;    /* a choice: the kernel's write tracking, or CHOICE_PROTECT */
  size_t gc_stress;      /* collect after this many allocations, or zero */
  size_t gc_check;       /* a flag: check each partial collection against a full trace */
  const char *recorder;  /* the folder of records, or NULL; only the environment sets it */
} Options;

extern HIDDEN Options options;

/* Reads CROFT_OPTIONS from `environment`, unless that is NULL, this process is privileged, or an
   earlier call has. Each bad setting gets a warning. */
void options_load_from(char **environment);

/* That calls this first, so that CROFT_OPTIONS prevails. Only a library that replaces malloc
   defines it, to read the C library's own variables. */
void options_load_tunables(char **environment);

/* For the libraries that may sit beside libcroft.so: the same from `environ`, but it leaves the
   warnings to libcroft.so where that is loaded, so that each appears once. */
void options_load(void);

/* Both take a name and a value as CROFT_OPTIONS spells them, and say whether they were valid. */
bool options_set(const char *name, const char *value);
bool options_get(const char *name, char *value, size_t capacity);
