/* Writing pprof's profile.proto. It needs only two of the protocol buffer encodings, and a reader
 * takes a message's fields in any order, so each thing is written where it is first met. */
#include "profile/formats.h"

#include "profile/pprof.h"
#include "support/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Each file gets its own addresses, this many bits of them, whatever process it was loaded in. */
enum { MAPPING_BITS = 36 };

typedef struct Buffer {
  unsigned char *bytes;
  size_t length, capacity;
} Buffer;

/* Numbers distinct keys from zero, in the order in which they come. */
typedef struct Numbering {
  void *tree;
  uint64_t count;
} Numbering;

typedef struct Numbered {
  const void *key;
  size_t size;
  uint64_t number;
  char copy[];
} Numbered;

typedef struct PprofWriter {
  Buffer out;
  Numbering strings, functions, mappings;
  bool *locations; /* by number: whether it has been written */
  size_t location_count;
} PprofWriter;

static void put_raw(Buffer *buffer, const void *bytes, size_t length) {
  if (buffer->bytes == NULL || length > buffer->capacity - buffer->length) {
    buffer->capacity = 2 * (buffer->length + length) + 64;
    buffer->bytes = must_resize(buffer->bytes, buffer->capacity, 1);
  }
  memcpy(buffer->bytes + buffer->length, bytes, length);
  buffer->length += length;
}

static void put_varint(Buffer *buffer, uint64_t value) {
  unsigned char bytes[10];
  size_t length = 0;
  for (; value >= 0x80; value >>= 7) {
    bytes[length++] = (unsigned char)(value | 0x80);
  }
  bytes[length++] = (unsigned char)value;
  put_raw(buffer, bytes, length);
}

static void put_number(Buffer *buffer, unsigned field, uint64_t value) {
  put_varint(buffer, field << 3 | WIRE_NUMBER);
  put_varint(buffer, value);
}

static void put_bytes(Buffer *buffer, unsigned field, const void *bytes, size_t length) {
  put_varint(buffer, field << 3 | WIRE_BYTES);
  put_varint(buffer, length);
  put_raw(buffer, bytes, length);
}

/* Uses up `message`. */
static void put_message(Buffer *buffer, unsigned field, Buffer *message) {
  put_bytes(buffer, field, message->bytes, message->length);
  free(message->bytes);
}

/* A message of two numbers. */
static void put_pair(Buffer *buffer, unsigned field, unsigned first_field, uint64_t first,
                     unsigned second_field, uint64_t second) {
  Buffer message = {0};
  put_number(&message, first_field, first);
  put_number(&message, second_field, second);
  put_message(buffer, field, &message);
}

static int compare_keys(const void *a, const void *b) {
  const Numbered *left = a, *right = b;
  if (left->size != right->size) {
    return left->size < right->size ? -1 : 1;
  }
  return memcmp(left->key, right->key, left->size);
}

/* Returns whether the key is new. */
static bool number_key(Numbering *numbering, const void *key, size_t size, uint64_t *number) {
  Numbered **known = tfind(&(Numbered){.key = key, .size = size}, &numbering->tree, compare_keys);
  if (known != NULL) {
    *number = (*known)->number;
    return false;
  }
  Numbered *item = must_allocate(1, sizeof *item + size);
  *item = (Numbered){item->copy, size, *number = numbering->count++};
  memcpy(item->copy, key, size);
  if (tsearch(item, &numbering->tree, compare_keys) == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  return true;
}

static uint64_t string_id(PprofWriter *writer, const char *text) {
  uint64_t id;
  text = text == NULL ? "" : text;
  if (number_key(&writer->strings, text, strlen(text), &id)) {
    put_bytes(&writer->out, PROFILE_STRING, text, strlen(text));
  }
  return id;
}

/* With the system name the same as the name, pprof shortens C++ names as its user asks. */
static uint64_t function_id(PprofWriter *writer, const Location *location, const Frame *frame) {
  uint64_t key[] = {string_id(writer, frame_label(location, frame)),
                    string_id(writer, frame->file)};
  uint64_t number;
  if (number_key(&writer->functions, key, sizeof key, &number)) {
    Buffer function = {0};
    put_number(&function, FUNCTION_ID, number + 1);
    put_number(&function, FUNCTION_NAME, key[0]);
    put_number(&function, FUNCTION_SYSTEM_NAME, key[0]);
    put_number(&function, FUNCTION_FILE, key[1]);
    put_message(&writer->out, PROFILE_FUNCTION, &function);
  }
  return number + 1;
}

static uint64_t mapping_id(PprofWriter *writer, const Binary *binary) {
  uint64_t number;
  if (number_key(&writer->mappings, &binary->number, sizeof binary->number, &number)) {
    Buffer mapping = {0};
    put_number(&mapping, MAPPING_ID, number + 1);
    put_number(&mapping, MAPPING_START, number << MAPPING_BITS);
    put_number(&mapping, MAPPING_LIMIT, (number + 1) << MAPPING_BITS);
    put_number(&mapping, MAPPING_FILE, string_id(writer, binary->path));
    put_number(&mapping, MAPPING_BUILD_ID, string_id(writer, binary->build_id));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++) {
      put_number(&mapping, field, true);
    }
    put_message(&writer->out, PROFILE_MAPPING, &mapping);
  }
  return number + 1;
}

