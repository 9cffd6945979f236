#include "trace/file.h"

#include "support/format.h"
#include "support/message.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

FILE *trace_file_open(const char *path) {
  FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "rbe");
  if (file == NULL) {
    fail(EXIT_USAGE, "cannot read '%s': %s", path, strerror(errno));
  }
  return file;
}

Trace trace_file_read(FILE *file, const char *path, const TraceRequest *request) {
  Trace trace;
  if (!trace_read(file, request, &trace)) {
    fail(EXIT_USAGE, "%s: %s", path, trace.error);
  }
  if (request->pid != 0 && trace.process_count == 0) {
    fail(EXIT_USAGE, "%s has no calls from process %" PRIu64 "; croft info lists its processes",
         path, request->pid);
  }
  return trace;
}

void trace_file_warn(const Trace *trace, const char *path) {
  if (trace->skipped_lines == 1) {
    complain("%s: skipped 1 line that is no part of the trace: line %" PRIu64, path,
             trace->first_skipped_line);
  } else if (trace->skipped_lines > 1) {
    complain("%s: skipped %s lines that are no part of the trace, first line %" PRIu64, path,
             format_count((double)trace->skipped_lines).text, trace->first_skipped_line);
  }
  if (trace->cut_off) {
    complain("%s is cut off; everything before the cut was read", path);
  }
  if (trace->caveat != NULL) {
    complain("%s", trace->caveat);
  }
}
