/* Numbers as people write them. The workloads link this too, so it does without GLib. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A whole decimal number. */
bool parse_count(const char *text, uint64_t *count);
/* Bytes: "4096", "64K", "1.5MiB", "2g". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* "2", "2s", "250ms", "1.5m", "1h". */
bool parse_duration(const char *text, double *seconds);
