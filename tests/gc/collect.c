/* malloc on the collector, with free honoured and with free ignored. */
#include "support/shell.h"

#include <stdlib.h>

static const char *const forms[] = {"free", "only"};

static Outcome run(const char *form, const char *command) {
  Outcome outcome = shell("HOME=$PWD LD_PRELOAD=$BUILD/lib/croft/libcroft-collect.so "
                          "CROFT_COLLECT=%s %s",
                          form, command);
  assert_status(outcome, 0);
  return outcome;
}

/* The log shows that the collector did run. */
static void run_in_both_forms(const char *command, const char *expected) {
  setenv("GC_PRINT_STATS", "1", 1);
  for (size_t i = 0; i < 2; i++) {
    Outcome outcome = run(forms[i], command);
    assert_string_equal(outcome.out, expected);
    assert_contains(outcome.err, ": full, ");
  }
  unsetenv("GC_PRINT_STATS");
}

TEST(a_leaky_program_runs_silently_in_bounded_memory) {
  for (size_t i = 0; i < 2; i++) {
    Outcome outcome = run(forms[i], "gc_careless leak");
    assert_in_range(atoi(outcome.out), 1, 32);
    assert_string_equal(outcome.err, "");
  }
}

TEST(writes_are_never_tracked_since_the_kernel_may_make_them_through_pinned_pages) {
  Outcome outcome = run("free", "GC_PRINT_STATS=1 CROFT_OPTIONS=gc_tracking=on gc_careless leak");
  assert_contains(outcome.err, "mode: full collections (gc_tracking is off)");
}

TEST(free_is_honoured_or_ignored_as_asked) {
  assert_string_equal(run("free", "gc_careless free").out, "reused\n");
  assert_string_equal(run("only", "gc_careless free").out, "ignored\n");
}

TEST(resizing_alignment_and_failure_behave_as_in_malloc) {
  for (size_t i = 0; i < 2; i++) {
    assert_string_equal(run(forms[i], "gc_careless rest").err, "");
  }
}

TEST(the_programs_own_mappings_are_roots) {
  run_in_both_forms("gc_careless mappings", "");
}

TEST(threads_keep_their_data_whatever_they_do_with_signals) {
  run_in_both_forms("gc_careless threads", "");
}

TEST(nothing_is_collected_while_the_mappings_cannot_be_listed) {
  assert_contains(run("free", "gc_careless descriptors").err, "nothing is collected");
}

TEST(a_client_of_libgc_gets_one_collector) {
  run_in_both_forms("guile -c '(use-modules (ice-9 rdelim)) (gc) (display (expt 7 20))"
                    "  (call-with-input-file \"/proc/self/maps\" (lambda (maps)"
                    "    (display (string-contains (read-string maps) \"/libgc.so\"))))'",
                    "79792266297612001#f");
}

TEST(blocks_are_kept_once_such_a_client_has_been_loaded) {
  run_in_both_forms("gc_careless client", "");
}

TEST(lua_runs) {
  run_in_both_forms(
      "lua5.4 -e 'local t = {} "
      "for i = 1, 200000 do t[i % 50000 + 1] = {tostring(i), (\"x\"):rep(i % 99)} end "
      "local sum = 0 for _, v in ipairs(t) do sum = sum + v[1] end print(sum // 1)'",
      "8750025000\n");
}

TEST(sqlite_runs) {
  run_in_both_forms("sqlite3 :memory: 'create table t as with recursive n(i) as "
                    "(select 1 union all select i + 1 from n where i < 100000) "
                    "select i, hex(zeroblob(40)) || i as s from n; create index x on t(s); "
                    "select count(distinct s), sum(i) from t; pragma integrity_check'",
                    "100000|5000050000\nok\n");
}

TEST(perl_runs_with_threads) {
  run_in_both_forms("perl -Mthreads -e 'sub work { my %h; $h{$_ % 20000} = [$_, q(x) x ($_ % 90)] "
                    "for 1 .. 60000; my $sum; $sum += $_->[0] for values %h; $sum } "
                    "print $_->join, q( ) for map { threads->create(\\&work) } 1 .. 2'",
                    "1000010000 1000010000 ");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_leaky_program_runs_silently_in_bounded_memory),
      cmocka_unit_test(
          writes_are_never_tracked_since_the_kernel_may_make_them_through_pinned_pages),
      cmocka_unit_test(free_is_honoured_or_ignored_as_asked),
      cmocka_unit_test(resizing_alignment_and_failure_behave_as_in_malloc),
      cmocka_unit_test(the_programs_own_mappings_are_roots),
      cmocka_unit_test(threads_keep_their_data_whatever_they_do_with_signals),
      cmocka_unit_test(nothing_is_collected_while_the_mappings_cannot_be_listed),
      cmocka_unit_test(a_client_of_libgc_gets_one_collector),
      cmocka_unit_test(blocks_are_kept_once_such_a_client_has_been_loaded),
      cmocka_unit_test(lua_runs),
      cmocka_unit_test(sqlite_runs),
      cmocka_unit_test(perl_runs_with_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
