/* The .deb meets Debian's policy, and does not depend on when or where it is built. */
#include "support/shell.h"

#define PACK "cpack --config \"$BUILD\"/CPackConfig.cmake -B "

static void pack_once(void) {
  require_package("dpkg", "command -v dpkg-deb");
  assert_status(shell("test -d first || " PACK "first"), 0);
}

TEST(lintian_finds_no_error) {
  require_package("lintian", "command -v lintian");
  pack_once();
  assert_status(shell("lintian --fail-on error first/*.deb"), 0);
}

TEST(packing_again_later_gives_the_same_bytes) {
  pack_once();
  assert_status(shell("sleep 1; TZ=Asia/Tokyo " PACK "second && cmp first/*.deb second/*.deb"), 0);
}

TEST(a_strict_umask_does_not_reach_the_installed_files) {
  pack_once();
  assert_status(shell("umask 077; " PACK "strict"), 0);
  assert_string_equal(shell("dpkg-deb -c strict/*.deb").out, shell("dpkg-deb -c first/*.deb").out);
}

TEST(nothing_in_it_says_where_it_was_built) {
  pack_once();
  assert_status(shell("dpkg-deb -x first/*.deb root"), 0);
  assert_string_equal(
      shell("grep -rlF -e \"$BUILD/\" -e \"$SOURCE/\" root/usr/bin root/usr/lib").out, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lintian_finds_no_error),
      cmocka_unit_test(packing_again_later_gives_the_same_bytes),
      cmocka_unit_test(a_strict_umask_does_not_reach_the_installed_files),
      cmocka_unit_test(nothing_in_it_says_where_it_was_built),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
