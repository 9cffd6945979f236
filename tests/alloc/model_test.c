/* Built three ways: plainly, under UndefinedBehaviorSanitizer and under ThreadSanitizer. */
#include "model.h"

static Model model;

static void run(size_t threads, size_t generations, size_t steps, size_t steps_between_checks) {
  model.steps = steps / SLOWDOWN;
  model.steps_between_checks = steps_between_checks;
  model.heap = croft_heap_create();
  while (generations-- > 0) {
    pthread_t others[32];
    for (size_t i = 1; i < threads; i++) {
      others[i] = start_thread(model_run, &model);
    }
    model_run(&model);
    for (size_t i = 1; i < threads; i++) {
      pthread_join(others[i], NULL);
    }
  }
  model_finish(&model, 0);
  /* Where base pages are larger, the allocator's own records take up only parts of a few. */
  REQUIRE_AT_MOST(stats().held - stats().idle, 4 * ((size_t)getpagesize() - 4 * KIB));
}

ISOLATED_TEST(one_thread_agrees_with_the_model) {
  run(1, 1, 300000, 1000);
}

ISOLATED_TEST(a_few_threads_agree_with_the_model) {
  run(3, 2, 80000, 2500);
}

ISOLATED_TEST(more_threads_than_arenas_agree_with_the_model) {
  run(24, 4, 4000, 390);
}

ISOLATED_TEST(the_heap_stays_sound_at_its_limit) {
  REQUIRE(croft_set_option("limit", "6M") && croft_set_option("retain", "0"));
  model.may_fail = true;
  run(3, 1, 40000, 1000);
  /* Each 4 KiB in use can keep a whole base page from being given back. */
  REQUIRE_AT_MOST(stats().peak_held, 6 * MIB * ((size_t)getpagesize() / (4 * KIB)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_thread_agrees_with_the_model),
      cmocka_unit_test(a_few_threads_agree_with_the_model),
      cmocka_unit_test(more_threads_than_arenas_agree_with_the_model),
      cmocka_unit_test(the_heap_stays_sound_at_its_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
