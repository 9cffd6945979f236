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
  int descriptor, error;
  ZSTD_CStream *zstd;
  unsigned blocks_in_frame;
  uint64_t process, thread;
  uint64_t newest, last_distant; /* block numbers */
  size_t used;
  uint8_t records[BLOCK_SIZE + FORMAT_MAX_RECORD];
};

static void write_all(Encoder *encoder, const uint8_t *bytes, size_t count) {
  while (count > 0 && encoder->error == 0) {
    ssize_t written = write(encoder->descriptor, bytes, count);
    if (written >= 0) {
      bytes += written;
      count -= (size_t)written;
    } else if (errno != EINTR) {
      encoder->error = errno;
    }
  }
}

static void write_block(Encoder *encoder, bool ends_frame) {
  uint8_t packed[BLOCK_SIZE];
  ZSTD_inBuffer input = {encoder->records, encoder->used, 0};
  for (size_t left = 1; left != 0 && encoder->error == 0;) {
    ZSTD_outBuffer output = {packed, sizeof packed, 0};
    left = ZSTD_compressStream2(encoder->zstd, &output, &input,
                                ends_frame ? ZSTD_e_end : ZSTD_e_flush);
    if (ZSTD_isError(left)) {
      encoder->error = ENOMEM; /* with valid settings, nothing else can go wrong */
    }
    write_all(encoder, packed, output.pos);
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

static uint8_t *put_size(uint8_t *next, uint64_t size) {
  return put_number(next, size < TRACE_MAX_SIZE ? size : TRACE_MAX_SIZE);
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

static uint8_t *begin_record(Encoder *encoder, Tag tag) {
  encoder->records[encoder->used] = (uint8_t)tag;
  return &encoder->records[encoder->used + 1];
}

static void end_record(Encoder *encoder, const uint8_t *end) {
  encoder->used = (size_t)(end - encoder->records);
  if (encoder->used >= BLOCK_SIZE) {
    write_block(encoder, encoder->blocks_in_frame + 1 == BLOCKS_PER_FRAME);
  }
}

Encoder *encoder_open(int descriptor) {
  Encoder *encoder = g_new0(Encoder, 1);
  encoder->descriptor = descriptor;
  encoder->zstd = ZSTD_createCStream();
  if (encoder->zstd == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
  ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_checksumFlag, 1);
  memcpy(encoder->records, FORMAT_MAGIC, FORMAT_MAGIC_LENGTH);
  end_record(encoder, put_number(encoder->records + FORMAT_MAGIC_LENGTH, FORMAT_VERSION));
  encoder_sync(encoder);
  return encoder;
}

int encoder_close(Encoder *encoder) {
  end_record(encoder, begin_record(encoder, TAG_END));
  encoder_sync(encoder);
  int error = encoder->error;
  ZSTD_freeCStream(encoder->zstd);
  free(encoder);
  return error;
}

int encoder_error(const Encoder *encoder) {
  return encoder->error;
}

void encoder_sync(Encoder *encoder) {
  if (encoder->used != 0 || encoder->blocks_in_frame != 0) {
    write_block(encoder, true);
  }
}

void encoder_start(Encoder *encoder, uint64_t process, uint64_t pid, const char *name) {
  size_t length = strnlen(name, TRACE_MAX_NAME);
  uint8_t *next = put_number(begin_record(encoder, TAG_START), process);
  next = put_number(put_number(next, pid), length);
  end_record(encoder, mempcpy(next, name, length));
}

void encoder_exit(Encoder *encoder, uint64_t process) {
  end_record(encoder, put_number(begin_record(encoder, TAG_EXIT), process));
}

void encoder_thread(Encoder *encoder, uint64_t process, uint64_t thread) {
  if (process != encoder->process || thread != encoder->thread) {
    encoder->process = process;
    encoder->thread = thread;
    end_record(encoder, put_number(put_number(begin_record(encoder, TAG_THREAD), process), thread));
  }
}

uint64_t encoder_allocate(Encoder *encoder, CallKind kind, uint64_t size, uint8_t alignment_log) {
  uint8_t *next = kind == CALL_ALIGNED
                      ? put_number(begin_record(encoder, TAG_ALIGNED), alignment_log)
                      : begin_record(encoder, kind == CALL_CALLOC ? TAG_CALLOC : TAG_MALLOC);
  end_record(encoder, put_size(next, size));
  return ++encoder->newest;
}

uint64_t encoder_reallocate(Encoder *encoder, uint64_t old_block, uint64_t size) {
  uint8_t *next = put_number(begin_record(encoder, TAG_REALLOC), reference_to(encoder, old_block));
  end_record(encoder, put_size(next, size));
  return ++encoder->newest;
}

void encoder_free(Encoder *encoder, uint64_t old_block) {
  end_record(encoder,
             put_number(begin_record(encoder, TAG_FREE), reference_to(encoder, old_block)));
}

void encoder_failed(Encoder *encoder) {
  end_record(encoder, begin_record(encoder, TAG_FAILED));
}
