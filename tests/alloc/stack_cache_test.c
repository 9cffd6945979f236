/* glibc keeps 40 MiB of ended threads' stacks. Past that it calls free under its lock on them, and
   in a detached thread after the destructors have run. */
#include "common.h"

enum { THREADS = 16 };

static pthread_barrier_t barrier;

static void *meet(void *allocates) {
  free_chain(build_chain(allocates != NULL ? 4 * KIB : 0, 48));
  pthread_barrier_wait(&barrier);
  return NULL;
}

static void start_threads(pthread_t *threads, int detach_state, bool some_allocate) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * MIB);
  pthread_attr_setdetachstate(&attributes, detach_state);
  for (size_t i = 0; i < THREADS; i++) {
    void *allocates = some_allocate && i % 4 == 0 ? &barrier : NULL;
    REQUIRE(pthread_create(&threads[i], &attributes, meet, allocates) == 0);
  }
  pthread_barrier_wait(&barrier);
}

ISOLATED_TEST(a_thread_does_not_give_up_the_cache_of_the_one_before_it_on_its_stack) {
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  croft_free(filled(100));
  for (int round = 0; round < 60; round++) {
    pthread_t threads[THREADS];
    start_threads(threads, PTHREAD_CREATE_DETACHED, round >= 30);
    while (process_status("Threads:") > 1) {
      usleep(100);
    }
    REQUIRE_AT_MOST(stats().threads - 1, 4 * THREADS); /* The dead are noticed a few at a time. */
    croft_verify();
  }
}

static void join_many_threads(void) {
  pthread_t threads[THREADS];
  start_threads(threads, PTHREAD_CREATE_JOINABLE, false);
  for (size_t i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
  }
}

/* The child has free pages to give back, and no thread yet to do it. */
static void join_while_the_background_thread_is_due(void) {
  for (int round = 0; round < 16; round++) {
    join_many_threads();
  }
}

ISOLATED_TEST(the_background_thread_is_not_started_under_that_lock) {
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  REQUIRE(croft_set_option("background", "on"));
  croft_free(filled(4 * MIB));
  REQUIRE(run_in_child(join_while_the_background_thread_is_due).status == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_thread_does_not_give_up_the_cache_of_the_one_before_it_on_its_stack),
      cmocka_unit_test(the_background_thread_is_not_started_under_that_lock),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