static uint64_t location_id(PprofWriter *writer, const Location *location) {
  while (writer->location_count <= location->number) {
    *APPEND(writer->locations, writer->location_count) = false;
  }
  if (!writer->locations[location->number]) {
    writer->locations[location->number] = true;
    Buffer message = {0};
    uint64_t mapping = location->binary == NULL ? 0 : mapping_id(writer, location->binary);
    uint64_t base = mapping == 0 ? 0 : (mapping - 1) << MAPPING_BITS;
    put_number(&message, LOCATION_ID, location->number);
    put_number(&message, LOCATION_MAPPING, mapping);
    put_number(&message, LOCATION_ADDRESS, base + location->address);
    for (size_t i = 0; i < location->frame_count; i++) {
      const Frame *frame = &location->frames[i];
      put_pair(&message, LOCATION_LINE, LINE_FUNCTION, function_id(writer, location, frame),
               LINE_NUMBER, (uint64_t)frame->line);
    }
    put_message(&writer->out, PROFILE_LOCATION, &message);
  }
  return location->number;
}

static void put_value_type(PprofWriter *writer, unsigned field, const char *type,
                           const char *unit) {
  uint64_t type_id = string_id(writer, type), unit_id = string_id(writer, unit);
  put_pair(&writer->out, field, VALUE_TYPE, type_id, VALUE_UNIT, unit_id);
}

static void put_sample(PprofWriter *writer, const ProcessProfile *heap, const Site *site) {
  const Process *process = &heap->process;
  Buffer sample = {0};
  for (size_t i = 0; i < site->stack.depth; i++) {
    put_number(&sample, SAMPLE_LOCATION, location_id(writer, site->stack.locations[i]));
  }
  for (size_t i = 0; i < MEASURE_COUNT; i++) {
    put_number(&sample, SAMPLE_VALUE, (uint64_t)(site->amounts[i].blocks + 0.5));
    put_number(&sample, SAMPLE_VALUE, site->amounts[i].bytes);
  }
  char pid[16];
  snprintf(pid, sizeof pid, "%d", process->pid);
  const char *labels[][2] = {
      {"program", process->program}, {"pid", pid}, {"heap", pprof_heaps[heap->heap]}};
  for (size_t i = 0; i < COUNT_OF(labels); i++) {
    uint64_t key = string_id(writer, labels[i][0]), value = string_id(writer, labels[i][1]);
    put_pair(&sample, SAMPLE_LABEL, LABEL_KEY, key, LABEL_STRING, value);
  }
  put_message(&writer->out, PROFILE_SAMPLE, &sample);
}

static void put_header(PprofWriter *writer, const Profile *profile) {
  string_id(writer, "");
  for (size_t i = 0; i < MEASURE_COUNT; i++) {
    put_value_type(writer, PROFILE_SAMPLE_TYPE, pprof_types[i].blocks, "count");
    put_value_type(writer, PROFILE_SAMPLE_TYPE, pprof_types[i].bytes, "bytes");
  }
  put_number(&writer->out, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(writer, "peak_space"));
  put_value_type(writer, PROFILE_PERIOD_TYPE, "space", "bytes");
  put_number(&writer->out, PROFILE_PERIOD, profile->interval);
  put_number(&writer->out, PROFILE_TIME, profile->start);
  put_number(&writer->out, PROFILE_DURATION, profile->duration);
}

static void write_compressed(FILE *out, const Buffer *buffer) {
  enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };
  z_stream stream = {.next_in = buffer->bytes, .avail_in = (uInt)buffer->length};
  if (buffer->length > UINT32_MAX ||
      deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    fail(EXIT_FAILURE, "the profile is too large to compress; try a larger --interval");
  }
  for (int result = Z_OK; result == Z_OK;) {
    unsigned char piece[1 << 16];
    stream.next_out = piece;
    stream.avail_out = sizeof piece;
    result = deflate(&stream, Z_FINISH);
    fwrite(piece, 1, sizeof piece - stream.avail_out, out);
  }
  deflateEnd(&stream);
}

void pprof_write(FILE *out, const Profile *profile) {
  PprofWriter writer = {0};
  put_header(&writer, profile);
  for (size_t i = 0; i < profile->process_count; i++) {
    const ProcessProfile *process = &profile->processes[i];
    /* The first mapping must be the main executable's, whether or not any stack shows it. */
    if (process->process.executable != NULL) {
      const Binary *executable = process->process.executable;
      mapping_id(&writer, executable);
    }
    for (size_t j = 0; j < process->site_count; j++) {
      put_sample(&writer, process, &process->sites[j]);
    }
  }
  write_compressed(out, &writer.out);
  free(writer.out.bytes);
  tdestroy(writer.strings.tree, free);
  tdestroy(writer.functions.tree, free);
  free(writer.locations);
  tdestroy(writer.mappings.tree, free);
}
