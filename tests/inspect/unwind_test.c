#include "support/shell.h"

TEST(ordinary_frames_need_no_frame_pointer) {
  assert_status(shell("inspect_frames deep callback thread"), 0);
}

TEST(variable_realigned_and_huge_frames_are_followed) {
  assert_status(shell("inspect_frames variable realigned huge"), 0);
}

TEST(a_signal_handler_leads_back_to_the_interrupted_code) {
  assert_status(shell("inspect_frames signalled other_stack"), 0);
}

TEST(a_coroutine_has_its_own_stack) {
  assert_status(shell("inspect_frames coroutine"), 0);
}

TEST(a_wrong_table_ends_the_walk_without_a_fault) {
  assert_status(shell("inspect_frames wrong_table"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ordinary_frames_need_no_frame_pointer),
      cmocka_unit_test(variable_realigned_and_huge_frames_are_followed),
      cmocka_unit_test(a_signal_handler_leads_back_to_the_interrupted_code),
      cmocka_unit_test(a_coroutine_has_its_own_stack),
      cmocka_unit_test(a_wrong_table_ends_the_walk_without_a_fault),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
