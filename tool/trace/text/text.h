/* Reading other tools' traces: cutting text into lines, and telling whose they are. */
#pragma once

#include "trace/ledger.h"
#include "trace/source.h"

/* Enters every call in the ledger, or stops with `trace->error` set. */
void text_read(ByteSource *source, Ledger *ledger, Trace *trace);
