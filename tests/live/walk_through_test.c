/* The steps of docs/growing.md. */
#include "live/subject.h"

TEST(top_and_profile_find_the_leak_in_the_example_server) {
  pid_t pid = subject_start("sh -c 'echo; exec " PRELOADED "$BUILD/examples/leaky_server'");
  AWAIT(shell("test $(ls /proc/%d/task | wc -l) = 5", pid).status == 0);
  AWAIT(shell("croft top --every 0.2 --count 1 %d | grep '^  192 B .* +'", pid).status == 0);
  Outcome profile = shell("croft profile --pid %d --seconds 2 --interval 1", pid);
  assert_status(profile, 0);
  assert_contains(profile.err, " a second, allocated at\n    open_session");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SUBJECT_TEST(top_and_profile_find_the_leak_in_the_example_server),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
