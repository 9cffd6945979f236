/* Every place that names the release agrees with CMakeLists.txt. */
#include "support/shell.h"

TEST(the_command_and_its_manual_pages_have_the_version) {
  assert_string_equal(shell("croft --version").out, "croft " VERSION "\n");
  assert_string_equal(
      shell("grep -h '^.TH' \"$BUILD\"/share/man/man*/* | cut -d'\"' -f4 | sort -u").out,
      "croft " VERSION "\n");
}

TEST(the_crate_has_the_version) {
  assert_contains(shell("cat \"$SOURCE\"/bindings/rust/Cargo.toml").out,
                  "\nversion = \"" VERSION "\"\n");
}

TEST(the_packages_have_the_version) {
  assert_contains(shell("cat \"$BUILD\"/CPackConfig.cmake").out,
                  "set(CPACK_PACKAGE_VERSION \"" VERSION "\")");
  assert_contains(shell("cat \"$BUILD\"/package/lib/pkgconfig/croft.pc").out,
                  "\nVersion: " VERSION "\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_command_and_its_manual_pages_have_the_version),
      cmocka_unit_test(the_crate_has_the_version),
      cmocka_unit_test(the_packages_have_the_version),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
