/* Croft's fork handlers are registered before any library's, so that they prepare last. */
#include "common.h"

void allocate_under_lock(void);

static void *keep_allocating(void *unused) {
  for (;;) {
    allocate_under_lock();
    usleep(10);
  }
  return unused;
}

ISOLATED_TEST(a_librarys_fork_handler_may_wait_for_a_thread_that_allocates) {
  start_thread(keep_allocating, NULL);
  for (int i = 0; i < 200; i++) {
    REQUIRE(run_in_child(allocate_under_lock).status == 0);
  }
  REQUIRE(stats().arena_locks > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_librarys_fork_handler_may_wait_for_a_thread_that_allocates),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
