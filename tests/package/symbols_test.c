/* Programs linked with an earlier version still load. symbols/ lists what each library has
 * promised; client/api.c holds the types. */
#include "support/shell.h"

static void assert_keeps_promises(const char *library, const char *soname, const char *lists) {
  assert_contains(shell("readelf -d \"$BUILD\"/lib/%s | grep SONAME", library).out, soname);
  Outcome missing = shell("nm -D --defined-only -j \"$BUILD\"/lib/%s >exported &&"
                          "(cd \"$SOURCE\"/tests/package/symbols && cat %s) >promised &&"
                          "! grep -vxFf exported promised",
                          library, lists);
  assert_status(missing, 0);
}

/* Of the library last looked at. */
static const char *unpromised(void) {
  return shell("grep -vxFf promised exported").out;
}

TEST(the_allocator_exports_what_it_promised_and_no_more) {
  assert_keeps_promises("libcroft.so", "[libcroft.so.0]", "croft.txt malloc.txt");
  assert_string_equal(unpromised(), "");
}

TEST(the_prefixed_build_exports_only_croft_names) {
  assert_keeps_promises("libcroft-prefixed.so", "[libcroft-prefixed.so.0]", "croft.txt");
  assert_string_equal(unpromised(), "");
}

TEST(the_collector_exports_what_it_promised) {
  assert_keeps_promises("croft/libgc.so.1", "[libgc.so.1]", "gc.txt");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_allocator_exports_what_it_promised_and_no_more),
      cmocka_unit_test(the_prefixed_build_exports_only_croft_names),
      cmocka_unit_test(the_collector_exports_what_it_promised),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
