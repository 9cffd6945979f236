/* A profile as one page. The figures go in as JSON, and the scripts in page/ draw them. */
#include "profile/formats.h"

#include "profile/timeline.h"
#include "symbols/names.h"

/* Defines a string that holds files of the page's folder, one after another. */
#define EMBED(name, files)                                                                         \
  __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")
#define PAGE_FILE(file) ".incbin \"" PAGE_FOLDER "/" file "\"\n"

extern HIDDEN const char profile_page_html[], profile_page_script[];
EMBED(profile_page_html, PAGE_FILE("page.html"));
EMBED(profile_page_script, PAGE_FILE("model.js") PAGE_FILE("flame.js") PAGE_FILE("table.js")
                               PAGE_FILE("timeline.js") PAGE_FILE("page.js"));

/* Frames and sites are listed once, and referred to by their indexes. */
typedef struct PageData {
  json_t *frames, *sites;
  GHashTable *indexes; /* of each Frame and Site */
} PageData;

static json_t *index_of(const PageData *page, const void *key) {
  void *index;
  return g_hash_table_lookup_extended(page->indexes, key, NULL, &index)
             ? json_integer(GPOINTER_TO_UINT(index))
             : NULL;
}

static void list(PageData *page, json_t *items, const void *key, json_t *item) {
  g_hash_table_insert(page->indexes, (void *)key, GSIZE_TO_POINTER(json_array_size(items)));
  json_array_append_new(items, item);
}

static json_t *frame_index(PageData *page, const Location *location, const Frame *frame) {
  if (!g_hash_table_contains(page->indexes, frame)) {
    const char *name = frame_label(location, frame);
    g_autofree char *short_name = name_shorten(name);
    list(page, page->frames, frame,
         json_pack("{s:s, s:s, s:s?, s:i, s:s?, s:b}", "name", name, "short", short_name, "file",
                   frame->file, "line", frame->line, "object",
                   location->binary == NULL ? NULL : location->binary->name, "standard",
                   frame_is_standard(location, frame)));
  }
  return index_of(page, frame);
}

/* Outermost first. */
static json_t *stack_indexes(PageData *page, const Stack *stack) {
  json_t *indexes = json_array();
  size_t count;
  g_autofree FlatFrame *frames = stack_flatten(stack, &count);
  while (count-- > 0) {
    json_array_append_new(indexes, frame_index(page, frames[count].location, frames[count].frame));
  }
  return indexes;
}

static void add_site(PageData *page, const Site *site, size_t heap) {
  json_t *values = json_array(), *blocks = json_array(), *base = json_array();
  for (Measure measure = 0; measure <= MEASURE_CALLS; measure++) {
    Amount amount = site->amounts[measure == MEASURE_CALLS ? MEASURE_ALLOCATED : measure];
    json_array_append_new(values, json_integer((json_int_t)amounts_value(site->amounts, measure)));
    json_array_append_new(base, json_integer((json_int_t)amounts_value(site->base, measure)));
    json_array_append_new(blocks, json_integer((json_int_t)amount_blocks(amount)));
  }
  list(page, page->sites, site,
       json_pack("{s:I, s:o, s:o, s:o, s:o, s:o}", "heap", (json_int_t)heap, "stack",
                 stack_indexes(page, &site->stack), "values", values, "blocks", blocks, "base",
                 base, "holders", holders_to_json(site)));
}

static json_t *timeline_with_sites(const PageData *page, const Profile *profile) {
  json_t *points = timeline_to_json(profile);
  for (size_t i = 0; i < profile->timeline->len; i++) {
    const GArray *shares = g_array_index(profile->timeline, TimelinePoint, i).shares;
    json_t *pairs = json_array();
    FOR_EACH_ITEM(const TimelineShare, share, shares) {
      json_t *site = index_of(page, profile_site_of(share->heap, share->stack));
      if (site != NULL) {
        json_array_append_new(pairs, json_pack("[o, I]", site, (json_int_t)share->bytes));
      }
    }
    json_object_set_new(json_array_get(points, i), "shares", pairs);
  }
  return points;
}

static json_t *page_to_json(const ProfileReport *report) {
  const Profile *profile = report->profile;
  g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
  PageData page = {json_array(), json_array(), indexes};
  json_t *heaps = json_array();
  FOR_EACH(const ProcessProfile, heap, profile->heaps) {
    FOR_EACH(const Site, site, heap->sites) {
      add_site(&page, site, json_array_size(heaps));
    }
    json_array_append_new(heaps,
                          json_pack("{s:s, s:i, s:b}", "program", heap->process.program, "pid",
                                    heap->process.pid, "collected", heap->heap == HEAP_COLLECTED));
  }
  return json_pack("{s:i, s:I, s:I, s:s?, s:s?, s:o, s:o, s:o, s:o, s:o, s:o}", "measure",
                   report->measure, "interval", (json_int_t)profile->interval, "limit",
                   (json_int_t)profile->limit_bytes, "base", profile->base_name, "title",
                   report->title, "sentences", strings_to_json(report->sentences), "warnings",
                   strings_to_json(report->warnings), "heaps", heaps, "frames", page.frames,
                   "sites", page.sites, "timeline", timeline_with_sites(&page, profile));
}

/* In JSON a '<' is always inside a string. Escaped, it cannot end the script element. */
static int write_escaped(const char *bytes, size_t size, void *out) {
  for (size_t i = 0; i < size; i++) {
    bytes[i] == '<' ? fputs("\\u003c", out) : fputc(bytes[i], out);
  }
  return 0;
}

void html_write(FILE *out, const ProfileReport *report) {
  json_t *data = page_to_json(report);
  fprintf(out, "%s<script id=\"profile\" type=\"application/json\">", profile_page_html);
  json_dump_callback(data, write_escaped, out, JSON_COMPACT | JSON_REAL_PRECISION(12));
  fprintf(out, "</script>\n<script>\n'use strict';\n%s</script>\n", profile_page_script);
  json_decref(data);
}
