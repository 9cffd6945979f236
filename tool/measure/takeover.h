/* Putting Croft in charge of a program's memory, through its environment. */
#pragma once

#include <glib.h>

#define ALLOCATOR_LIBRARY "libcroft.so"
#define COLLECTOR_LIBRARY "croft/libgc.so.1"
#define COLLECT_LIBRARY "croft/libcroft-collect.so"

typedef enum Takeover {
  TAKEOVER_BOTH,
  TAKEOVER_MALLOC,
  TAKEOVER_GC,
  TAKEOVER_COLLECT,      /* malloc on the collector */
  TAKEOVER_COLLECT_ONLY, /* and free ignored */
} Takeover;

/* `path` is the program that will be started. */
void takeover_apply(Takeover takeover, const char *path, GStrv *environment);

/* The options of `croft run` that ask for it, with a space before each. */
const char *takeover_options(Takeover takeover);
