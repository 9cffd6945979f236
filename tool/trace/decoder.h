/* Reading Croft's own format. */
#pragma once

#include "trace/ledger.h"
#include "trace/source.h"

bool decoder_recognises(Source *source);

/* Enters every call in the ledger, or stops with `trace->error` set. */
void decoder_read(Source *source, Ledger *ledger, Trace *trace);
