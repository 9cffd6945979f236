/* Tests of the collector. Its settings are process-wide, so each test runs in a process of its own,
 * once for each mode that it names. `gc_test PATTERN` runs those that match FILE/TEST/MODE,
 * and a further word `tracked` or `untracked` narrows them by mode. If none fails but some could
 * not run, the status is SKIPPED. */
#pragma once

#include "support/process.h"

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

GC_BEGIN_DECLARATIONS

typedef enum Mode {
  PLAIN = 1 << 0,        /* no settings */
  FULL = 1 << 1,         /* tracking off, one marker */
  PARALLEL = 1 << 2,     /* tracking off, four markers */
  GENERATIONAL = 1 << 3, /* minors forced; from here to MANUAL, each cycle is checked by a trace */
  CONCURRENT = 1 << 4,   /* incremental, with a helper */
  SLICED = 1 << 5,       /* incremental, on one processor */
  MANUAL = 1 << 6,       /* incremental; the test reports its own writes */
  STRESS = 1 << 7,       /* a collection every few allocations */
  /* Checking takes another loop in the marker and another path in GC_free. These go without. */
  BARE_GENERATIONAL = 1 << 8,
  BARE_CONCURRENT = 1 << 9,
  BARE_SLICED = 1 << 10,
  /* Incremental by page protection: checked and on one processor, or bare and with a helper. */
  PROTECTED = 1 << 11,
  BARE_PROTECTED = 1 << 12,
  BARE = BARE_GENERATIONAL | BARE_CONCURRENT | BARE_SLICED,
  TRACKED = GENERATIONAL | CONCURRENT | SLICED,
  NEEDS_TRACKING = TRACKED | BARE, /* skipped where the kernel will not track writes */
  USUAL = FULL | GENERATIONAL | CONCURRENT | BARE_CONCURRENT | BARE_PROTECTED,
} Mode;

extern Mode mode;

void add_test(const char *file, const char *name, void (*body)(void), int modes);

#define GC_TEST(name, modes)                                                                       \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    add_test(__FILE__, #name, name, modes);                                                        \
  }                                                                                                \
  static void name(void)

#define NOINLINE __attribute__((noinline))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

void skip_because(const char *reason) __attribute__((noreturn));
/* Skips the test unless this kernel will track writes for this process. */
void require_tracking(void);

/* Has a seccomp filter give one system call this verdict, in every thread; or skips the test. */
void filter_call(int call, unsigned verdict);

/* Standard error so far, which holds the log in the TRACKED modes. */
const char *errors(void);
size_t count_in_errors(const char *text);

/* Starts a registered thread. */
pthread_t start_thread(void *(*body)(void *), void *argument);
void *join_thread(pthread_t thread);

/* Flags between threads. */
void raise_flag(int *flag);
bool is_raised(const int *flag);
void await_flag(const int *flag);

/* ---- Collecting ---- */

/* Wipes the pointers that earlier calls left on the unused stack. */
void scrub_stack(void);
/* A full collection, after scrubbing. */
void collect(void);
/* Makes garbage until the collector has chosen to collect, and has finished. */
void collect_by_allocating(void);
/* A chain of small scanned objects. */
void *make_ballast(size_t bytes);

/* ---- Groups ----
 * A stray word may keep any one dead object, so tests ask about a group of like objects. */

enum { GROUP = 32, STRAYS = 4 };

typedef struct Group {
  void *members[GROUP]; /* weak links; the group itself is not scanned */
  size_t size;
} Group;

/* Makes GROUP filled objects, and stores in `holders` the only pointers: each start + `offset`. */
Group *make_group(void *holders, size_t size, size_t offset);
size_t survivors(const Group *group);
bool is_intact(const Group *group);
/* Both collect by allocating and in full, and reuse what that freed. */
bool is_kept(const Group *group);
bool is_freed(const Group *group);

GC_END_DECLARATIONS
