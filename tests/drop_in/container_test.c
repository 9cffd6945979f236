/* The environment of the manual's Dockerfile suits the tools that entry points use. */
#include "support/shell.h"

/* Its line ENV, with the built library. */
#define IN_IMAGE                                                                                   \
  "env $(sed -n 's/^ENV //p' \"$SOURCE\"/docs/production.md) LD_PRELOAD=$BUILD/lib/libcroft.so "

static void assert_runs_as_on_glibc(const char *command) {
  require(command);
  Outcome outcome = shell(IN_IMAGE "%s", command);
  assert_status(outcome, 0);
  assert_string_equal(outcome.out, shell("%s", command).out);
}

TEST(a_large_program_has_the_background_thread_there) {
  Outcome outcome =
      shell(IN_IMAGE "perl -e '$text = 1 x 9e6; print 0 + (@all = </proc/$$/task/*>)'");
  assert_string_equal(outcome.out, "2");
}

TEST(setpriv_drops_root) {
  assert_runs_as_on_glibc("setpriv --reuid=65534 --regid=65534 --clear-groups id");
}

TEST(nsenter_enters_a_mount_namespace) {
  assert_runs_as_on_glibc("nsenter --mount=/proc/self/ns/mnt id");
}

TEST(unshare_makes_a_user_namespace) {
  assert_runs_as_on_glibc("unshare --map-root-user id -u");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_large_program_has_the_background_thread_there),
      cmocka_unit_test(setpriv_drops_root),
      cmocka_unit_test(nsenter_enters_a_mount_namespace),
      cmocka_unit_test(unshare_makes_a_user_namespace),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
