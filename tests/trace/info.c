/* croft info, as a user runs it. */
#include "figures.h"

#include <string.h>

#define SAMPLES "\"$SOURCE\"/tests/trace/samples/"

TEST(the_text_has_counts_the_peak_and_both_histograms) {
  Outcome outcome = shell("croft info --json out.json " SAMPLES "known.rep");
  assert_status(outcome, 0);
  assert_contains(outcome.out, "Allocations                5\n");
  assert_contains(outcome.out, "Peak live bytes            2,640 (2.58 KiB)\n");
  assert_contains(outcome.out, "Size up to");
  assert_contains(outcome.out, "Lifetime up to");
  assert_string_equal(outcome.err, "");
  json_t *info = json_of(shell("cat out.json"));
  assert_int_equal(figure(info, "allocations"), 5);
  assert_int_equal(figure(info, "frees"), 4);
  assert_int_equal(figure(info, "peak_live_bytes"), 2640);
}

TEST(a_bucket_includes_its_bound) {
  shell_write("t", "a 0 16\na 1 17\na 2 32\nf 2\nf 0\n");
  json_t *info = info_of("- <t");
  assert_int_equal(figure(element(info, "sizes", 0), "up_to"), 16);
  assert_int_equal(figure(element(info, "sizes", 1), "blocks"), 2);
  assert_int_equal(figure(element(info, "sizes", 1), "bytes"), 49);
  assert_int_equal(figure(element(info, "lifetimes", 0), "up_to"), 1);
  assert_int_equal(figure(element(info, "lifetimes", 0), "bytes"), 32);
  assert_int_equal(figure(element(info, "lifetimes", 2), "up_to"), 4);
  assert_int_equal(figure(element(info, "lifetimes", 2), "bytes"), 16);
}

TEST(processes_are_kept_apart_and_one_can_be_chosen) {
  json_t *info = info_of("--process 202 " SAMPLES "known.logalloc");
  assert_int_equal(figure(info, "allocations"), 2);
  assert_int_equal(figure(info, "peak_live_bytes"), 300);
  Outcome outcome = shell("croft info -p 9 " SAMPLES "known.logalloc");
  assert_status(outcome, 2);
  assert_contains(outcome.err, "no calls from process 9");
}

TEST(what_was_skipped_or_guessed_is_said) {
  Outcome outcome = shell("(echo Title; cat " SAMPLES "known.heaptrack; printf +) | croft info -");
  assert_status(outcome, 0);
  assert_contains(outcome.err, "skipped 2 lines");
  assert_contains(outcome.err, "cut off");
  assert_contains(outcome.err, "does not say which block");
}

TEST(the_c_library_and_the_recorder_see_the_same_calls) {
  assert_status(shell("cp \"$BUILD/tests/trace_subject\" 'a - b' && croft record ./'a - b' known &&"
                      "MALLOC_TRACE=m LD_PRELOAD=libc_malloc_debug.so.0 ./'a - b' known"),
                0);
  json_t *theirs = info_of("m"), *ours = info_of("croft.trace");
  assert_int_equal(figure(theirs, "skipped_lines"), 0);
  assert_true(json_equal(json_object_get(theirs, "sizes"), json_object_get(ours, "sizes")));
  assert_true(json_equal(json_object_get(theirs, "lifetimes"), json_object_get(ours, "lifetimes")));
}

TEST(memory_does_not_grow_with_the_length_of_a_trace) {
  json_t *info =
      json_of(shell("awk 'BEGIN { for (i = 0; i < 3e6; i++) print \"a\", i, \"8\\nf\", i }' |"
                    "(ulimit -v 40000; croft info --json - -)"));
  assert_int_equal(figure(info, "frees"), 3000000);
}

TEST(endless_nonsense_is_refused_in_bounded_memory) {
  Outcome outcome = shell("ulimit -v 40000; croft info /dev/zero");
  assert_status(outcome, 2);
  assert_contains(outcome.err, "line 1: this line is longer than the limit");
  outcome = shell("ulimit -v 40000; yes 'just some words of a log' | croft info -");
  assert_status(outcome, 2);
  assert_contains(outcome.err, "not a trace");
}

TEST(mistakes_are_named_and_lose_nothing) {
  static const char *const cases[][2] = {{"", "no trace"},
                                         {"t u", "'u'"},
                                         {"absent", "cannot read 'absent'"},
                                         {".", "Is a directory"},
                                         {"--json no/where t", "no/where"},
                                         {"--json ./t t", "would destroy"}};
  shell_write("t", "a 0 1\n");
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Outcome outcome = shell("croft info %s", cases[i][0]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, cases[i][1]);
  }
  assert_string_equal(shell("cat t").out, "a 0 1\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_text_has_counts_the_peak_and_both_histograms),
      cmocka_unit_test(a_bucket_includes_its_bound),
      cmocka_unit_test(processes_are_kept_apart_and_one_can_be_chosen),
      cmocka_unit_test(what_was_skipped_or_guessed_is_said),
      cmocka_unit_test(the_c_library_and_the_recorder_see_the_same_calls),
      cmocka_unit_test(memory_does_not_grow_with_the_length_of_a_trace),
      cmocka_unit_test(endless_nonsense_is_refused_in_bounded_memory),
      cmocka_unit_test(mistakes_are_named_and_lose_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
