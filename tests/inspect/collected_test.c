/* croft profile on a client of the collector: Croft's, and libgc where it is installed. */
#include "inspect/promises.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLIENT_BYTES 8000000

static const char *client;

static Outcome profile(const char *options, const char *scenario) {
  if (strcmp(client, "./on_libgc") == 0) {
    require_package(
        "libgc-dev",
        "test -e on_libgc || cc -w -O2 -g -D_GNU_SOURCE -I\"$SOURCE/include\" -o on_libgc "
        "\"$SOURCE/tests/inspect/programs/collected.c\" -l:libgc.so.1 -pthread");
  }
  Outcome outcome =
      shell("croft profile --interval 16K --folded - %s %s %s", options, client, scenario);
  assert_status(outcome, 0);
  return outcome;
}

static uint64_t bytes_in(Outcome outcome, const char *function) {
  shell_write("folded", outcome.out);
  return strtoull(
      shell("awk '/;.collected heap.;.*;%s / { sum += $NF } END { printf \"%%d\", sum }' folded",
            function)
          .out,
      NULL, 10);
}

/* Over six standard deviations. */
#define assert_about(bytes, expected) assert_in_range(bytes, (expected)*0.85, (expected)*1.15)

/* The summary's paragraph about the site. */
static const char *about(Outcome outcome, const char *function) {
  shell_write("summary", outcome.err);
  return shell("awk -v RS= '/allocated at\\n    %s /' summary", function).out;
}

TEST(garbage_counts_as_allocated_but_not_as_live) {
  Outcome peak = profile("", "variables");
  assert_about(bytes_in(peak, "make_cached"), CLIENT_BYTES);
  assert_about(bytes_in(peak, "make_logged"), CLIENT_BYTES / 2.0);
  assert_in_range(bytes_in(peak, "make_garbage"), 0, CLIENT_BYTES / 100);
  assert_about(bytes_in(profile("--measure allocated", "variables"), "make_garbage"), CLIENT_BYTES);
}

TEST(a_variable_is_named_with_the_path_from_it) {
  Outcome outcome = profile("", "variables");
  assert_contains(outcome.err, "croft: collected heap profile of ");
  assert_contains(about(outcome, "make_cached"), "is held by the variable cache in ");
  assert_contains(about(outcome, "make_cached"),
                  ", through\n    an object of 1.00 MiB from make_table\n");
  assert_contains(about(outcome, "make_logged"), "is held by the variable history in ");
  assert_contains(about(outcome, "make_logged"), ", through\n    a chain of ");
}

TEST(a_thread_that_has_ended_since_is_named) {
  Outcome outcome = profile("", "in_thread");
  assert_contains(about(outcome, "make_local"), "is held by the stack of thread ");
  assert_contains(about(outcome, "make_local"), " (worker), through\n    an object of 1.00 MiB");
}

TEST(added_roots_and_uncollectable_objects_are_named) {
  assert_contains(about(profile("", "registered"), "make_registered"), "given to GC_add_roots\n");
  assert_contains(about(profile("", "pinned"), "make_pinned"),
                  "allocated as uncollectable, through");
}

TEST(an_object_that_is_freed_by_hand_is_not_taken_for_its_successor) {
  Outcome outcome = profile("--measure end", "freed");
  assert_int_equal(bytes_in(outcome, "make_freed"), 0);
  assert_about(bytes_in(outcome, "make_cached"), CLIENT_BYTES);
}

TEST(the_client_keeps_its_events_and_gets_no_finalizer_at_exit) {
  assert_lacks(profile("", "undisturbed").out, "finalized");
}

TEST(busy_threads_and_a_fork_do_no_harm) {
  assert_about(bytes_in(profile("", "busy"), "make_cached"), CLIENT_BYTES);
}

TEST(a_collector_that_only_a_plugin_uses_is_found) {
  Outcome outcome = shell("OTHER=\"$BUILD/tests/libinspect_collected_plugin.so\" croft profile "
                          "inspect_evasive runs_plugin");
  assert_status(outcome, 0);
  assert_contains(about(outcome, "make_cached"),
                  "the variable cache in libinspect_collected_plugin.so");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(garbage_counts_as_allocated_but_not_as_live),
      cmocka_unit_test(a_variable_is_named_with_the_path_from_it),
      cmocka_unit_test(a_thread_that_has_ended_since_is_named),
      cmocka_unit_test(added_roots_and_uncollectable_objects_are_named),
      cmocka_unit_test(an_object_that_is_freed_by_hand_is_not_taken_for_its_successor),
      cmocka_unit_test(the_client_keeps_its_events_and_gets_no_finalizer_at_exit),
      cmocka_unit_test(busy_threads_and_a_fork_do_no_harm),
      cmocka_unit_test(a_collector_that_only_a_plugin_uses_is_found),
  };
  client = "inspect_collected";
  int failures = cmocka_run_group_tests_name("on Croft", tests, NULL, NULL);
  client = "./on_libgc";
  return failures + cmocka_run_group_tests_name("on libgc", tests, NULL, NULL);
}
