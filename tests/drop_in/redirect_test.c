/* Every route to the C library's allocator leads to Croft. */
#include "support/shell.h"

#define CROFT "$BUILD/lib/libcroft.so"
#define WRAPPER "$BUILD/tests/libdrop_in_wrapper.so"

static void assert_done(Outcome outcome) {
  assert_status(outcome, 0);
  assert_string_equal(outcome.out, "done\n");
}

static void assert_all_routes_hold(const char *command, const char *flag) {
  const char *routes[] = {"deep", "libc.so.6", "version"};
  for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
    assert_done(shell("%s %s %s", command, routes[i], flag));
  }
}

TEST(deep_binding_handles_and_versions_lead_to_croft) {
  assert_all_routes_hold("LD_PRELOAD=" CROFT " drop_in_routes", "");
}

TEST(they_do_where_no_page_may_become_executable) {
  assert_all_routes_hold("LD_PRELOAD=" CROFT " drop_in_routes", "strict");
}

TEST(they_do_in_a_program_that_holds_the_archive) {
  assert_all_routes_hold("drop_in_routes_archive", "");
}

TEST(they_do_with_a_wrapper_on_either_side) {
  assert_all_routes_hold("LD_PRELOAD=" CROFT ":" WRAPPER " drop_in_routes", "");
  assert_all_routes_hold("LD_PRELOAD=" WRAPPER ":" CROFT " drop_in_routes", "");
}

TEST(a_handle_for_another_allocator_leads_to_croft) {
  assert_done(shell("LD_PRELOAD=" CROFT " drop_in_routes_jemalloc libjemalloc.so.2"));
}

TEST(ordinary_lookups_keep_their_meaning_and_dirty_no_page) {
  assert_done(shell("LD_PRELOAD=" CROFT " drop_in_routes none"));
}

TEST(a_program_with_a_sanitizer_of_its_own_still_starts) {
  shell_write("done.c", "#include <stdio.h>\nint main(void) { return puts(\"done\") < 0; }\n");
  assert_status(shell("cc -fsanitize=address -static-libasan done.c -o sanitized"), 0);
  assert_done(shell("ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=" CROFT " ./sanitized"));
}

TEST(they_lead_to_an_inspector_that_is_in_front) {
  if (shell("test -e $BUILD/lib/croft/libcroft-leaks.so").status != 0) {
    skip();
  }
  assert_all_routes_hold("croft run --check -- drop_in_routes", "");
  assert_all_routes_hold("LD_PRELOAD=" CROFT " croft run --check -- drop_in_routes", "");
  Outcome leaks = shell("croft leaks -- drop_in_routes deep");
  assert_status(leaks, 0);
  assert_contains(leaks.out, "done\n");
  assert_contains(shell("LD_PRELOAD=" WRAPPER " croft record -o trace -- drop_in_routes deep").out,
                  "done\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(deep_binding_handles_and_versions_lead_to_croft),
      cmocka_unit_test(they_do_where_no_page_may_become_executable),
      cmocka_unit_test(they_do_in_a_program_that_holds_the_archive),
      cmocka_unit_test(they_do_with_a_wrapper_on_either_side),
      cmocka_unit_test(a_handle_for_another_allocator_leads_to_croft),
      cmocka_unit_test(ordinary_lookups_keep_their_meaning_and_dirty_no_page),
      cmocka_unit_test(a_program_with_a_sanitizer_of_its_own_still_starts),
      cmocka_unit_test(they_lead_to_an_inspector_that_is_in_front),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
