/* Following which blocks are live: calls go in, and events and totals come out. */
#pragma once

#include "trace/trace.h"

typedef struct Ledger Ledger;

Ledger *ledger_open(const TraceRequest *request, Trace *trace);
/* Abandons the blocks that are still live. */
void ledger_close(Ledger *ledger);

/* From now on many live blocks may have one name, and a free takes the newest of them. */
void ledger_share_names(Ledger *ledger);

/* Returns NULL, or the limit that the call breaks, in words. */
const char *ledger_enter(Ledger *ledger, const TraceCall *call);
