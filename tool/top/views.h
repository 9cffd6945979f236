/* The forms in which `croft top` gives its latest reading. */
#pragma once

#include "top/monitor.h"

/* With each change since the first. */
void screen_print(FILE *out, const Monitor *monitor);

void export_json(FILE *out, const Monitor *monitor, bool on_one_line);

/* In Prometheus's text format, with a series for each process. It replaces the file in one step,
 * or complains and returns false. */
bool export_prometheus(const char *path, const Monitor *monitor);
