#include "trace/trace.h"

#include "support/format.h"
#include "support/message.h"
#include "trace/format.h"
#include "trace/ledger.h"

#include <glib.h>
#include <inttypes.h>

/* The program that would unpack the source, if it is packed in a way that is not read here. */
static const char *foreign_packer(ByteSource *source) {
  static const struct {
    const char *magic, *program;
    size_t length;
  } packers[] = {{"\xfd\x37zXZ", "xz", 5},
                 {"BZh91AY", "bzip2", 7},
                 {"\x04\x22\x4d\x18", "lz4", 4},
                 {"PK\x03\x04", "zip", 4}};
  for (size_t i = 0; i < G_N_ELEMENTS(packers); i++) {
    if (source_starts_with(source, packers[i].magic, packers[i].length)) {
      return packers[i].program;
    }
  }
  return NULL;
}

bool trace_read(FILE *file, const TraceRequest *request, Trace *trace) {
  *trace = (Trace){0};
  ByteSource *source = source_open(file);
  Ledger *ledger = ledger_open(request, trace);
  const char *packer = foreign_packer(source);
  if (packer != NULL) {
    snprintf(trace->error, sizeof trace->error,
             "this is packed with %s; unpack it first, or use gzip or zstd", packer);
  } else if (source_starts_with(source, FORMAT_MAGIC, FORMAT_MAGIC_LENGTH)) {
    decoder_read(source, ledger, trace);
  } else {
    text_read(source, ledger, trace);
  }
  /* Damage to the compressed data is the cause of whatever else then went wrong. */
  if (source->error[0] != '\0') {
    snprintf(trace->error, sizeof trace->error, "%s", source->error);
  }
  trace->cut_off |= source->cut_off;
  ledger_close(ledger);
  source_close(source);
  return trace->error[0] == '\0';
}

Trace trace_must_read(FILE *file, const char *path, const TraceRequest *request) {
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

void trace_warn(const Trace *trace, const char *path) {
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
