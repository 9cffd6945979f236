/* Looking into the JSON that the command wrote to r.json in the test's folder. */
#pragma once

#include "support/shell.h"

#include <jansson.h>

/* Every process of a comparison inherits the pipe as descriptor 9, so `cat` ends, and with it the
 * shell command, only when the last of them has. */
#define UNTIL_ALL_ARE_GONE(commands) "{ " commands "; } 9>&1 | timeout 60 cat"

/* Writes the script `await-readings PID`, which returns once that stopwatch, the parent of what is
 * measured, has taken new readings of memory. */
void write_await_readings(void);

json_t *saved(void);

/* The nth entry of "results". */
json_t *result(size_t index);

/* The entry for this contender in the first table that has it. */
json_t *result_for(const char *contender);

/* These fail the test if the member is missing or of another type. */
double number_of(const json_t *object, const char *key);
const char *text_of(const json_t *object, const char *key);
size_t size_of(const json_t *object, const char *key);

/* The most bytes in the entry's memory over time. */
double highest_point(const json_t *entry);

/* Asserts that the entry has no figures, and an error that contains `reason`. */
void assert_failed(const json_t *entry, const char *reason);
