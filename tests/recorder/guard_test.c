/* CROFT_OPTIONS=guard: what it catches, what it says, and what it leaves alone. */
#include "recorder/common.h"

#define ALL "CROFT_OPTIONS=guard,guard_interval=1"

enum { ABORTED = 128 + SIGABRT };

TEST(each_mistake_is_told_apart_and_has_its_stacks) {
  static const struct {
    const char *mistake, *kind, *place, *toucher, *freer;
  } cases[] = {
      {"read-freed", "use after free", "24 bytes into a block of 64 bytes", "read_byte",
       "drop_block"},
      {"read-past", "buffer overrun", "0 bytes past the end of a block of 64", "read_byte", NULL},
      {"write-past", "buffer overrun", "0 bytes past the end of a block of 61", "drop_block", NULL},
      {"write-before", "buffer underrun", "1 byte before a block of 64", "drop_block", NULL},
      {"free-twice", "double free", "0 bytes into a block of 64", "drop_block", "drop_block"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Outcome outcome = shell(FRESH ALL ",recorder=records guarded %s", cases[i].mistake);
    assert_status(outcome, ABORTED);
    assert_contains(outcome.err, cases[i].kind);
    assert_contains(outcome.err, cases[i].place);
    assert_contains(outcome.err, "run: croft why /");
    assert_contains(shell("croft why records").out, cases[i].place);
    json_t *report = at(why("records"), "guard");
    assert_string_equal(text_at(report, "kind"), cases[i].kind);
    assert_string_equal(text_at(report, "touched.stack.0.function"), cases[i].toucher);
    assert_string_equal(text_at(report, "allocated.stack.0.function"), "make_block");
    assert_string_equal(text_at(report, "freed.stack.0.function"),
                        cases[i].freer != NULL ? cases[i].freer : "(no string)");
  }
}

TEST(the_default_rate_catches_a_mistake_that_is_made_often) {
  Outcome outcome = shell("CROFT_OPTIONS=guard guarded read-freed 2>report");
  assert_status(outcome, ABORTED);
  const char *names = shell("sed -n 's/^    .*guarded+//p' report | "
                            "addr2line -fe \"$BUILD\"/tests/guarded | grep _b | xargs")
                          .out;
  assert_string_equal(names, "read_byte drop_block make_block\n");
}

TEST(a_correct_program_is_left_alone) {
  Outcome outcome = shell(ALL " guarded none");
  assert_status(outcome, 0);
  assert_string_equal(outcome.err, "");
}

TEST(another_fault_ends_the_program_as_it_would_have) {
  Outcome outcome = shell(ALL " exec guarded wild");
  assert_int_equal(outcome.signal, SIGSEGV);
  assert_string_equal(outcome.err, "");
}

TEST(a_programs_own_handler_gets_its_faults_and_the_guard_gets_its_own) {
  static const char *const handlers[] = {"before", "after", "chained"};
  for (size_t i = 0; i < 3; i++) {
    Outcome outcome = shell("CROFT_OPTIONS=guard guarded read-freed %s", handlers[i]);
    assert_status(outcome, ABORTED);
    assert_string_equal(outcome.out, "own faults handled\n");
    assert_contains(outcome.err, "use after free");
    outcome = shell(ALL " guarded wild %s", handlers[i]);
    assert_status(outcome, strcmp(handlers[i], "chained") == 0 ? 128 + SIGSEGV : 42);
  }
}

TEST(the_guard_takes_under_2_mib) {
  long plain = shell_number("guarded memory"), all = shell_number(ALL " guarded memory");
  assert_in_range(all - plain, 512, 2048);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_mistake_is_told_apart_and_has_its_stacks),
      cmocka_unit_test(the_default_rate_catches_a_mistake_that_is_made_often),
      cmocka_unit_test(a_correct_program_is_left_alone),
      cmocka_unit_test(another_fault_ends_the_program_as_it_would_have),
      cmocka_unit_test(a_programs_own_handler_gets_its_faults_and_the_guard_gets_its_own),
      cmocka_unit_test(the_guard_takes_under_2_mib),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
