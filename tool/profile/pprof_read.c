#include "profile/formats.h"

#include "pprof.pb-c.h"
#include "support/text.h"

/* Far more than the deepest stack has, with all its inlined functions. */
enum { MAX_FRAMES = 16 * MAX_STACK_DEPTH };

typedef struct PprofReader {
  const Pprof__Profile *file;
  GHashTable *functions, *locations; /* a Frame and a Location, by their ids */
  bool is_damaged;
} PprofReader;

static const char *string_at(PprofReader *reader, int64_t index) {
  bool exists = (uint64_t)index < reader->file->n_strings;
  reader->is_damaged |= !exists;
  return exists ? reader->file->strings[index] : "";
}

static void *find(PprofReader *reader, GHashTable *table, uint64_t id) {
  void *found = g_hash_table_lookup(table, GSIZE_TO_POINTER(id));
  reader->is_damaged |= found == NULL;
  return found;
}

static void read_function(PprofReader *reader, const Pprof__Function *function) {
  const char *file = string_at(reader, function->file);
  Frame frame = {.function = text_line(string_at(reader, function->name)),
                 .file = *file == '\0' ? NULL : text_line(file)};
  g_hash_table_insert(reader->functions, GSIZE_TO_POINTER(function->id),
                      g_memdup2(&frame, sizeof frame));
}

static void read_location(PprofReader *reader, const Pprof__Location *message) {
  Location *location = g_new0(Location, 1);
  location->frames = g_new0(Frame, message->n_lines);
  for (size_t i = 0; i < message->n_lines; i++) {
    const Frame *function = find(reader, reader->functions, message->lines[i]->function_id);
    if (function != NULL) {
      location->frames[location->frame_count] = *function;
      location->frames[location->frame_count++].line = (int)message->lines[i]->number;
    }
  }
  g_hash_table_insert(reader->locations, GSIZE_TO_POINTER(message->id), location);
}

static void read_values(PprofReader *reader, const Pprof__Sample *sample, Amount *amounts) {
  for (size_t i = 0; i < MIN(sample->n_values, reader->file->n_sample_types); i++) {
    const char *type = string_at(reader, reader->file->sample_types[i]->name);
    reader->is_damaged |= sample->values[i] < 0;
    for (size_t j = 0; j < AMOUNT_COUNT; j++) {
      if (g_str_equal(type, pprof_types[2 * j])) {
        amounts[j].blocks = (double)sample->values[i];
      } else if (g_str_equal(type, pprof_types[2 * j + 1])) {
        amounts[j].bytes = (uint64_t)sample->values[i];
      }
    }
  }
}

static void read_sample(PprofReader *reader, const Pprof__Sample *sample, GPtrArray **sites) {
  Site *site = g_new0(Site, 1);
  site->stack = (Stack){g_new(const Location *, sample->n_location_ids), sample->n_location_ids};
  for (size_t i = 0, frames = 0; i < sample->n_location_ids; i++) {
    const Location *location = find(reader, reader->locations, sample->location_ids[i]);
    site->stack.locations[i] = location;
    frames += location == NULL ? 0 : location->frame_count;
    reader->is_damaged |= frames > MAX_FRAMES;
  }
  read_values(reader, sample, site->amounts);
  bool is_collected = false;
  for (size_t i = 0; i < sample->n_labels; i++) {
    is_collected |=
        g_str_equal(string_at(reader, sample->labels[i]->key), "heap") &&
        g_str_equal(string_at(reader, sample->labels[i]->text), heap_names[HEAP_COLLECTED]);
  }
  g_ptr_array_add(sites[is_collected ? HEAP_COLLECTED : HEAP_MALLOC], site);
}

const char *pprof_read(const uint8_t *bytes, size_t size, Measure measure, GPtrArray **sites) {
  static const char damaged[] = "it is neither a whole pprof profile nor folded stacks in UTF-8";
  Pprof__Profile *file = pprof__profile__unpack(NULL, size, bytes);
  if (file == NULL) {
    return damaged;
  }
  g_autoptr(GHashTable) functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  g_autoptr(GHashTable) locations = g_hash_table_new(NULL, NULL);
  PprofReader reader = {file, functions, locations, file->n_strings == 0};
  bool has_measure = false;
  for (size_t i = 0; i < file->n_sample_types; i++) {
    has_measure |=
        g_str_equal(string_at(&reader, file->sample_types[i]->name), pprof_type_of(measure));
  }
  for (size_t i = 0; i < file->n_functions; i++) {
    read_function(&reader, file->functions[i]);
  }
  for (size_t i = 0; i < file->n_locations; i++) {
    read_location(&reader, file->locations[i]);
  }
  for (size_t i = 0; i < file->n_samples; i++) {
    read_sample(&reader, file->samples[i], sites);
  }
  pprof__profile__free_unpacked(file, NULL);
  return reader.is_damaged ? damaged
         : has_measure     ? NULL
                           : g_strdup_printf("it has no %s figures; try another --measure",
                                             pprof_type_of(measure));
}
