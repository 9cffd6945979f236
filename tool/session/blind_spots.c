#include "session/blind_spots.h"

#include "support/format.h"
#include "support/names.h"
#include "support/text.h"
#include "symbols/allocators.h"
#include "symbols/program.h"

typedef struct ExaminedFile {
  AllocatorUse use;
  bool was_loaded_at_start;
} ExaminedFile;

void blind_spots_add(BlindSpots *spots, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autofree char *line = text_line(text);
  spots->found = spots->found != NULL ? spots->found : g_ptr_array_new();
  guint known = spots->found->len;
  if (names_add(spots->found, line) == known) {
    complain("%s", line);
  }
}

static void judge_file(BlindSpots *spots, const ExaminedFile *file, const char *name) {
  for (KnownAllocator known = 0; known < KNOWN_ALLOCATOR_COUNT; known++) {
    if (file->use.contains >> known & 1) {
      blind_spots_add(spots, "%s has %s linked in, so the blocks from it cannot be seen%s", name,
                      allocator_name(known),
                      known == KNOWN_GO ? ""
                      : known == KNOWN_CROFT
                          ? "; link it with the shared library, or use croft profile --pid"
                          : "; link it with the shared library instead");
    } else if (file->use.calls >> known & 1 && known != KNOWN_COLLECTOR) {
      blind_spots_add(spots, "%s calls %s by its own names, so those blocks cannot be seen", name,
                      allocator_name(known));
    } else if (file->use.calls >> known & 1 && !spots->sees_collector) {
      blind_spots_add(spots, "%s uses the collector, whose objects only croft profile can see",
                      name);
    }
  }
  if (file->use.hides_malloc && file->use.contains == 0) {
    blind_spots_add(spots, "%s has a malloc of its own, so its blocks cannot be seen", name);
  }
}

static ExaminedFile *examine(BlindSpots *spots, CodeFile *code) {
  spots->files = spots->files != NULL ? spots->files : g_hash_table_new(NULL, NULL);
  ExaminedFile *file = g_hash_table_lookup(spots->files, code);
  if (file == NULL) {
    file = g_new0(ExaminedFile, 1);
    file->use = allocators_in(&code->opened, basename(code->path));
    g_hash_table_insert(spots->files, code, file);
    judge_file(spots, file, basename(code->path));
  }
  return file;
}

static void examine_process(BlindSpots *spots, const Message *message, const GPtrArray *files) {
  uint32_t opened = 0, needed = 0;
  FOR_EACH(CodeFile, code, files) {
    ExaminedFile *file = examine(spots, code);
    file->was_loaded_at_start |= message->topic == TOPIC_LOADED;
    opened |= file->was_loaded_at_start ? 0 : file->use.provides;
    needed |= file->use.needs;
  }
  for (KnownAllocator known = 0; known < KNOWN_ALLOCATOR_COUNT; known++) {
    if ((opened & ~needed) >> known & 1) {
      blind_spots_add(spots, "%s loads %s with dlopen, so the blocks from it cannot be seen",
                      message->sender.program, allocator_name(known));
    }
  }
}

static void judge_execution(BlindSpots *spots, const Message *message) {
  g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", message->descriptor);
  g_autofree char *path = realpath(link, NULL);
  const char *name = path != NULL ? path : "a program";
  const char *obstacle = program_preload_obstacle(path != NULL ? path : link);
  if (obstacle != NULL) {
    blind_spots_add(spots, "%s starts %s, which %s, so its blocks cannot be seen",
                    message->sender.program, name, obstacle);
  } else if (!((const Execution *)message->bytes)->keeps_inspector) {
    blind_spots_add(spots,
                    "%s starts %s without LD_PRELOAD or " SESSION_VARIABLE
                    " in its environment, so its blocks cannot be seen",
                    message->sender.program, name);
  }
}

static void note_blind_spot(BlindSpots *spots, const Message *message) {
  static const char *const causes[BLIND_SPOT_COUNT] = {
      [BLIND_OWN_MALLOC] = "has a malloc of its own, so its blocks cannot be seen",
      [BLIND_DIRECT_LIBC] = "reaches the C library's allocator by __libc_malloc, "
                            "so those blocks cannot be seen",
      [BLIND_NO_LOG] = "could not share memory with croft (is ulimit -v, -f or -n very low?), so "
                       "its blocks cannot be seen",
      [BLIND_OLD_COLLECTOR] = "uses a collector older than libgc 8, whose objects cannot be seen"};
  BlindSpot blind_spot = *(const BlindSpot *)message->bytes;
  if (blind_spot < BLIND_SPOT_COUNT) {
    blind_spots_add(spots, "%s %s", message->sender.program, causes[blind_spot]);
  }
}

void blind_spots_hear(BlindSpots *spots, const Message *message, const GPtrArray *files) {
  Topic topic = message->topic;
  if (topic <= TOPIC_EXITING && topic != TOPIC_OPENED) {
    examine_process(spots, message, files);
  }
  if (topic == TOPIC_EXECUTING && message->length == sizeof(Execution) &&
      message->descriptor >= 0) {
    judge_execution(spots, message);
  } else if (topic == TOPIC_BLIND && message->length == sizeof(BlindSpot)) {
    note_blind_spot(spots, message);
  }
}

bool blind_spots_conclude(const BlindSpots *spots) {
  bool fails = spots->found != NULL && !spots->are_accepted;
  if (fails) {
    complain("part of the program's memory was not seen, for the reason%s above; --partial accepts "
             "that",
             plural(spots->found->len));
  }
  return fails;
}
