/* Following which blocks are live: calls go in, and events and totals come out. */
#pragma once

#include "trace/source.h"
#include "trace/trace.h"

typedef struct Ledger Ledger;

Ledger *ledger_open(const TraceRequest *request, Trace *trace);
/* Abandons the blocks that are still live. */
void ledger_close(Ledger *ledger);

/* Returns NULL, or the limit that the call breaks, in words. */
const char *ledger_enter(Ledger *ledger, const TraceCall *call);

/* The readers of Croft's own format and of other tools' text. Each enters every call in the ledger,
 * or stops with `trace->error` set. */
void decoder_read(ByteSource *source, Ledger *ledger, Trace *trace);
void text_read(ByteSource *source, Ledger *ledger, Trace *trace);
