/* croft replay, as a user runs it. */
#include "figures.h"

#include <stdlib.h>
#include <string.h>

#define ONCE "croft replay --runs 1 --warmup 0 "

/* Replays what an awk program prints, and returns what the allocator saw. */
static const char *witness(const char *program) {
  assert_status(shell("rm -f testimony; awk 'BEGIN { %s }' |" ONCE
                      "--with \"w=$BUILD/tests/libtrace_witness.so\" -",
                      program),
                0);
  return shell("cat testimony").out;
}

TEST(each_kind_of_call_reaches_the_allocator) {
  assert_contains(witness("print \"1 1 calloc(7,111)=#1\\n1 1 memalign(256,777)=#2\";"
                          "print \"1 1 malloc(5)=#3\\n1 1 realloc(#3,777)=#3\\n1 1 free(#1)\""),
                  "allocated 3 freed 1 handed_over 0 zeroed 1 aligned 1 threads 1\n");
}

TEST(blocks_pass_between_threads_as_they_did) {
  assert_contains(witness("for (i = 0; i < 30000; i++) {"
                          "  print 1, i % 3, \"malloc(777)=#1\";"
                          "  print 1, (i + 1) % 3, \"realloc(#1,777)=#2\";"
                          "  print 1, (i + 2) % 3, \"free(#2)\" }"),
                  "allocated 60000 freed 60000 handed_over 60000 zeroed 0 aligned 0 threads 3\n");
}

TEST(a_producer_cannot_run_far_ahead_of_its_consumer) {
  const char *seen = witness("for (i = 0; i < 50000; i++)"
                             "  print \"1 1 malloc(777)=#1\\n1 2 free(#1)\"");
  assert_contains(seen, "handed_over 50000");
  assert_in_range(atoi(strchr(seen, '\n')), 1, 256 * 1024 / 777 + 2);
}

TEST(short_threads_come_and_go_beyond_the_limit_on_those_at_once) {
  assert_contains(witness("for (i = 0; i < 5000; i++)"
                          "  print 1, i, \"free(#\" i \")\\n1\", i, \"malloc(777)=#\" i + 1"),
                  "allocated 5000 freed 4999 handed_over 4999 zeroed 0 aligned 0 threads 5000\n");
}

TEST(wastage_is_against_the_peak_of_live_bytes) {
  json_t *report = json_of(shell("awk 'BEGIN { for (i = 0; i < 10000; i++) print \"a\", i, 1024;"
                                 "for (i = 0; i < 10000; i++) print \"f\", i }' >t;" ONCE
                                 "--with system,croft,bsd --json - t"));
  for (size_t i = 0; i < 3; i++) {
    json_t *row = element(report, "results", i);
    double wastage = json_number_value(json_object_get(row, "wastage_ratio"));
    assert_int_equal(figure(row, "peak_live_bytes"), 10240000);
    assert_float_equal(wastage, 1 - 10240000 / (double)figure(row, "heap_growth_bytes"), 1e-4);
    /* bsd gives 2,048 bytes to each. */
    assert_true(i == 2 ? wastage > 0.499 && wastage < 0.501 : wastage > 0 && wastage < 0.4);
  }
}

TEST(a_recording_with_threads_replays_on_the_classic_allocators) {
  json_t *report = json_of(shell("croft record -o t trace_subject threads &&" ONCE
                                 "--with croft,gnu,csri,lea --json - t"));
  long long peak = figure(info_of("t"), "peak_live_bytes");
  for (size_t i = 0; i < 4; i++) {
    assert_int_equal(figure(element(report, "results", i), "peak_live_bytes"), peak);
    assert_true(figure(element(report, "results", i), "heap_growth_bytes") >= peak);
  }
}

TEST(every_format_replays) {
  assert_status(shell("for f in \"$SOURCE\"/tests/trace/samples/*; do " ONCE
                      "--with system,lea \"$f\" >out && grep Wastage out || exit 1; done"),
                0);
}

TEST(of_several_processes_the_busiest_is_replayed_unless_another_is_named) {
  shell_write("t", "5 malloc(1000)=#1\n6 malloc(10)=#1\n6 malloc(20)=#2\n");
  Outcome outcome = shell(ONCE "--with system --json - t");
  assert_contains(outcome.err, "replaying process 6");
  assert_int_equal(figure(element(json_of(outcome), "results", 0), "peak_live_bytes"), 30);
  outcome = shell(ONCE "--with system --json - --process 5 t");
  assert_int_equal(figure(element(json_of(outcome), "results", 0), "peak_live_bytes"), 1000);
}

TEST(what_cannot_be_replayed_is_refused_with_the_reason) {
  static const char *const cases[][3] = {
      {"echo hello", "", "not a trace"},
      {"echo = Start", "", "no allocations"},
      {"seq 100 | sed 's/.*/a & 1099511627776/'", "", "this machine's memory"},
      {"(seq 4097; seq 4097) | sed 's/.*/1 & malloc(1)=#&/'", "", "limit of 4,096"},
      {"echo a 0 1", "--with nonesuch", "nonesuch"},
      {"echo a 0 1", "--csv t", "would destroy"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Outcome outcome = shell("%s >t; croft replay %s t", cases[i][0], cases[i][1]);
    assert_status(outcome, 2);
    assert_contains(outcome.err, cases[i][2]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_kind_of_call_reaches_the_allocator),
      cmocka_unit_test(blocks_pass_between_threads_as_they_did),
      cmocka_unit_test(a_producer_cannot_run_far_ahead_of_its_consumer),
      cmocka_unit_test(short_threads_come_and_go_beyond_the_limit_on_those_at_once),
      cmocka_unit_test(wastage_is_against_the_peak_of_live_bytes),
      cmocka_unit_test(a_recording_with_threads_replays_on_the_classic_allocators),
      cmocka_unit_test(every_format_replays),
      cmocka_unit_test(of_several_processes_the_busiest_is_replayed_unless_another_is_named),
      cmocka_unit_test(what_cannot_be_replayed_is_refused_with_the_reason),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
