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

typedef struct Layer Layer;

/* Yields at most `room` bytes, and sets `ended` if there will be no more. */
typedef size_t Producer(Layer *layer, uint8_t *into, size_t room);

struct Layer {
  ByteSource source;
  Producer *produce;
  ByteSource *below; /* NULL for the file itself */
  FILE *file;
  ZSTD_DStream *zstd;
  z_stream gzip;
  bool between_frames;
  uint64_t produced;
  uint8_t buffer[SOURCE_CAPACITY];
};

static size_t read_file(Layer *layer, uint8_t *into, size_t room) {
  size_t count = fread(into, 1, room, layer->file);
  if (ferror(layer->file)) {
    snprintf(layer->source.error, sizeof layer->source.error, "%s", strerror(errno));
  }
  layer->source.ended = count < room;
  return count;
}

static void end_with_input(Layer *layer, bool is_whole) {
  layer->source = (ByteSource){layer->source.next, layer->source.end, .ended = true,
                               .cut_off = layer->below->cut_off || !is_whole};
  memcpy(layer->source.error, layer->below->error, sizeof layer->source.error);
}

static void end_as_corrupt(Layer *layer, const char *method, const char *reason) {
  layer->source.ended = true;
  snprintf(layer->source.error, sizeof layer->source.error,
           "the %s data is corrupt at or after offset %" PRIu64 " (%s)", method,
           source_offset(layer->below), reason);
}

/* Tape archivers and crashed file systems leave zeros after the last frame. */
static size_t compressed_input(Layer *layer) {
  ByteSource *below = layer->below;
  while (source_fill(below, 1) > 0 && layer->between_frames && *below->next == 0) {
    below->next++;
  }
  return (size_t)(below->end - below->next);
}

static size_t read_zstd(Layer *layer, uint8_t *into, size_t room) {
  size_t available = compressed_input(layer);
  ZSTD_inBuffer input = {layer->below->next, available, 0};
  ZSTD_outBuffer output = {into, room, 0};
  size_t result = ZSTD_decompressStream(layer->zstd, &output, &input);
  if (ZSTD_isError(result)) {
    end_as_corrupt(layer, "zstd", ZSTD_getErrorName(result));
    return 0;
  }
  layer->below->next += input.pos;
  if (available == 0 && output.pos == 0) {
    end_with_input(layer, layer->between_frames);
  }
  layer->between_frames = result == 0;
  return output.pos;
}

static size_t read_gzip(Layer *layer, uint8_t *into, size_t room) {
  size_t available = compressed_input(layer);
  z_stream *stream = &layer->gzip;
  stream->next_in = layer->below->next;
  stream->avail_in = (unsigned)available;
  stream->next_out = into;
  stream->avail_out = (unsigned)room;
  int result = inflate(stream, Z_NO_FLUSH);
  size_t count = room - stream->avail_out;
  if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
    end_as_corrupt(layer, "gzip", stream->msg != NULL ? stream->msg : zError(result));
    return 0;
  }
  layer->below->next = stream->next_in;
  if (available == 0 && count == 0) {
    end_with_input(layer, layer->between_frames);
  }
  layer->between_frames = result == Z_STREAM_END;
  if (layer->between_frames) {
    inflateReset(stream);
  }
  return count;
}

static Layer *add_layer(ByteSource *below, Producer *produce) {
  Layer *layer = g_realloc_n(NULL, 1, sizeof *layer);
  memset(layer, 0, offsetof(Layer, buffer));
  layer->source.next = layer->source.end = layer->buffer;
  layer->below = below;
  layer->produce = produce;
  return layer;
}

static bool starts_with_zstd(ByteSource *source) {
  /* pzstd starts with a frame that is to be skipped. */
  return source_starts_with(source, "\x28\xb5\x2f\xfd", 4) ||
         source_starts_with(source, "\x50\x2a\x4d\x18", 4);
}

/* NULL if the content is plain. */
static Layer *unwrap(ByteSource *source) {
  Layer *layer = NULL;
  bool is_ready = true;
  if (starts_with_zstd(source)) {
    layer = add_layer(source, read_zstd);
    layer->zstd = ZSTD_createDStream();
    is_ready = layer->zstd != NULL;
  } else if (source_starts_with(source, "\x1f\x8b", 2)) {
    layer = add_layer(source, read_gzip);
    is_ready = inflateInit2(&layer->gzip, GZIP_WINDOW) == Z_OK;
  }
  if (!is_ready) {
    fail(EXIT_FAILURE, "out of memory");
  }
  return layer;
}

ByteSource *source_open(FILE *file) {
  Layer *top = add_layer(NULL, read_file);
  top->file = file;
  for (int depth = 1; depth < MAX_LAYERS; depth++) {
    Layer *layer = unwrap(&top->source);
    if (layer == NULL) {
      break;
    }
    top = layer;
  }
  return &top->source;
}

void source_close(ByteSource *source) {
  while (source != NULL) {
    Layer *layer = (Layer *)source;
    source = layer->below;
    ZSTD_freeDStream(layer->zstd);
    if (layer->produce == read_gzip) {
      inflateEnd(&layer->gzip);
    }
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
    size_t room = SOURCE_CAPACITY - count;
    size_t added =
        layer->produce(layer, layer->buffer + count, room < READ_SIZE ? room : READ_SIZE);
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
