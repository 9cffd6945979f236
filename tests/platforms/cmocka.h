/* The part of cmocka's interface that Croft's tests use, for the platforms that Debian has no
 * cmocka library for. Only scripts/platforms puts this on the include path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int (*CMFixtureFunction)(void **state);

struct CMUnitTest {
  const char *name;
  void (*test_func)(void **state);
  CMFixtureFunction setup_func, teardown_func;
  void *initial_state;
};

#define cmocka_unit_test_setup_teardown(test, setup, teardown)                                     \
  { #test, test, setup, teardown, NULL }
#define cmocka_unit_test_setup(test, setup) cmocka_unit_test_setup_teardown(test, setup, NULL)
#define cmocka_unit_test_teardown(test, down) cmocka_unit_test_setup_teardown(test, NULL, down)
#define cmocka_unit_test(test) cmocka_unit_test_setup_teardown(test, NULL, NULL)

/* Returns how many failed. */
int _cmocka_run_group_tests(const char *group, const struct CMUnitTest *tests, size_t count,
                            CMFixtureFunction setup, CMFixtureFunction teardown);
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
  _cmocka_run_group_tests(#tests, tests, sizeof(tests) / sizeof *(tests), setup, teardown)

/* Both leave the test. */
__attribute__((noreturn)) void _fail(const char *file, int line);
__attribute__((noreturn)) void skip(void);

#define print_message printf
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail() _fail(__FILE__, __LINE__)
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), fail())

void check_range(uintmax_t value, uintmax_t least, uintmax_t most, bool inside, const char *text,
                 const char *file, int line);
void check_equality(uintmax_t a, uintmax_t b, bool equal, const char *text, const char *file,
                    int line);
#define CHECK_EQUALITY(a, b, equal)                                                                \
  check_equality((uintmax_t)(a), (uintmax_t)(b), equal, #a " and " #b, __FILE__, __LINE__)
#define CHECK_RANGE(value, least, most, inside)                                                    \
  check_range((uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most), inside, #value, __FILE__, \
              __LINE__)

#define assert_int_equal(a, b) CHECK_EQUALITY(a, b, true)
#define assert_int_not_equal(a, b) CHECK_EQUALITY(a, b, false)
#define assert_ptr_equal(a, b) CHECK_EQUALITY(a, b, true)
#define assert_ptr_not_equal(a, b) CHECK_EQUALITY(a, b, false)
#define assert_true(condition) CHECK_EQUALITY(condition, 0, false)
#define assert_false(condition) CHECK_EQUALITY(condition, 0, true)
#define assert_non_null(pointer) CHECK_EQUALITY(pointer, 0, false)
#define assert_null(pointer) CHECK_EQUALITY(pointer, 0, true)
#define assert_string_equal(a, b) CHECK_EQUALITY(strcmp(a, b), 0, true)
#define assert_string_not_equal(a, b) CHECK_EQUALITY(strcmp(a, b), 0, false)
#define assert_memory_equal(a, b, size) CHECK_EQUALITY(memcmp(a, b, size), 0, true)
#define assert_memory_not_equal(a, b, size) CHECK_EQUALITY(memcmp(a, b, size), 0, false)
#define assert_in_range(value, least, most) CHECK_RANGE(value, least, most, true)
#define assert_not_in_range(value, least, most) CHECK_RANGE(value, least, most, false)
#define assert_return_code(result, error) CHECK_EQUALITY((result) < 0, 0, true)
