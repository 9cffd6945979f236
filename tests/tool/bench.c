/* croft bench: choosing workloads, parameters and contenders. */

#include "results.h"

#include <string.h>

#define ONCE "croft bench --runs 1 --json r.json "
#define SMALL_GCBENCH "gcbench/c --stretch-depth 12 --kept-depth 10 --depth 8 --doubles 1000 "

TEST(the_list_describes_workloads_cases_and_parameters) {
  const char *list = shell("croft bench --list").out;
  const char *names[] = {"wastage",       "\nreuse",   "\ncontainers",
                         "\nlarge-churn", "\ngcbench", "\nstatic-roots"};
  for (size_t i = 0; i < 6; i++) {
    assert_contains(list, names[i]);
  }
  list = shell("croft bench --list containers").out;
  assert_contains(list, "containers/producer-consumer");
  assert_contains(list, "--target-time DURATION");
}

TEST(classic_allocators_compete_and_space_is_reported) {
  Outcome outcome = shell("croft bench wastage/filling --with bsd,lea,croft --json r.json");
  assert_status(outcome, 0);
  assert_int_equal(size_of(saved(), "results"), 3);
  assert_string_equal(text_of(result(0), "workload"), "wastage/filling");
  assert_int_equal(number_of(result(0), "heap_growth_bytes"), 4924348);
  assert_int_equal(number_of(result(1), "heap_growth_bytes"), 2244608);
  assert_int_equal(number_of(result(2), "peak_live_bytes"), 2104624);
  assert_contains(outcome.out, "wins over bsd");
}

TEST(many_tables_end_with_their_winners) {
  const char *text = shell("croft bench wastage --with bsd,lea").out;
  assert_contains(text, "\nWinners\n  wastage/filling       lea\n  wastage/steady ");
}

TEST(parameters_reach_the_workload_and_cases_that_become_equal_run_once) {
  Outcome outcome = shell(ONCE "reuse --size 1K --with gnu");
  assert_int_equal(size_of(saved(), "results"), 1);
  assert_int_equal(number_of(result(0), "heap_growth_bytes"), 544228);
  assert_contains(outcome.out, "with size=1K");
}

TEST(containers_run_one_calibrated_count_on_every_allocator) {
  assert_status(shell(ONCE "containers/threads --threads 2 --target-time 5ms --with croft"), 0);
  assert_string_equal(text_of(result(0), "contender"), "croft");
  assert_contains(text_of(result(0), "settings"), "iterations=");
  assert_true(number_of(result_for("__mt_alloc"), "wall_s") > 0);
  assert_null(json_object_get(result_for("__pool_alloc"), "use"));
}

TEST(collectors_are_swept_through_their_modes) {
  assert_status(shell(ONCE SMALL_GCBENCH), 0);
  assert_int_equal(size_of(saved(), "results"), 10);
  assert_string_equal(text_of(result(0), "contender"), "libgc divisor 3");
  assert_true(number_of(result_for("libgc divisor 9"), "collections") >
              number_of(result(0), "collections"));
  assert_true(number_of(result_for("croft generational"), "gc_heap_bytes") > 0);
}

TEST(a_collector_with_its_own_settings_runs_only_with_those) {
  assert_status(shell(ONCE SMALL_GCBENCH "--with libgc:divisor=2,croft:divisor=2,jemalloc"), 0);
  assert_int_equal(size_of(saved(), "results"), 2);
  assert_contains(text_of(result_for("croft:divisor=2"), "use"), "GC_FREE_SPACE_DIVISOR=2 ");
}

#define QUICK_DRAWS ONCE "--steps 2000 --with system,croft "

TEST(a_seed_decides_the_draws_and_each_can_be_run_again) {
  Outcome outcome = shell(QUICK_DRAWS "drawn --seed 41 --draws 5");
  assert_status(outcome, 0);
  assert_int_equal(size_of(saved(), "results"), 10);
  assert_string_equal(text_of(result(8), "workload"), "drawn/45");
  assert_contains(outcome.out, "In the mean of 5 workloads");
  assert_contains(outcome.out, "9 in 10 within");
  const char *recipe = text_of(result(4), "settings");
  assert_string_not_equal(recipe, text_of(result(6), "settings"));

  assert_contains(shell(QUICK_DRAWS "drawn/43").out, recipe);
  assert_int_equal(size_of(saved(), "results"), 2);
}

TEST(without_a_seed_the_draws_are_new) {
  shell(QUICK_DRAWS "drawn --draws 1");
  const char *first = text_of(result(0), "workload");
  shell(QUICK_DRAWS "drawn --draws 1");
  assert_string_not_equal(first, text_of(result(0), "workload"));
}

TEST(the_service_soak_gives_a_line_for_each_allocator) {
  Outcome outcome =
      shell("\"$SOURCE\"/scripts/service-soak \"$BUILD\" 200ms --bytes 1M | "
            "grep -E '^[|] [^|]+ ([|] [0-9.]+ ){2}([|] [-+][0-9.]+%% ){2}[|] (yes|no) ' | "
            "cut -d' ' -f2");
  assert_string_equal(outcome.out, "glibc\njemalloc\ncroft\ncroft:background\n");
  outcome = shell("\"$SOURCE\"/scripts/service-soak \"$BUILD\" soon");
  assert_status(outcome, 1);
  assert_contains(outcome.err, "'soon'");
}

TEST(bad_input_is_named_before_anything_runs) {
  const char *mistakes[][2] = {{"reuse nonsense", "'nonsense'"},
                               {"reuse/tiny", "'tiny'"},
                               {"reuse --with hoard", "'hoard'"},
                               {"reuse --size huge", "'huge'"},
                               {"reuse --threads 2", "--threads is not a parameter"},
                               {"reuse containers --threads 0", "--threads"},
                               {"reuse --colour red", "'--colour'"},
                               {"reuse churn --with lea", "cannot run churn/small"},
                               {"drawn/first", "'first'"},
                               {"drawn/1 drawn/2", "second seed"},
                               {"drawn --draws 0", "--draws"},
                               {"reuse --csv /no/such/file", "/no/such/file"}};
  for (size_t i = 0; i < sizeof mistakes / sizeof mistakes[0]; i++) {
    Outcome outcome = shell("croft bench %s", mistakes[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, mistakes[i][1]);
    assert_string_equal(outcome.out, "");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_list_describes_workloads_cases_and_parameters),
      cmocka_unit_test(classic_allocators_compete_and_space_is_reported),
      cmocka_unit_test(many_tables_end_with_their_winners),
      cmocka_unit_test(parameters_reach_the_workload_and_cases_that_become_equal_run_once),
      cmocka_unit_test(containers_run_one_calibrated_count_on_every_allocator),
      cmocka_unit_test(collectors_are_swept_through_their_modes),
      cmocka_unit_test(a_collector_with_its_own_settings_runs_only_with_those),
      cmocka_unit_test(a_seed_decides_the_draws_and_each_can_be_run_again),
      cmocka_unit_test(without_a_seed_the_draws_are_new),
      cmocka_unit_test(the_service_soak_gives_a_line_for_each_allocator),
      cmocka_unit_test(bad_input_is_named_before_anything_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
