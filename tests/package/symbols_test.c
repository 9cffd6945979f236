/* Programs linked with an earlier version still load. symbols/ lists what each library has
 * promised; client/api.c holds the types. The collector's names are libgc's, and in tests/gc. */
#include "support/shell.h"

static void assert_keeps_promises(const char *library, const char *soname, const char *lists) {
  assert_contains(shell("readelf -d \"$BUILD\"/lib/%s | grep SONAME", library).out, soname);
  assert_status(shell("nm -D --defined-only -j \"$BUILD\"/lib/%s | sort >exported &&"
                      "(cd \"$SOURCE\"/tests/package/symbols && sort %s) | diff - exported",
                      library, lists),
                0);
}

TEST(the_allocator_exports_what_it_promised_and_no_more) {
  assert_keeps_promises("libcroft.so", "[libcroft.so.0]",
                        "croft.txt malloc.txt peers.txt wrappers.txt");
}

TEST(the_archive_defines_the_same_but_for_the_wrappers) {
  assert_status(shell("nm -g --defined-only -j \"$BUILD\"/lib/libcroft.a | grep '^[^:]*[^:]$' |"
                      "sort >defined && (cd \"$SOURCE\"/tests/package/symbols &&"
                      "sort croft.txt malloc.txt peers.txt) | diff - defined"),
                0);
}

TEST(the_prefixed_build_exports_only_croft_names) {
  assert_keeps_promises("libcroft-prefixed.so", "[libcroft-prefixed.so.0]", "croft.txt");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_allocator_exports_what_it_promised_and_no_more),
      cmocka_unit_test(the_archive_defines_the_same_but_for_the_wrappers),
      cmocka_unit_test(the_prefixed_build_exports_only_croft_names),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
