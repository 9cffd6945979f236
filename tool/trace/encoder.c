#include "trace/encoder.h"

#include "support/message.h"
#include "trace/format.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
  /* zstd decodes whole blocks, so this is the most that a cut loses: some 14,000 calls. */
  BLOCK_SIZE = 32 << 10,
  /* A frame ends with a checksum, and the next one starts without history. */
  BLOCKS_PER_FRAME = 256,
  COMPRESSION_LEVEL = 1, /* the command has to keep up with the program */
};

struct Encoder {
  FILE *file;
  int error;
  ZSTD_CStream *zstd;
  unsigned blocks_in_frame;
  uint64_t process, thread;
  uint64_t newest, last_distant; /* block numbers */
  size_t used;
  uint8_t records[BLOCK_SIZE + FORMAT_MAX_RECORD];
};

static void write_block(Encoder *encoder, bool ends_frame) {
  uint8_t packed[BLOCK_SIZE];
  ZSTD_inBuffer input = {encoder->records, encoder->used, 0};
  for (size_t left = 1; left != 0 && encoder->error == 0;) {
    ZSTD_outBuffer output = {packed, sizeof packed, 0};
    left = ZSTD_compressStream2(encoder->zstd, &output, &input,
                                ends_frame ? ZSTD_e_end : ZSTD_e_flush);
    /* With valid settings, zstd can only run out of memory. */
    errno = ENOMEM;
    if (ZSTD_isError(left) || fwrite(packed, 1, output.pos, encoder->file) != output.pos ||
        fflush(encoder->file) != 0) {
      encoder->error = errno;
    }
  }
  encoder->used = 0;
  encoder->blocks_in_frame = ends_frame ? 0 : encoder->blocks_in_frame + 1;
}

static uint8_t *put_number(uint8_t *next, uint64_t number) {
  for (; number >= 0x80; number >>= 7) {
    *next++ = (uint8_t)(number | 0x80);
  }
  *next++ = (uint8_t)number;
  return next;
}

static uint64_t reference_to(Encoder *encoder, uint64_t block) {
  if (block == 0) {
    return 0;
  }
  if (encoder->newest - block < FORMAT_RECENT) {
    return encoder->newest - block + 1;
  }
  uint64_t step = block - encoder->last_distant;
  encoder->last_distant = block;
  return FORMAT_RECENT + 1 + (step << 1 ^ -(step >> 63));
}

uint64_t encoder_put(Encoder *encoder, const TraceCall *call) {
  uint8_t *next = &encoder->records[encoder->used];
  if (call->kind == CALL_START) {
    size_t length = strnlen(call->name, TRACE_MAX_NAME);
    next = put_number(put_number(next, TAG_START), call->process);
    next = mempcpy(put_number(put_number(next, call->pid), length), call->name, length);
  } else if (call->kind == CALL_EXIT) {
    next = put_number(put_number(next, TAG_EXIT), call->process);
  } else {
    if (call->process != encoder->process || call->thread != encoder->thread) {
      next = put_number(put_number(next, TAG_THREAD), encoder->process = call->process);
      next = put_number(next, encoder->thread = call->thread);
    }
    next = put_number(next, TAG_MALLOC + call->kind);
  }
  if (call->kind == CALL_ALIGNED) {
    next = put_number(next, MIN(call->alignment_log, TRACE_MAX_ALIGNMENT_LOG));
  } else if (call->kind == CALL_REALLOC || call->kind == CALL_FREE) {
    next = put_number(next, reference_to(encoder, call->old_block));
  }
  if (call->kind <= CALL_REALLOC) {
    next = put_number(next, MIN(call->size, TRACE_MAX_SIZE));
    encoder->newest++;
  }
  encoder->used = (size_t)(next - encoder->records);
  if (encoder->used >= BLOCK_SIZE) {
    write_block(encoder, encoder->blocks_in_frame + 1 == BLOCKS_PER_FRAME);
  }
  return encoder->newest;
}

void encoder_sync(Encoder *encoder) {
  if (encoder->used != 0 || encoder->blocks_in_frame != 0) {
    write_block(encoder, true);
  }
}

int encoder_error(const Encoder *encoder) {
  return encoder->error;
}

Encoder *encoder_open(FILE *file) {
  Encoder *encoder = g_new(Encoder, 1);
  *encoder = (Encoder){file, .zstd = ZSTD_createCStream(), .records = FORMAT_MAGIC};
  if (encoder->zstd == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
  ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_checksumFlag, 1);
  encoder->records[FORMAT_MAGIC_LENGTH] = FORMAT_VERSION;
  encoder->used = FORMAT_MAGIC_LENGTH + 1;
  encoder_sync(encoder);
  return encoder;
}

int encoder_close(Encoder *encoder) {
  g_autofree Encoder *closed = encoder;
  closed->records[closed->used++] = TAG_END;
  encoder_sync(closed);
  ZSTD_freeCStream(closed->zstd);
  return closed->error;
}
