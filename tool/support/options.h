/* Reading a command line. Every mistake ends the command with a message that names it. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

/* getopt_long, with Croft's messages. Start `letters` with '+' to stop at the first operand. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* A whole decimal number. */
bool parse_count(const char *text, uint64_t *count);
/* Bytes: "4096", "64K", "1.5MiB", "2g". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* "2", "2s", "250ms", "1.5m", "1h". */
bool parse_duration(const char *text, double *seconds);

/* The same for an option's value; `option` is as the user writes it, such as "--runs". */
uint64_t option_count(const char *option, const char *text, uint64_t least, uint64_t most);
uint64_t option_size(const char *option, const char *text, uint64_t least, uint64_t most);
/* More than zero. */
double option_duration(const char *option, const char *text);
/* The index of `text` among `choices`, which end with NULL. */
int option_choice(const char *option, const char *text, const char *const *choices);
