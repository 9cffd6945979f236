/* Writing Croft's own format, in such a way that any beginning of the file can be read. */
#pragma once

#include "trace/call.h"

#include <stdio.h>

typedef struct Encoder Encoder;

/* Writes the header at once. */
Encoder *encoder_open(FILE *file);

/* Its `old_block` is the number of a block, or 0 if that is unknown. Returns the number of the
 * newest block, which is the call's own if it allocates. */
uint64_t encoder_put(Encoder *encoder, const TraceCall *call);

/* Writes out everything so far, with its checksum. */
void encoder_sync(Encoder *encoder);

/* The errno of the first write that failed, after which nothing more is written; or 0. */
int encoder_error(const Encoder *encoder);

/* Marks the trace as complete. Returns `encoder_error`. Leaves the file open. */
int encoder_close(Encoder *encoder);
