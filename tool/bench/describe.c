/* Drawn workloads in words. */

#include "bench/draw.h"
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
