/* Reads the longer files of /proc, and its folders of numbers. These calls allocate nothing, take
   no lock and are no cancellation points, but they may change errno. */
#pragma once

#include "os/base.h"

/* A descriptor for reading, or a negative number, which proc_close ignores. */
int proc_open(const char *path);
void proc_close(int file);

/* Visits each line, without its end; of a very long one, only the start. False if the file could
   not be read to its end. */
typedef void LineVisitor(const char *line, void *context);
bool proc_lines(const char *path, LineVisitor *visit, void *context);

/* What follows on a line that starts with "FIELD:" and spaces. NULL for any other line. */
const char *proc_value(const char *line, const char *field);

/* Visits each entry of a folder whose name is a number, such as a thread or a descriptor. */
typedef void NumberVisitor(int number, void *context);
bool proc_numbers(const char *path, NumberVisitor *visit, void *context);
