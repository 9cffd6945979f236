#include "profile/formats.h"

#include "pprof.pb-c.h"
#include "support/message.h"

#include <stdlib.h>
#include <zlib.h>

/* Each file gets its own addresses, this many bits of them, whatever process it was loaded in. */
enum { MAPPING_BITS = 36 };

/* One of the profile's lists, in which a thing's id is one more than its place. */
typedef struct PprofList {
  GPtrArray *items;
  GHashTable *ids;
} PprofList;

typedef struct PprofWriter {
  PprofList strings, functions, mappings, locations;
} PprofWriter;

static PprofList new_list(void) {
  return (PprofList){g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
}

static uint64_t id_of(const PprofList *list, const void *key) {
  return GPOINTER_TO_UINT(g_hash_table_lookup(list->ids, key));
}

static uint64_t add(PprofList *list, const void *key, void *item) {
  g_ptr_array_add(list->items, item);
  g_hash_table_insert(list->ids, (void *)key, GUINT_TO_POINTER(list->items->len));
  return list->items->len;
}

#define MESSAGE(type, name, ...)                                                                   \
  (Pprof__##type *)g_memdup2(                                                                      \
      &(Pprof__##type){PROTOBUF_C_MESSAGE_INIT(&pprof__##name##__descriptor), __VA_ARGS__},        \
      sizeof(Pprof__##type))

static int64_t string_index(PprofWriter *writer, const char *text) {
  const char *key = g_intern_string(text == NULL ? "" : text);
  uint64_t id = id_of(&writer->strings, key);
  return (int64_t)(id != 0 ? id : add(&writer->strings, key, (void *)key)) - 1;
}

/* With the system name the same as the name, pprof shortens C++ names as its user asks. */
static uint64_t function_id(PprofWriter *writer, const Location *location, const Frame *frame) {
  int64_t name = string_index(writer, frame_label(location, frame));
  int64_t file = string_index(writer, frame->file);
  void *key = GSIZE_TO_POINTER(file << 32 | (name ^ file));
  uint64_t id = id_of(&writer->functions, key);
  return id != 0 ? id
                 : add(&writer->functions, key,
                       MESSAGE(Function, function, .id = writer->functions.items->len + 1,
                               .name = name, .system_name = name, .file = file));
}

static uint64_t mapping_id(PprofWriter *writer, const Binary *binary) {
  uint64_t id = id_of(&writer->mappings, binary), place = writer->mappings.items->len;
  if (id != 0 || binary == NULL) {
    return id;
  }
  return add(&writer->mappings, binary,
             MESSAGE(Mapping, mapping, .id = place + 1, .start = place << MAPPING_BITS,
                     .limit = (place + 1) << MAPPING_BITS,
                     .file = string_index(writer, binary->path),
                     .build_id = string_index(writer, binary->build_id), .has_functions = true,
                     .has_files = true, .has_lines = true, .has_inlined_frames = true));
}

static uint64_t location_id(PprofWriter *writer, const Location *location) {
  uint64_t id = id_of(&writer->locations, location);
  if (id != 0) {
    return id;
  }
  Pprof__Line **lines = g_new(Pprof__Line *, location->frame_count);
  for (size_t i = 0; i < location->frame_count; i++) {
    const Frame *frame = &location->frames[i];
    lines[i] = MESSAGE(Line, line, .function_id = function_id(writer, location, frame),
                       .number = frame->line);
  }
  uint64_t mapping = mapping_id(writer, location->binary);
  uint64_t base = mapping == 0 ? 0 : (mapping - 1) << MAPPING_BITS;
  return add(&writer->locations, location,
             MESSAGE(Location, location, .id = writer->locations.items->len + 1,
                     .mapping_id = mapping, .address = base + location->address,
                     .n_lines = location->frame_count, .lines = lines));
}

static Pprof__ValueType *value_type(PprofWriter *writer, const char *name, const char *unit) {
  return MESSAGE(ValueType, value_type, .name = string_index(writer, name),
                 .unit = string_index(writer, unit));
}

static void add_samples(PprofWriter *writer, const ProcessProfile *heap, GPtrArray *samples) {
  g_autofree char *pid = g_strdup_printf("%d", heap->process.pid);
  const char *texts[][2] = {
      {"program", heap->process.program}, {"pid", pid}, {"heap", heap_names[heap->heap]}};
  Pprof__Label **labels = g_new(Pprof__Label *, G_N_ELEMENTS(texts));
  for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
    labels[i] = MESSAGE(Label, label, .key = string_index(writer, texts[i][0]),
                        .text = string_index(writer, texts[i][1]));
  }
  FOR_EACH(const Site, site, heap->sites) {
    Pprof__Sample *sample = MESSAGE(Sample, sample, .n_location_ids = site->stack.depth,
                                    .location_ids = g_new(uint64_t, site->stack.depth),
                                    .values = g_new(int64_t, G_N_ELEMENTS(pprof_types)),
                                    .n_labels = G_N_ELEMENTS(texts), .labels = labels);
    for (size_t i = 0; i < site->stack.depth; i++) {
      sample->location_ids[i] = location_id(writer, site->stack.locations[i]);
    }
    for (size_t i = 0; i < AMOUNT_COUNT; i++) {
      sample->values[sample->n_values++] = (int64_t)amount_blocks(site->amounts[i]);
      sample->values[sample->n_values++] = (int64_t)site->amounts[i].bytes;
    }
    g_ptr_array_add(samples, sample);
  }
}

static void write_compressed(FILE *out, const Pprof__Profile *message) {
  enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };
  g_autofree uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(message));
  size_t size = pprof__profile__pack(message, bytes);
  z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
  if (size > UINT32_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                        MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
    fail(EXIT_FAILURE, "the profile is too large to compress; try a larger --interval");
  }
  for (int result = Z_OK; result == Z_OK;) {
    uint8_t piece[1 << 16];
    stream.next_out = piece;
    stream.avail_out = sizeof piece;
    result = deflate(&stream, Z_FINISH);
    fwrite(piece, 1, sizeof piece - stream.avail_out, out);
  }
  deflateEnd(&stream);
}

#define SET_LIST(message, name, array)                                                             \
  ((message).n_##name = (array)->len, (message).name = (void *)(array)->pdata)

void pprof_write(FILE *out, const ProfileReport *report) {
  const Profile *profile = report->profile;
  static PprofWriter writer; /* which, like the profile, lasts */
  writer = (PprofWriter){new_list(), new_list(), new_list(), new_list()};
  string_index(&writer, "");
  GPtrArray *types = g_ptr_array_new(), *samples = g_ptr_array_new();
  for (size_t i = 0; i < G_N_ELEMENTS(pprof_types); i++) {
    g_ptr_array_add(types, value_type(&writer, pprof_types[i], i % 2 == 0 ? "count" : "bytes"));
  }
  FOR_EACH(const ProcessProfile, heap, profile->heaps) {
    /* The first mapping must be the main executable's, whether or not any stack shows it. */
    mapping_id(&writer, heap->process.executable);
    add_samples(&writer, heap, samples);
  }
  Pprof__Profile message = PPROF__PROFILE__INIT;
  message.default_sample_type = string_index(&writer, pprof_type_of(report->measure));
  message.period_type = value_type(&writer, "space", "bytes");
  message.period = (int64_t)profile->interval;
  message.start_ns = (int64_t)profile->start;
  message.duration_ns = (int64_t)profile->duration;
  SET_LIST(message, sample_types, types);
  SET_LIST(message, samples, samples);
  SET_LIST(message, mappings, writer.mappings.items);
  SET_LIST(message, locations, writer.locations.items);
  SET_LIST(message, functions, writer.functions.items);
  SET_LIST(message, strings, writer.strings.items);
  write_compressed(out, &message);
}
