/* A profile for scripts. docs/inspecting.md lists the fields. */
#include "profile/formats.h"

#include "profile/timeline.h"

json_t *strings_to_json(const GPtrArray *strings) {
  json_t *list = json_array();
  for (size_t i = 0; strings != NULL && i < strings->len; i++) {
    json_array_append_new(list, json_string(strings->pdata[i]));
  }
  return list;
}

json_t *holders_to_json(const Site *site) {
  json_t *holders = json_array();
  for (const SiteHolder *holder = site->holders; holder < site->holders + site->holder_count;
       holder++) {
    json_t *path = json_array();
    for (GStrv step = holder->path; *step != NULL; step++) {
      json_array_append_new(path, json_string(*step));
    }
    json_array_append_new(holders, json_pack("{s:s, s:o, s:f}", "root", holder->root, "path", path,
                                             "share", holder->share));
  }
  return holders;
}

static json_t *known(uint64_t bytes) {
  return bytes == 0 ? json_null() : json_integer((json_int_t)bytes);
}

json_t *timeline_to_json(const Profile *profile) {
  json_t *points = json_array();
  FOR_EACH_ITEM(const TimelinePoint, point, profile->timeline) {
    json_array_append_new(points, json_pack("{s:f, s:I, s:o, s:o}", "seconds", point->seconds,
                                            "live_bytes", (json_int_t)point->live_bytes,
                                            "held_bytes", known(point->held_bytes),
                                            "resident_bytes", known(point->resident_bytes)));
  }
  return points;
}

static json_t *amounts_to_json(const Amount *amounts) {
  static const char *const keys[AMOUNT_COUNT][2] = {
      [MEASURE_ALLOCATED] = {"allocated_bytes", "allocated_blocks"},
      [MEASURE_AT_END] = {"end_bytes", "end_blocks"},
      [MEASURE_AT_PEAK] = {"peak_bytes", "peak_blocks"}};
  json_t *object = json_object();
  for (size_t i = 0; i < AMOUNT_COUNT; i++) {
    json_object_set_new(object, keys[i][0], json_integer((json_int_t)amounts[i].bytes));
    json_object_set_new(object, keys[i][1], json_integer((json_int_t)amount_blocks(amounts[i])));
  }
  return object;
}

static json_t *figures_to_json(const Profile *profile, const Amount *now, const Amount *base) {
  json_t *object = amounts_to_json(now);
  if (profile->base_name != NULL) {
    json_object_set_new(object, "base", amounts_to_json(base));
  }
  return object;
}

static json_t *heap_to_json(const ProfileReport *report, const ProcessProfile *heap) {
  json_t *object = json_pack("{s:i, s:s, s:s}", "pid", heap->process.pid, "program",
                             heap->process.program, "heap", heap_names[heap->heap]);
  json_object_update_new(object, figures_to_json(report->profile, heap->totals, heap->base_totals));
  json_t *sites = json_array();
  g_autoptr(GPtrArray) ranked = profile_rank_sites(heap, report->measure);
  FOR_EACH(const Site, site, ranked) {
    json_t *entry = figures_to_json(report->profile, site->amounts, site->base);
    json_object_set_new(entry, "stack", stack_to_json(&site->stack));
    json_object_set_new(entry, "holders", holders_to_json(site));
    json_array_append_new(sites, entry);
  }
  json_object_set_new(object, "sites", sites);
  return object;
}

void json_report_write(FILE *out, const ProfileReport *report) {
  const Profile *profile = report->profile;
  json_t *heaps = json_array(),
         *root = report->json != NULL ? json_copy(report->json) : json_object();
  FOR_EACH(const ProcessProfile, heap, profile->heaps) {
    json_array_append_new(heaps, heap_to_json(report, heap));
  }
  json_object_update_missing_new(root, json_pack("{s:I, s:f, s:o, s:o, s:o}", "interval_bytes",
                                                 (json_int_t)profile->interval, "seconds",
                                                 (double)profile->duration / 1e9, "warnings",
                                                 strings_to_json(report->warnings), "heaps", heaps,
                                                 "timeline", timeline_to_json(profile)));
  json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
  fputc('\n', out);
  json_decref(root);
}
