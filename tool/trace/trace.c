#include "trace/trace.h"

#include "trace/decoder.h"
#include "trace/ledger.h"
#include "trace/source.h"
#include "trace/text/text.h"

#include <stdlib.h>

/* The program that would unpack the source, if it is packed in a way that is not read here. */
static const char *foreign_packer(ByteSource *source) {
  static const struct {
    const char *magic, *program;
    size_t length;
  } packers[] = {{"\xfd\x37zXZ", "xz", 5},
                 {"BZh91AY", "bzip2", 7},
                 {"\x04\x22\x4d\x18", "lz4", 4},
                 {"PK\x03\x04", "zip", 4}};
  for (size_t i = 0; i < sizeof packers / sizeof packers[0]; i++) {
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
  } else if (decoder_recognises(source)) {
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

void trace_free(Trace *trace) {
  free(trace->processes);
  trace->processes = NULL;
}
