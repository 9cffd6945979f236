#include "symbols/stacks.h"

#include "support/format.h"
#include "symbols/names.h"

#include <inttypes.h>
#include <string.h>

/* The summary is for a first look; the files have the whole stacks. */
enum { SUMMARY_FRAMES = 6 };

/* A run of this many frames of the standard library is printed as one. */
enum { FOLDED_RUN = 4 };

typedef struct LoadedObject {
  size_t position; /* of its entry */
  uint64_t start, end, bias;
  Binary *binary;
} LoadedObject;

static const LogEntry *entry_at(const StackLogReader *reader, size_t position) {
  if (reader->capacity < sizeof(StackLog)) {
    return NULL;
  }
  size_t used = min_size(load_acquire(&reader->log->used), reader->capacity);
  if (position < sizeof(StackLog) || position + sizeof(LogEntry) > used) {
    return NULL;
  }
  const LogEntry *entry = (const LogEntry *)((const char *)reader->log + position);
  bool sound = entry->size >= sizeof(LogEntry) && entry->size % sizeof(uint64_t) == 0 &&
               entry->size <= used - position;
  return sound ? entry : NULL;
}

static void add_object(StackLogReader *reader, const ObjectEntry *object) {
  size_t size = object->entry.size;
  if (size <= sizeof *object) {
    return;
  }
  g_autofree char *path = g_strndup(object->path, size - sizeof *object);
  Module module = {path, object->build_id, MIN(object->build_id_size, BUILD_ID_MAX), object->start,
                   object->end};
  LoadedObject loaded = {reader->position, object->start, object->end, object->bias,
                         binary_of_module(reader->pid, &module)};
  g_array_append_val(reader->objects, loaded);
}

StackId stack_log_next(StackLogReader *reader) {
  if (reader->objects == NULL) {
    reader->objects = g_array_new(false, false, sizeof(LoadedObject));
    reader->position = sizeof(StackLog);
  }
  for (const LogEntry *entry; (entry = entry_at(reader, reader->position)) != NULL;) {
    if (entry->kind == ENTRY_OBJECT) {
      add_object(reader, (const ObjectEntry *)entry);
    }
    StackId id = (StackId)(reader->position / sizeof(uint64_t));
    reader->position += entry->size;
    if (entry->kind == ENTRY_STACK) {
      return id;
    }
  }
  return 0;
}

StackId stack_log_after(const StackLogReader *reader, StackId id) {
  size_t position = id != 0 ? id * sizeof(uint64_t) : sizeof(StackLog);
  for (const LogEntry *entry; (entry = entry_at(reader, position)) != NULL;
       position += entry->size) {
    if (entry->kind == ENTRY_STACK && position != id * sizeof(uint64_t)) {
      return (StackId)(position / sizeof(uint64_t));
    }
  }
  return 0;
}

static const StackEntry *stack_entry(const StackLogReader *reader, StackId id, size_t extra) {
  const LogEntry *entry = entry_at(reader, id * sizeof(uint64_t));
  bool sound = entry != NULL && entry->kind == ENTRY_STACK &&
               entry->size >= sizeof(StackEntry) + entry->depth * sizeof(uintptr_t) + extra;
  return sound ? (const StackEntry *)entry : NULL;
}

const void *stack_log_extra(const StackLogReader *reader, StackId id, size_t size) {
  const StackEntry *stack = stack_entry(reader, id, size);
  return stack == NULL ? NULL : stack->frames + stack->entry.depth;
}

