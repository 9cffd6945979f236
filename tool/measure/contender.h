/* The allocators and collectors that can be compared: naming them, finding them, loading them. */
#pragma once

#include "measure/takeover.h"
#include "support/words.h"

typedef enum ContenderKind {
  CONTENDER_SYSTEM,  /* the program as it is, on whatever it is linked with */
  CONTENDER_GLIBC,   /* the same, but malloc must turn out to be the C library's */
  CONTENDER_LIBRARY, /* somebody's allocator or collector */
  CONTENDER_CROFT,   /* Croft's allocator, its collector, both, or malloc on the collector */
  CONTENDER_MODEL,   /* lives inside the measured program, which is told its name */
} ContenderKind;

typedef struct Contender {
  char *name; /* unique in its list; includes any settings */
  char *base; /* without the settings */
  ContenderKind kind;
  Takeover takeover; /* for Croft */
  char *allocator;   /* the library that must serve malloc, or NULL */
  char *collector;   /* likewise GC_malloc; beside an allocator, only if the program calls it */
  Words settings;    /* NAME=VALUE, for the environment */
} Contender;

typedef struct Contenders {
  Contender *items;
  size_t count;
} Contenders;

extern const Contender system_contender;

/* The system's malloc, Croft, and the other allocators that are installed. */
Contenders contenders_installed(void);

/* libgc and Croft's collector, as far as they are installed. */
Contenders contenders_installed_collectors(void);

/* A contender that is known by name. Ends the command if it is unknown or not installed. */
Contender contender_named(const char *name, const char *const *models);

/* An allocator or collector in the file at `path`. Ends the command if that is no library. */
Contender contender_from_file(const char *path);

/* Reads the values of --with. `models` lists further names, ends with NULL, and may be NULL.
 * A mistake ends the command with a message. */
Contenders contenders_parse(const Words *lists, const char *const *models);

/* The same contender, but if it is both of Croft's libraries, only the one that `part` names. */
Contender contender_part(const Contender *contender, Takeover part);

/* Makes `environment` load the contender into the program at `path`. */
void contender_apply(const Contender *contender, const char *path, Words *environment);

/* What to type before a command to run it on the contender, or NULL for a model. */
char *contender_prefix(const Contender *contender);
