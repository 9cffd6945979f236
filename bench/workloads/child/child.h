/* What every workload program shares: its settings, its report, and ways to get memory and threads
 * and to measure that leave the heap under test alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `run` returns a checksum of what it read back, which no allocator or collector may change. */
typedef struct WorkloadFunction {
  const char *workload;
  uint64_t (*run)(void);
} WorkloadFunction;

/* Runs the job that the command line names and reports its checksum. The list ends with NULL. */
int child_main(const WorkloadFunction *jobs, int argc, char **argv);

/* The last value on the command line, or else the catalogue's default, or else "". */
const char *setting(const char *name);
bool setting_is(const char *name, const char *value);
size_t setting_count(const char *name);
double setting_seconds(const char *name);

/* Each prints a line, NAME=VALUE. A name ends in its unit: _bytes, _s or _ratio. */
void report_count(const char *name, uint64_t value);
void report_real(const char *name, double value);

/* Zeroed, resident from the start, and never freed. */
void *scratch(size_t count, size_t size);

/* Resident memory that no file backs, less all scratch. */
typedef struct Resident {
  size_t all;
  size_t heap; /* without the main stack and the libraries' initialized data */
} Resident;
Resident resident(void);

/* Runs `body` on that many new threads, numbered from 0, and adds up what they return. */
uint64_t run_threads(size_t count, uint64_t (*body)(size_t index, void *shared), void *shared);

uint64_t nanoseconds(void);

static inline double seconds_since(uint64_t start) {
  return (double)(nanoseconds() - start) / 1e9;
}

__attribute__((noreturn, cold)) void out_of_memory(void);

static inline void *required(void *block) {
  if (__builtin_expect(block == NULL, 0)) {
    out_of_memory();
  }
  return block;
}

#ifdef __cplusplus
}
#endif
