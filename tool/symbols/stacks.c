#include "symbols/stacks.h"

#include "support/format.h"
#include "symbols/names.h"

#include <fnmatch.h>
#include <inttypes.h>

/* The summary is for a first look; the files have the whole stacks. */
enum { SUMMARY_FRAMES = 6 };

/* A run of this many frames of the standard library is printed as one. */
enum { FOLDED_RUN = 4 };

typedef struct LoadedObject {
  size_t position; /* of its entry */
  uint64_t start, end, bias;
  Binary *binary;
} LoadedObject;

GBytes *stack_log_copy(const Target *target, uintptr_t address) {
  StackLog head;
  bool is_sound = target_read(target, address, &head, sizeof head) && head.used >= sizeof head &&
                  head.used <= GIB;
  g_autofree void *copy = is_sound ? g_malloc(head.used) : NULL;
  return is_sound && target_read(target, address, copy, head.used)
             ? g_bytes_new_take(g_steal_pointer(&copy), head.used)
             : NULL;
}

static void add_object(StackLogReader *reader, const ObjectEntry *object) {
  g_autofree char *path = g_strndup(object->path, object->entry.size - sizeof *object);
  Module module = {path, object->build_id, MIN(object->build_id_size, BUILD_ID_MAX), object->start,
                   object->end};
  LoadedObject loaded = {reader->position, object->start, object->end, object->bias,
                         binary_of_module(reader->pid, &module)};
  g_array_append_val(reader->objects, loaded);
}

static void add_objects_before(StackLogReader *reader, size_t position) {
  if (reader->objects == NULL) {
    reader->objects = g_array_new(false, false, sizeof(LoadedObject));
    reader->position = sizeof(StackLog);
  }
  for (const LogEntry *entry;
       reader->position < position &&
       (entry = log_entry_at(reader->log, reader->capacity, reader->position)) != NULL;
       reader->position += entry->size) {
    if (entry->kind == ENTRY_OBJECT && entry->size > sizeof(ObjectEntry)) {
      add_object(reader, (const ObjectEntry *)entry);
    }
  }
}

StackId stack_log_after(const StackLogReader *reader, StackId id) {
  return log_stack_after(reader->log, reader->capacity, id);
}

const void *stack_log_extra(const StackLogReader *reader, StackId id, size_t size) {
  const StackEntry *stack = log_stack_at(reader->log, reader->capacity, id, size);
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

Stack stack_log_stack(StackLogReader *reader, StackId id) {
  size_t position = id * sizeof(uint64_t);
  add_objects_before(reader, position);
  const StackEntry *entry = log_stack_at(reader->log, reader->capacity, id, 0);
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
    if (g_strcmp0(location->frames[location->frame_count - 1].function, "main") == 0) {
      break;
    }
  }
  return stack;
}

/* The functions of Croft's that can lie between a program and the sampler, where Croft is linked
 * into the program. */
static bool is_in_allocator(const Location *location) {
  static const char *const patterns[] = {
      "alloc_request",   "alloc_slowly",   "alloc_realloc*", "alloc_resize*", "croft_*alloc",
      "[mcv]alloc",      "pvalloc",        "realloc",        "aligned_alloc", "memalign",
      "posix_memalign",  "[mr]allocx",     "operator new*",  "GC_*",          "allocate_sampled*",
      "allocate_slowly", "allocate_afresh"};
  const char *function = location->frames[location->frame_count - 1].function;
  bool found = location->binary != NULL && (g_str_has_prefix(location->binary->name, "libcroft") ||
                                            g_str_has_prefix(location->binary->name, "libgc.so"));
  const char *file = location->frames[location->frame_count - 1].file;
  found |= file != NULL &&
           (strstr(file, "src/alloc/api/") != NULL || strstr(file, "src/gc/api/") != NULL);
  for (size_t i = 0; !found && function != NULL && i < G_N_ELEMENTS(patterns); i++) {
    found = fnmatch(patterns[i], function, 0) == 0;
  }
  return found;
}

void stack_cut_allocator(Stack *stack, size_t depth) {
  size_t cut = 0;
  while (cut < stack->depth && is_in_allocator(stack->locations[cut])) {
    cut++;
  }
  stack->depth = MIN(stack->depth - cut, depth);
  for (size_t i = 0; i < stack->depth; i++) {
    stack->locations[i] = stack->locations[cut + i];
  }
}

void stack_log_close(StackLogReader *reader) {
  g_clear_pointer(&reader->objects, g_array_unref);
}

int stack_compare(const Stack *a, const Stack *b) {
  int order = 0;
  for (size_t i = 0; order == 0 && i < MIN(a->depth, b->depth); i++) {
    order = ASCENDING(a->locations[i]->number, b->locations[i]->number);
  }
  return order ?: ASCENDING(a->depth, b->depth);
}

gboolean stack_equal(const void *a, const void *b) {
  return stack_compare(a, b) == 0;
}

guint stack_hash(const void *stack) {
  const Stack *key = stack;
  guint hash = 0;
  for (size_t i = 0; i < key->depth; i++) {
    hash = hash * 1000003 + (guint)key->locations[i]->number;
  }
  return hash;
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

FlatFrame *stack_flatten(const Stack *stack, size_t *count) {
  GArray *frames = g_array_new(false, false, sizeof(FlatFrame));
  for (size_t i = 0; i < stack->depth; i++) {
    const Location *location = stack->locations[i];
    for (size_t j = 0; j < location->frame_count; j++) {
      g_array_append_vals(frames, &(FlatFrame){location, &location->frames[j]}, 1);
    }
  }
  *count = frames->len;
  return (FlatFrame *)g_array_free(frames, false);
}

static size_t standard_run(const FlatFrame *frames, size_t count) {
  size_t length = 0;
  while (length < count && frame_is_standard(frames[length].location, frames[length].frame)) {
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
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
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
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  size_t run = standard_run(frames, count);
  if (count == 0) {
    fputs("    (unknown)\n", out);
  } else if (run != 0 && run != count) {
    print_run(out, frames, run);
  }
  for (size_t i = 0; i < count && printed <= SUMMARY_FRAMES; i++) {
    if (standard_run(frames + i, 1) == 0 || run == count) {
      printed++ < SUMMARY_FRAMES ? print_frame(out, &frames[i]) : (void)fputs("    ...\n", out);
    }
  }
}

const char *stack_site_label(const Stack *stack) {
  size_t count;
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  size_t run = standard_run(frames, count), own = run < count ? run : 0;
  return count == 0 ? "(unknown)" : frame_label(frames[own].location, frames[own].frame);
}

/* Stacks have most of their frames in common, and an object takes half a kilobyte. */
static json_t *frame_to_json(const Location *location, const Frame *frame) {
  static GHashTable *objects;
  objects = objects != NULL ? objects : g_hash_table_new(NULL, NULL);
  json_t *object = g_hash_table_lookup(objects, frame);
  if (object == NULL) {
    object = json_pack("{s:s?, s:s?, s:o?, s:s?, s:o}", "function", frame->function, "file",
                       frame->file, "line", frame->file ? json_integer(frame->line) : NULL,
                       "object", location->binary ? location->binary->path : NULL, "address",
                       json_sprintf("0x%" PRIx64, location->address));
    g_hash_table_insert(objects, (void *)frame, object);
  }
  return object;
}

json_t *stack_to_json(const Stack *stack) {
  size_t count;
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++) {
    json_array_append(list, frame_to_json(frames[i].location, frames[i].frame));
  }
  return list;
}
