#include "trace/source.h"

#include "support/message.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
  MAX_LAYERS = 4,       /* a recording that was gzipped twice has three */
  READ_SIZE = 64 << 10, /* stays in the cache between one layer and the next */
  GZIP_WINDOW = 16 + MAX_WBITS,
};

typedef struct Layer {
  ByteSource source;
  ByteSource *below; /* NULL for the file itself */
  FILE *file;
  ZSTD_DStream *zstd;
  z_stream gzip;
  bool between_frames;
  uint64_t produced;
  uint8_t buffer[SOURCE_CAPACITY];
} Layer;

static size_t read_file(Layer *layer, uint8_t *into, size_t room) {
  size_t count = fread(into, 1, room, layer->file);
  if (ferror(layer->file)) {
    snprintf(layer->source.error, sizeof layer->source.error, "%s", strerror(errno));
  }
  layer->source.ended = count < room;
  return count;
}

/* Takes from `below`, and yields at most `room` bytes. Returns NULL, or what is wrong. */
static const char *read_zstd(Layer *layer, uint8_t *into, size_t *room) {
  ByteSource *below = layer->below;
  ZSTD_inBuffer input = {below->next, (size_t)(below->end - below->next), 0};
  ZSTD_outBuffer output = {into, *room, 0};
  size_t result = ZSTD_decompressStream(layer->zstd, &output, &input);
  below->next += input.pos;
  *room = output.pos;
  layer->between_frames = result == 0;
  return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *read_gzip(Layer *layer, uint8_t *into, size_t *room) {
  z_stream *stream = &layer->gzip;
  stream->next_in = layer->below->next;
  stream->avail_in = (unsigned)(layer->below->end - layer->below->next);
  stream->next_out = into;
  stream->avail_out = (unsigned)*room;
  int result = inflate(stream, Z_NO_FLUSH);
  layer->below->next = stream->next_in;
  *room -= stream->avail_out;
  layer->between_frames = result == Z_STREAM_END && inflateReset(stream) == Z_OK;
  bool is_fine = result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
  return is_fine ? NULL : stream->msg != NULL ? stream->msg : zError(result);
}

static size_t unpack(Layer *layer, uint8_t *into, size_t room) {
  ByteSource *source = &layer->source, *below = layer->below;
  bool was_whole = layer->between_frames;
  /* Tape archivers and crashed file systems leave zeros after the last frame. */
  while (source_fill(below, 1) > 0 && was_whole && *below->next == 0) {
    below->next++;
  }
  bool has_input = below->next != below->end;
  uint64_t offset = source_offset(below);
  const char *problem = (layer->zstd != NULL ? read_zstd : read_gzip)(layer, into, &room);
  source->ended = problem != NULL || (!has_input && room == 0);
  if (problem != NULL) {
    snprintf(source->error, sizeof source->error,
             "the %s data is corrupt at or after offset %" PRIu64 " (%s)",
             layer->zstd != NULL ? "zstd" : "gzip", offset, problem);
  } else if (source->ended) {
    source->cut_off = below->cut_off || !was_whole;
    memcpy(source->error, below->error, sizeof source->error);
  }
  return problem != NULL ? 0 : room;
}

static Layer *add_layer(ByteSource *below, FILE *file) {
  Layer *layer = g_new0(Layer, 1);
  layer->source.next = layer->source.end = layer->buffer;
  layer->below = below;
  layer->file = file;
  return layer;
}

ByteSource *source_open(FILE *file) {
  Layer *top = add_layer(NULL, file);
  for (int depth = 1; depth < MAX_LAYERS; depth++) {
    /* pzstd starts with a frame that is to be skipped. */
    bool is_zstd = source_starts_with(&top->source, "\x28\xb5\x2f\xfd", 4) ||
                   source_starts_with(&top->source, "\x50\x2a\x4d\x18", 4);
    if (!is_zstd && !source_starts_with(&top->source, "\x1f\x8b", 2)) {
      break;
    }
    top = add_layer(&top->source, NULL);
    top->zstd = is_zstd ? ZSTD_createDStream() : NULL;
    if (is_zstd ? top->zstd == NULL : inflateInit2(&top->gzip, GZIP_WINDOW) != Z_OK) {
      fail(EXIT_FAILURE, "out of memory");
    }
  }
  return &top->source;
}

void source_close(ByteSource *source) {
  while (source != NULL) {
    Layer *layer = (Layer *)source;
    source = layer->below;
    ZSTD_freeDStream(layer->zstd);
    inflateEnd(&layer->gzip); /* both pass over what was never set up */
    free(layer);
  }
}

size_t source_fill(ByteSource *source, size_t wanted) {
  Layer *layer = (Layer *)source;
  size_t count = (size_t)(source->end - source->next);
  if (count >= wanted || source->ended) {
    return count;
  }
  source->next = memmove(layer->buffer, source->next, count);
  while (count < wanted && !source->ended) {
    size_t room = MIN(SOURCE_CAPACITY - count, READ_SIZE);
    size_t added = (layer->file != NULL ? read_file : unpack)(layer, layer->buffer + count, room);
    count += added;
    layer->produced += added;
  }
  source->end = layer->buffer + count;
  return count;
}

uint64_t source_offset(const ByteSource *source) {
  return ((const Layer *)source)->produced - (uint64_t)(source->end - source->next);
}

bool source_starts_with(ByteSource *source, const char *magic, size_t length) {
  return source_fill(source, length) >= length && memcmp(source->next, magic, length) == 0;
}
