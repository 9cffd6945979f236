#include "bench/describe.h"

#include "support/format.h"

#include <glib.h>

static void describe_site(GString *text, const CallSite *site) {
  static const char *const calls[] = {[CALL_MALLOC] = "malloc",
                                      [CALL_CALLOC] = "calloc",
                                      [CALL_REALLOC] = "realloc",
                                      [CALL_ALIGNED] = "posix_memalign"};
  static const char *const lifetimes[] = {[LIFETIME_STACK] = "on a stack",
                                          [LIFETIME_QUEUE] = "in a queue",
                                          [LIFETIME_RANDOM] = "freed at random",
                                          [LIFETIME_BATCH] = "freed together",
                                          [LIFETIME_SHARED] = "shared by all threads"};
  bool range = site->largest > site->smallest;
  g_string_append_printf(text, "; %.1f%% %s of %s%s%s, %s %s",
                         100.0 * (double)site->weight / DRAW_WEIGHT, calls[site->call],
                         format_bytes((double)site->smallest).text, range ? " to " : "",
                         range ? format_bytes((double)site->largest).text : "",
                         format_count((double)site->slots).text, lifetimes[site->lifetime]);
}

char *draw_describe(const Draw *draw) {
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%zu thread%s", draw->threads, plural(draw->threads));
  for (size_t i = 0; i < draw->site_count; i++) {
    describe_site(text, &draw->sites[i]);
  }
  return g_string_free(text, FALSE);
}

static void describe_phase(GString *text, const StoryPhase *phase, size_t later_phases) {
  static const char *const kinds[] = {[PHASE_REALLOCATED_ARRAYS] = "arrays that realloc grows to",
                                      [PHASE_COPIED_ARRAYS] = "arrays that are copied up to",
                                      [PHASE_RECORDS] = "records from",
                                      [PHASE_CACHE] = "cached values from",
                                      [PHASE_IMAGES] = "images of",
                                      [PHASE_RESERVES] = "reserves of"};
  g_string_append_printf(text, "; %s of %s %s", format_bytes((double)phase->bytes).text,
                         kinds[phase->kind], format_bytes((double)phase->size).text);
  if (phase->kind == PHASE_RECORDS || phase->kind == PHASE_RESERVES) {
    g_string_append_printf(text, ", 1/%zu %s", phase->part,
                           phase->kind == PHASE_RECORDS ? "surviving" : "used");
  }
  if (phase->lasts >= later_phases) {
    g_string_append(text, ", kept to the end");
  } else if (phase->lasts > 0) {
    g_string_append_printf(text, ", kept for %zu more", phase->lasts);
  }
}

char *story_describe(const Story *story) {
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%zu thread%s", story->threads, plural(story->threads));
  for (size_t i = 0; i < story->phase_count; i++) {
    describe_phase(text, &story->phases[i], story->phase_count - 1 - i);
  }
  return g_string_free(text, FALSE);
}
