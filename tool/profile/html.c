/* A profile as one page. The figures go in as JSON, and page.js draws them. */
#include "profile/profile.h"

#include "support/memory.h"
#include "symbols/names.h"

#include <stdlib.h>

/* Defines a string that holds a file of this folder. */
#define EMBED(name, file)                                                                          \
  __asm__(".pushsection .rodata\n" #name ": .incbin \"" PAGE_FOLDER "/" file                       \
          "\"\n.byte 0\n.popsection")

extern HIDDEN const char profile_page_html[], profile_page_script[];
EMBED(profile_page_html, "page.html");
EMBED(profile_page_script, "page.js");

/* Each distinct frame is listed once, and stacks refer to it by its index. */
typedef struct FrameTable {
  json_t *list, *indexes;
} FrameTable;

static json_t *frame_index(FrameTable *table, const Location *location, const Frame *frame) {
  char key[sizeof "0x" + 16];
  snprintf(key, sizeof key, "%p", (const void *)frame);
  if (json_object_get(table->indexes, key) == NULL) {
    json_object_set_new(table->indexes, key,
                        json_integer((json_int_t)json_array_size(table->list)));
    const char *name = frame_label(location, frame);
    char *short_name = name_shorten(name);
    json_array_append_new(table->list,
                          json_pack("{s:s, s:s, s:s?, s:i, s:b}", "name", name, "short", short_name,
                                    "file", frame->file, "line", frame->line, "standard",
                                    frame_is_standard(location, frame)));
    free(short_name);
  }
  return json_object_get(table->indexes, key);
}

/* Outermost first. */
static json_t *stack_indexes(FrameTable *table, const Stack *stack) {
  json_t *indexes = json_array();
  for (size_t depth = stack->depth; depth-- > 0;) {
    const Location *location = stack->locations[depth];
    for (size_t frame = location->frame_count; frame-- > 0;) {
      json_array_append(indexes, frame_index(table, location, &location->frames[frame]));
    }
  }
  return indexes;
}

static json_t *words_to_json(const Words *words) {
  json_t *list = json_array();
  for (size_t i = 0; i < words->count; i++) {
    json_array_append_new(list, json_string(words->items[i]));
  }
  return list;
}

static json_t *site_to_json(FrameTable *table, const Site *site, size_t heap) {
  json_t *bytes = json_array(), *blocks = json_array(), *base = json_array();
  for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
    json_array_append_new(bytes, json_integer((json_int_t)site->amounts[measure].bytes));
    json_array_append_new(blocks, json_integer((json_int_t)(site->amounts[measure].blocks + 0.5)));
    json_array_append_new(base, json_integer((json_int_t)site->base[measure].bytes));
  }
  json_t *holders = json_array();
  for (const SiteHolder *holder = site->holders; holder < site->holders + site->holder_count;
       holder++) {
    json_array_append_new(holders, json_pack("{s:s, s:o, s:f}", "root", holder->root, "path",
                                             words_to_json(&holder->path), "share", holder->share));
  }
  return json_pack("{s:I, s:o, s:o, s:o, s:o, s:o}", "heap", (json_int_t)heap, "stack",
                   stack_indexes(table, &site->stack), "bytes", bytes, "blocks", blocks, "base",
                   base, "holders", holders);
}

static json_t *profile_to_json(const Profile *profile, Measure measure, const Words *warnings) {
  FrameTable table = {json_array(), json_object()};
  json_t *heaps = json_array(), *sites = json_array();
  for (size_t i = 0; i < profile->process_count; i++) {
    const ProcessProfile *heap = &profile->processes[i];
    json_array_append_new(heaps,
                          json_pack("{s:s, s:i, s:b}", "program", heap->process.program, "pid",
                                    heap->process.pid, "collected", heap->heap == HEAP_COLLECTED));
    for (size_t j = 0; j < heap->site_count; j++) {
      json_array_append_new(sites, site_to_json(&table, &heap->sites[j], i));
    }
  }
  json_decref(table.indexes);
  return json_pack("{s:i, s:I, s:s?, s:o, s:o, s:o, s:o}", "measure", measure, "interval",
                   (json_int_t)profile->interval, "base", profile->base_name, "warnings",
                   words_to_json(warnings), "heaps", heaps, "frames", table.list, "sites", sites);
}

/* In JSON a '<' is always inside a string. Escaped, it cannot end the script element. */
static int write_escaped(const char *bytes, size_t size, void *out) {
  for (size_t i = 0; i < size; i++) {
    bytes[i] == '<' ? fputs("\\u003c", out) : fputc(bytes[i], out);
  }
  return 0;
}

void profile_write_html(FILE *out, const Profile *profile, Measure measure, const Words *warnings) {
  json_t *data = profile_to_json(profile, measure, warnings);
  fprintf(out, "%s<script id=\"profile\" type=\"application/json\">", profile_page_html);
  json_dump_callback(data, write_escaped, out, JSON_COMPACT);
  fprintf(out, "</script>\n<script>\n%s</script>\n", profile_page_script);
  json_decref(data);
}
