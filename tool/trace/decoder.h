/* Reading Croft's own format. */
#pragma once

#include "trace/ledger.h"
#include "trace/source.h"

bool decoder_recognises(ByteSource *source);

/* Enters every call in the ledger, or stops with `trace->error` set. */
void decoder_read(ByteSource *source, Ledger *ledger, Trace *trace);
