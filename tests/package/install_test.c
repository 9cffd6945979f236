/* This build, installed or packaged, is whole and stands alone. */
#include "support/shell.h"

static int install_and_move(void **state) {
  (void)state;
  /* Naming the component keeps the manifest of a real installation from being overwritten. */
  return shell("DESTDIR=$PWD/stage cmake --install \"$BUILD\" --prefix /opt/croft"
               "  --component Unspecified && mv stage/opt/croft moved")
      .status;
}

static void assert_the_command_works(const char *prefix) {
  Outcome run = shell("%s/bin/croft run -- cat /proc/self/maps", prefix);
  assert_status(run, 0);
  assert_contains(run.out, shell("printf %%s/lib/libcroft.so $(realpath %s)", prefix).out);
  assert_lacks(run.out, shell("printf %%s/lib \"$BUILD\"").out);
  assert_status(shell("%s/bin/croft bench gc-strings start-up --steps 100 --runs 1 --json out.json"
                      "&& grep -q wall_s out.json && ! grep '\"error\"' out.json",
                      prefix),
                0);
}

TEST(destdir_gets_nothing_outside_the_prefix) {
  assert_string_equal(shell("find stage").out, "stage\nstage/opt\n");
}

TEST(the_command_works_where_it_was_moved_to) {
  assert_the_command_works("moved");
}

TEST(everything_that_the_command_needs_is_installed) {
  const char *list =
      "cd \"%s\" && find bin lib ! -type d ! -path '*/cmake/*' ! -name '*.pc' | sort";
  assert_string_equal(shell(list, "moved").out, shell(list, "$BUILD").out);
}

TEST(nothing_installed_leads_back_to_the_build_or_the_prefix) {
  assert_string_equal(
      shell("grep -rIlF -e \"$BUILD/\" -e \"$SOURCE/\" -e /opt/croft moved/lib moved/include").out,
      "");
  assert_string_equal(shell("find moved -type l -lname '/*'").out, "");
  assert_string_equal(
      shell("find moved -type f -exec readelf -d {} + 2>/dev/null | grep 'PATH).*[[:]/'").out, "");
}

TEST(no_file_can_replace_or_hide_one_of_the_systems_libgc) {
  assert_string_equal(
      shell("find moved/lib moved/include -name croft -prune -o"
            "  \\( -name 'gc*' -o -name '*-gc*' -o -name 'libgc*' -o -name 'libcord*' \\) -print")
          .out,
      "");
}

TEST(the_debian_package_unpacks_into_a_working_installation) {
  require_package("dpkg", "command -v dpkg-deb");
  assert_status(shell("cpack --config \"$BUILD\"/CPackConfig.cmake -B deb &&"
                      "dpkg-deb -x deb/croft_" VERSION "_*.deb root"),
                0);
  assert_the_command_works("root/usr");
  const char *depends = shell("dpkg-deb -f deb/*.deb Depends").out;
  assert_contains(depends, "libjansson");
  assert_lacks(depends, "libgc1");
  assert_string_equal(shell("dpkg-deb -c deb/*.deb | grep -v ' root/root '").out, "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(destdir_gets_nothing_outside_the_prefix),
      cmocka_unit_test(the_command_works_where_it_was_moved_to),
      cmocka_unit_test(everything_that_the_command_needs_is_installed),
      cmocka_unit_test(nothing_installed_leads_back_to_the_build_or_the_prefix),
      cmocka_unit_test(no_file_can_replace_or_hide_one_of_the_systems_libgc),
      cmocka_unit_test(the_debian_package_unpacks_into_a_working_installation),
  };
  return cmocka_run_group_tests(tests, install_and_move, NULL);
}
