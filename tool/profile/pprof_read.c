/* Reading profile.proto. Its parts refer to one another by number and come in any order, so the
 * file is read in one pass for each kind, with those that are referred to first. */
#include "profile/formats.h"

#include "profile/pprof.h"
#include "support/memory.h"
#include "support/text.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct Bytes {
  const unsigned char *next, *end;
} Bytes;

typedef struct WireField {
  uint64_t number;
  uint64_t value; /* zero unless it is a number */
  Bytes bytes;    /* what encodes the value, so that one number reads like a packed list */
} WireField;

/* A function or a location. */
typedef struct Identified {
  uint64_t id;
  Frame frame;
  Location location;
} Identified;

typedef struct PprofReader {
  bool is_damaged;
  Words strings;
  void *functions, *locations; /* trees */
  Words types;                 /* the name of each of a sample's values */
  ProcessProfile *heaps;
} PprofReader;

static uint64_t read_varint(PprofReader *reader, Bytes *bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && bytes->next < bytes->end; shift += 7) {
    value |= (uint64_t)(*bytes->next & 0x7f) << shift;
    if (*bytes->next++ < 0x80) {
      return value;
    }
  }
  reader->is_damaged = true;
  bytes->next = bytes->end;
  return 0;
}

static bool read_field(PprofReader *reader, Bytes *message, WireField *field) {
  if (message->next == message->end || reader->is_damaged) {
    return false;
  }
  uint64_t key = read_varint(reader, message);
  const unsigned char *start = message->next;
  uint64_t value = read_varint(reader, message);
  if (key % 8 == WIRE_NUMBER) {
    *field = (WireField){key / 8, value, {start, message->next}};
  } else if (key % 8 == WIRE_BYTES && value <= (size_t)(message->end - message->next)) {
    *field = (WireField){key / 8, 0, {message->next, message->next + value}};
    message->next += value;
  } else {
    reader->is_damaged = true;
  }
  return !reader->is_damaged;
}

static void for_each(PprofReader *reader, Bytes message, uint64_t number,
                     void (*read)(PprofReader *, Bytes, void *), void *context) {
  for (WireField field; read_field(reader, &message, &field);) {
    if (field.number == number) {
      read(reader, field.bytes, context);
    }
  }
}

/* Zero if the field is absent. */
static uint64_t number_in(PprofReader *reader, Bytes message, uint64_t number) {
  uint64_t value = 0;
  for (WireField field; read_field(reader, &message, &field);) {
    value = field.number == number ? field.value : value;
  }
  return value;
}

static char *string_in(PprofReader *reader, Bytes message, uint64_t number) {
  uint64_t index = number_in(reader, message, number);
  reader->is_damaged |= index >= reader->strings.count;
  return index < reader->strings.count ? reader->strings.items[index] : "";
}

static int compare_ids(const void *a, const void *b) {
  uint64_t left = ((const Identified *)a)->id, right = ((const Identified *)b)->id;
  return (left > right) - (left < right);
}

static Identified *add_identified(void **tree, uint64_t id) {
  Identified *item = must_allocate(1, sizeof *item);
  item->id = id;
  if (tsearch(item, tree, compare_ids) == NULL) {
    fail(EXIT_FAILURE, "out of memory");
  }
  return item;
}

static const Identified *find_identified(PprofReader *reader, void *const *tree, uint64_t id) {
  static const Identified missing;
  Identified **found = tfind(&(Identified){.id = id}, tree, compare_ids);
  reader->is_damaged |= found == NULL;
  return found == NULL ? &missing : *found;
}

static void read_string(PprofReader *reader, Bytes bytes, void *unused) {
  (void)unused;
  char *text = must_format("%.*s", (int)(bytes.end - bytes.next), (const char *)bytes.next);
  *APPEND(reader->strings.items, reader->strings.count) = text_line(text);
  free(text);
}

static void read_type(PprofReader *reader, Bytes message, void *unused) {
  (void)unused;
  words_add(&reader->types, string_in(reader, message, VALUE_TYPE));
}

