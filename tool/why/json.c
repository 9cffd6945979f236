/* The findings for scripts. */
#include "why/answer.h"

#include "profile/formats.h"
#include "recorder/misuse_words.h"
#include "support/text.h"

static const char *const part_keys[PART_COUNT] = {"live", "fragmentation", "other"};

static json_t *number(uint64_t value) {
  return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *rounded(double bytes) {
  return number((uint64_t)CLAMP(bytes, 0, 0x1p63));
}

static json_t *growth_to_json(const Findings *findings) {
  const Course *course = &findings->course;
  const Footprint *start = course->rise_start, *end = course->rise_end;
  if (start == NULL) {
    return NULL;
  }
  json_t *sites = json_array();
  FOR_EACH(const SiteTrend, trend, findings->grown) {
    json_array_append_new(sites,
                          json_pack("{s:o, s:o, s:b, s:o}", "grown_bytes", rounded(trend->gain),
                                    "end_bytes", number(trend->site->amounts[MEASURE_AT_END].bytes),
                                    "still_growing", end == course->last && trend_is_growing(trend),
                                    "stack", stack_to_json(&trend->site->stack)));
  }
  return json_pack(
      "{s:f, s:f, s:o, s:o, s:s, s:s?, s:s?, s:o}", "since_seconds",
      (double)start->reading->time / 1000, "until_seconds", (double)end->reading->time / 1000,
      "bytes", number(excess_of(end->size, start->size)), "bytes_per_second",
      rounded(course_rate(course)), "cause", part_keys[footprint_main_part(end, start)], "line",
      findings->line, "through", findings->through, "sites", sites);
}

static json_t *refusal_to_json(const Findings *findings) {
  return findings->refusal == NULL
             ? NULL
             : json_pack("{s:o, s:o, s:o}", "count", number(findings->refusal_count), "bytes",
                         number(findings->refusal->size), "stack",
                         stack_to_json(&findings->refused_at));
}

static json_t *guard_to_json(const Findings *findings) {
  static const char *const roles[ROLE_COUNT] = {"touched", "freed", "allocated"};
  const RecordMisuse *misuse = findings->misuse;
  if (misuse == NULL) {
    return NULL;
  }
  json_t *object = json_pack("{s:s, s:o, s:I, s:b}", "kind", misuse_name((CaughtKind)misuse->kind),
                             "block_bytes", number(misuse->size), "offset",
                             (json_int_t)(misuse->address - misuse->block), "found_later",
                             misuse->is_found_later != 0);
  for (MisuseRole role = 0; role < ROLE_COUNT; role++) {
    json_object_set_new(object, roles[role],
                        misuse->threads[role] == 0
                            ? json_null()
                            : json_pack("{s:o, s:o}", "thread", number(misuse->threads[role]),
                                        "stack", stack_to_json(&findings->misused_at[role])));
  }
  return object;
}

static json_t *size_to_json(const Course *course) {
  static const char *const limits[] = {[LIMIT_MACHINE] = "machine",
                                       [LIMIT_GROUP] = "control_group",
                                       [LIMIT_HEAP] = "heap",
                                       [LIMIT_ADDRESSES] = "address_space"};
  const Footprint *last = course->last;
  return json_pack("{s:o, s:o, s:o, s:o, s:o, s:s, s:s, s:o, s:o, s:o}", "resident_bytes",
                   number(last->reading->resident), "live_bytes", number(last->parts[PART_LIVE]),
                   "free_bytes", number(last->parts[PART_FREE]), "other_bytes",
                   number(last->parts[PART_OTHER]), "not_resident_bytes", number(last->untouched),
                   "cause", part_keys[footprint_main_part(last, NULL)], "limit",
                   limits[course->limit.kind], "limit_bytes", number(course->limit.bytes),
                   "limit_used_bytes", number(course->limit.used), "group_rest_bytes",
                   number(last->reading->group_rest));
}

json_t *answer_to_json(const Findings *findings, const GPtrArray *sentences) {
  static const char *const ends[] = {[END_RUNNING] = "running",
                                     [END_KILLED] = "killed",
                                     [END_EXITED] = "exited",
                                     [END_GUARD] = "guard"};
  const RecordHead *head = findings->source->record.head;
  g_autofree char *path = text_line(findings->source->path);
  bool is_named = findings->process.pid != 0;
  json_t *object = json_pack(
      "{s:s, s:s?, s:o?, s:o?, s:s, s:o?, s:o}", "record", path, "program",
      is_named ? findings->process.program : NULL, "pid",
      is_named ? json_integer(findings->process.pid) : NULL, "started",
      head != NULL ? number(head->process.started / 1000) : NULL, "state", ends[findings->end],
      "exit_status", findings->end == END_EXITED ? json_integer(findings->exit_status) : NULL,
      "sentences", strings_to_json(sentences));
  if (findings->course.last != NULL) {
    json_object_update_new(object, size_to_json(&findings->course));
  }
  json_object_update_new(object, json_pack("{s:o?, s:o?, s:o?}", "growth", growth_to_json(findings),
                                           "refusal", refusal_to_json(findings), "guard",
                                           guard_to_json(findings)));
  return object;
}
