/* The built-in workloads of `croft bench`: what they are called, what can be set, what to run.
 * The list itself is in bench/workloads, with the programs.
 *
 * A workload has cases, and each case is one table of results. The table's rows are the workload's
 * variants, each repeated for every contender that it applies to. One row is one command:
 *
 *     [INTERPRETER] lib/croft/workloads/PROGRAM WORKLOAD NAME=VALUE...
 *
 * The settings are each parameter's default, then the case's, the variant's and the user's; the
 * last one given for a name wins. Every list here ends with an entry whose name is NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum ParameterKind {
  PARAMETER_COUNT,
  PARAMETER_BYTES,
  PARAMETER_SECONDS,
  PARAMETER_CHOICE,
} ParameterKind;

/* `croft bench` offers it as --NAME VALUE. */
typedef struct Parameter {
  const char *name;
  const char *summary;
  const char *preset; /* the default */
  ParameterKind kind;
  double least, most;  /* a number's range */
  const char *choices; /* words with spaces between; NULL for a number */
} Parameter;

typedef struct Case {
  const char *name;        /* "" if it is the only one; else the table is WORKLOAD/NAME */
  const char *settings;    /* NAME=VALUE with spaces between; may be NULL */
  const char *program;     /* replaces the workload's; may be NULL */
  const char *interpreter; /* looked for in PATH; without it the case is skipped; may be NULL */
  /* Run the command once first, unmeasured, on the system's libraries, with `prepare=1` added and
   * no variant's settings. Add each line that it prints, NAME=VALUE, to every row's settings. */
  bool prepared;
} Case;

typedef enum Subject {
  SUBJECT_ALLOCATORS, /* a row for each allocator */
  SUBJECT_COLLECTORS, /* a row for each collector */
  SUBJECT_SYSTEM,     /* one row, on the system's malloc */
  SUBJECT_CROFT,      /* one row, on Croft's malloc, if Croft is a contender */
  SUBJECT_CLASSIC,    /* one row, nothing preloaded; `--with` knows it by the variant's name */
} Subject;

typedef struct Variant {
  const char *name; /* shown after the contender's name, or alone if it has one row; may be "" */
  Subject subject;
  const char *settings;    /* as in Case */
  const char *environment; /* likewise, for the child's environment */
  const char *program;     /* replaces the workload's and the case's; may be NULL */
} Variant;

typedef struct Workload {
  const char *name;
  const char *summary; /* one line for --list */
  const char *program;
  /* The figure that the child reports and that the table is judged by, lower being better. NULL
   * for time and peak memory. */
  const char *headline;
  bool repeatable; /* its headline is the same every time, so one run is enough */
  /* It has a table for each of `draws` seeds, from `seed` on. With `prepare=1` it describes one. */
  bool drawn;
  bool by_default; /* part of a bare `croft bench` */
  const Parameter *parameters;
  const Case *cases;
  const Variant *variants; /* the first row is the baseline unless `--with` names one */
} Workload;

extern const Workload workloads[];

/* The classic allocators that bench/classic simulates, then NULL. */
extern const char *const classic_names[];

/* NULL if there is none of that name. */
const Workload *workload_find(const char *name);
const Parameter *workload_parameter(const Workload *workload, const char *name);

/* Whether the parameter can take this value. If not, `expected` says what it can take. */
bool parameter_accepts(const Parameter *parameter, const char *value, char *expected, size_t size);

/* The number that a value stands for, or -1 if it is not of the parameter's kind. */
double parameter_number(const Parameter *parameter, const char *value);