static void read_function(PprofReader *reader, Bytes message, void *unused) {
  (void)unused;
  char *file = string_in(reader, message, FUNCTION_FILE);
  add_identified(&reader->functions, number_in(reader, message, FUNCTION_ID))->frame =
      (Frame){string_in(reader, message, FUNCTION_NAME), *file == '\0' ? NULL : file, 0};
}

static void read_line(PprofReader *reader, Bytes message, void *context) {
  Location *location = context;
  Frame *frame = APPEND(location->frames, location->frame_count);
  *frame =
      find_identified(reader, &reader->functions, number_in(reader, message, LINE_FUNCTION))->frame;
  frame->line = (int)number_in(reader, message, LINE_NUMBER);
}

static void read_location(PprofReader *reader, Bytes message, void *unused) {
  (void)unused;
  Identified *item = add_identified(&reader->locations, number_in(reader, message, LOCATION_ID));
  for_each(reader, message, LOCATION_LINE, read_line, &item->location);
}

typedef struct SampleReading {
  Site site;
  size_t value_count;
  ProfiledHeap heap;
} SampleReading;

static void read_stack(PprofReader *reader, Bytes list, void *context) {
  Stack *stack = &((SampleReading *)context)->site.stack;
  while (list.next != list.end) {
    const Identified *item =
        find_identified(reader, &reader->locations, read_varint(reader, &list));
    *APPEND(stack->locations, stack->depth) = &item->location;
  }
}

static void read_values(PprofReader *reader, Bytes list, void *context) {
  SampleReading *sample = context;
  for (; list.next != list.end && sample->value_count < reader->types.count;
       sample->value_count++) {
    const char *type = reader->types.items[sample->value_count];
    uint64_t value = read_varint(reader, &list);
    reader->is_damaged |= value > INT64_MAX;
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
      Amount *amount = &sample->site.amounts[measure];
      amount->blocks = strcmp(type, pprof_types[measure].blocks) ? amount->blocks : (double)value;
      amount->bytes = strcmp(type, pprof_types[measure].bytes) ? amount->bytes : value;
    }
  }
}

static void read_label(PprofReader *reader, Bytes message, void *context) {
  if (strcmp(string_in(reader, message, LABEL_KEY), "heap") == 0 &&
      strcmp(string_in(reader, message, LABEL_STRING), pprof_heaps[HEAP_COLLECTED]) == 0) {
    ((SampleReading *)context)->heap = HEAP_COLLECTED;
  }
}

static void read_sample(PprofReader *reader, Bytes message, void *unused) {
  (void)unused;
  SampleReading sample = {.heap = HEAP_MALLOC};
  for_each(reader, message, SAMPLE_LOCATION, read_stack, &sample);
  for_each(reader, message, SAMPLE_VALUE, read_values, &sample);
  for_each(reader, message, SAMPLE_LABEL, read_label, &sample);
  ProcessProfile *heap = &reader->heaps[sample.heap];
  *APPEND(heap->sites, heap->site_count) = sample.site;
}

static void keep(void *item) {
  (void)item;
}

/* The sites keep the strings and the locations. */
const char *pprof_read(const unsigned char *bytes, size_t size, Measure measure,
                       ProcessProfile *heaps) {
  PprofReader reader = {.heaps = heaps};
  Bytes profile = {bytes, bytes + size};
  for_each(&reader, profile, PROFILE_STRING, read_string, NULL);
  for_each(&reader, profile, PROFILE_SAMPLE_TYPE, read_type, NULL);
  for_each(&reader, profile, PROFILE_FUNCTION, read_function, NULL);
  for_each(&reader, profile, PROFILE_LOCATION, read_location, NULL);
  for_each(&reader, profile, PROFILE_SAMPLE, read_sample, NULL);
  bool has_measure = words_contain(&reader.types, pprof_types[measure].bytes);
  tdestroy(reader.functions, free);
  tdestroy(reader.locations, keep);
  words_free(&reader.types);
  free(reader.strings.items);
  if (reader.is_damaged) {
    return "it is neither a whole pprof profile nor folded stacks in UTF-8";
  }
  return has_measure ? NULL
                     : must_format("it has no %s figures; try another --measure",
                                   pprof_types[measure].bytes);
}