static size_t objects_before(const GArray *objects, size_t position) {
  size_t low = 0;
  for (size_t high = objects->len; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (g_array_index(objects, LoadedObject, middle).position < position) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/* In the latest of the first `count` objects that holds the address. */
static const Location *locate(const GArray *objects, size_t count, uint64_t address) {
  while (count-- > 0) {
    const LoadedObject *object = &g_array_index(objects, LoadedObject, count);
    if (address >= object->start && address < object->end) {
      return location_at(object->binary, address - object->bias);
    }
  }
  return location_at(NULL, address);
}

static bool is_main(const Location *location) {
  const char *function = location->frames[location->frame_count - 1].function;
  return function != NULL && strcmp(function, "main") == 0;
}

Stack stack_log_stack(StackLogReader *reader, StackId id) {
  size_t position = id * sizeof(uint64_t);
  while (reader->position <= position && stack_log_next(reader) != 0) {
  }
  const StackEntry *entry = stack_entry(reader, id, 0);
  size_t depth = entry == NULL ? 0 : entry->entry.depth;
  size_t known = objects_before(reader->objects, position);
  Stack stack = {g_new(const Location *, depth + 1), 0};
  for (size_t i = 0; i < depth; i++) {
    /* The byte before a return address is part of the call. */
    const Location *location = locate(reader->objects, known, entry->frames[i] - 1);
    if (location->is_start_up) {
      break;
    }
    stack.locations[stack.depth++] = location;
    if (is_main(location)) {
      break;
    }
  }
  return stack;
}

void stack_log_close(StackLogReader *reader) {
  g_clear_pointer(&reader->objects, g_array_unref);
}

int stack_compare(const Stack *a, const Stack *b) {
  for (size_t i = 0; i < a->depth && i < b->depth; i++) {
    if (a->locations[i] != b->locations[i]) {
      return a->locations[i]->number < b->locations[i]->number ? -1 : 1;
    }
  }
  return (a->depth > b->depth) - (a->depth < b->depth);
}

const char *frame_label(const Location *location, const Frame *frame) {
  static char label[300];
  if (frame->function != NULL) {
    return frame->function;
  }
  snprintf(label, sizeof label, "%s%s0x%" PRIx64, location->binary ? location->binary->name : "",
           location->binary ? "+" : "", location->address);
  return label;
}

bool frame_is_standard(const Location *location, const Frame *frame) {
  return name_is_standard(frame->function, frame->file,
                          location->binary == NULL ? NULL : location->binary->name);
}

/* A stack's frames one by one, inlined or not, innermost first. */
typedef struct FlatFrame {
  const Location *location;
  const Frame *frame;
  bool is_standard;
} FlatFrame;

static FlatFrame *flatten(const Stack *stack, size_t *count) {
  GArray *frames = g_array_new(false, false, sizeof(FlatFrame));
  for (size_t i = 0; i < stack->depth; i++) {
    const Location *location = stack->locations[i];
    for (size_t j = 0; j < location->frame_count; j++) {
      const Frame *frame = &location->frames[j];
      FlatFrame flat = {location, frame, frame_is_standard(location, frame)};
      g_array_append_val(frames, flat);
    }
  }
  *count = frames->len;
  return (FlatFrame *)g_array_free(frames, false);
}

static size_t standard_run(const FlatFrame *frames, size_t count) {
  size_t length = 0;
  while (length < count && frames[length].is_standard) {
    length++;
  }
  return length;
}

static void print_frame(FILE *out, const FlatFrame *flat) {
  const Location *location = flat->location;
  fprintf(out, "    %s", frame_label(location, flat->frame));
  if (flat->frame->file != NULL) {
    fprintf(out, "  %s:%d", flat->frame->file, flat->frame->line);
  } else if (flat->frame->function != NULL && location->binary != NULL) {
    fprintf(out, "  %s+0x%" PRIx64, location->binary->name, location->address);
  }
  fputc('\n', out);
}

/* Names the outermost frame of a run, which is the function that the program called. */
static void print_run(FILE *out, const FlatFrame *frames, size_t length) {
  g_autofree char *name =
      name_shorten(frame_label(frames[length - 1].location, frames[length - 1].frame));
  fprintf(out, "    %s  (%zu frame%s of the standard library)\n", name, length, plural(length));
}

void stack_print(FILE *out, const Stack *stack) {
  size_t count;
  g_autofree FlatFrame *frames = flatten(stack, &count);
  if (count == 0) {
    fputs("    (unknown)\n", out);
  }
  for (size_t i = 0; i < count; i++) {
    size_t run = standard_run(frames + i, count - i);
    if (run >= FOLDED_RUN && run < count) {
      print_run(out, frames + i, run);
      i += run - 1;
    } else {
      print_frame(out, &frames[i]);
    }
  }
}

void stack_print_summary(FILE *out, const Stack *stack) {
  size_t count, printed = 0;
  g_autofree FlatFrame *frames = flatten(stack, &count);
  size_t run = standard_run(frames, count);
  if (count == 0) {
    fputs("    (unknown)\n", out);
  } else if (run != 0 && run != count) {
    print_run(out, frames, run);
  }
  for (size_t i = 0; i < count && printed <= SUMMARY_FRAMES; i++) {
    if (!frames[i].is_standard || run == count) {
      printed++ < SUMMARY_FRAMES ? print_frame(out, &frames[i]) : (void)fputs("    ...\n", out);
    }
  }
}

const char *stack_site_label(const Stack *stack) {
  size_t count;
  g_autofree FlatFrame *frames = flatten(stack, &count);
  size_t run = standard_run(frames, count), own = run < count ? run : 0;
  return count == 0 ? "(unknown)" : frame_label(frames[own].location, frames[own].frame);
}

json_t *stack_to_json(const Stack *stack) {
  json_t *frames = json_array();
  for (size_t i = 0; i < stack->depth; i++) {
    const Location *location = stack->locations[i];
    char address[sizeof "0x" + 16];
    snprintf(address, sizeof address, "0x%" PRIx64, location->address);
    for (const Frame *frame = location->frames; frame < location->frames + location->frame_count;
         frame++) {
      json_array_append_new(
          frames,
          json_pack("{s:s?, s:s?, s:o?, s:s?, s:s}", "function", frame->function, "file",
                    frame->file, "line", frame->file ? json_integer(frame->line) : NULL, "object",
                    location->binary ? location->binary->path : NULL, "address", address));
    }
  }
  return frames;
}
