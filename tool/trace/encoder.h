/* Writing Croft's own format, in such a way that any beginning of the file can be read. */
#pragma once

#include "trace/call.h"

typedef struct Encoder Encoder;

/* Writes the header at once. */
Encoder *encoder_open(int descriptor);
/* Marks the trace as complete. Returns `encoder_error`. Leaves the descriptor open. */
int encoder_close(Encoder *encoder);

/* The errno of the first write that failed, after which nothing more is written; or 0. */
int encoder_error(const Encoder *encoder);
/* Writes out everything so far, with its checksum. */
void encoder_sync(Encoder *encoder);

void encoder_start(Encoder *encoder, uint64_t process, uint64_t pid, const char *name);
void encoder_exit(Encoder *encoder, uint64_t process);
/* Says who makes the calls that follow. */
void encoder_thread(Encoder *encoder, uint64_t process, uint64_t thread);

/* Both return the new block's number. An `old_block` is such a number, or 0 if it is unknown. */
uint64_t encoder_allocate(Encoder *encoder, CallKind kind, uint64_t size, uint8_t alignment_log);
uint64_t encoder_reallocate(Encoder *encoder, uint64_t old_block, uint64_t size);
void encoder_free(Encoder *encoder, uint64_t old_block);
void encoder_failed(Encoder *encoder);
