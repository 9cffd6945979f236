/* The allocators and collectors that can be compared: naming them, finding them, loading them. */
#pragma once

#include "measure/takeover.h"

typedef enum ContenderKind {
  CONTENDER_SYSTEM,  /* the program as it is, on whatever it is linked with */
  CONTENDER_GLIBC,   /* the same, but malloc must turn out to be the C library's */
  CONTENDER_LIBRARY, /* somebody's allocator or collector */
  CONTENDER_CROFT,   /* Croft's allocator, its collector, both, or malloc on the collector */
  CONTENDER_MODEL,   /* lives inside the measured program, which is told its name */
} ContenderKind;

/* What it points to lasts as long as the command, so it can be copied. */
typedef struct Contender {
  const char *name; /* unique in its list; includes any settings */
  const char *base; /* without the settings */
  ContenderKind kind;
  Takeover takeover;     /* for Croft */
  const char *allocator; /* the library that must serve malloc, or NULL */
  const char *collector; /* likewise GC_malloc; beside an allocator, only if the program calls it */
  GStrv settings;        /* NAME=VALUE, for the environment; NULL if there are none */
} Contender;

extern const Contender system_contender;

/* Which list a contender is in when the user names none. */
typedef enum DefaultList { LIST_NONE, LIST_ALLOCATORS, LIST_COLLECTORS } DefaultList;

/* An array of Contender: the system's, Croft's, and the others that are installed. */
GArray *contenders_installed(DefaultList list);

/* A contender that is known by name. Ends the command if it is unknown or not installed. */
Contender contender_named(const char *name, const char *const *models);

/* An allocator or collector in the file at `path`. Ends the command if that is no library. */
Contender contender_from_file(const char *path);

/* Reads the values of --with into an array of Contender. `models` lists further names, ends with
 * NULL, and may be NULL. A mistake ends the command with a message. */
GArray *contenders_parse(const GPtrArray *lists, const char *const *models);

/* The same contender, but if it is both of Croft's libraries, only the one that `part` names. */
Contender contender_part(const Contender *contender, Takeover part);

/* Makes `environment` load the contender into the program at `path`. */
void contender_apply(const Contender *contender, const char *path, GStrv *environment);

/* What to type before a command to run it on the contender, or NULL for a model. */
char *contender_prefix(const Contender *contender);
