/* The system layer's formatting and option parsing. */
#include "support/process.h"

#include "os/message.h"
#include "os/options.h"

#define assert_formats_like_printf(...)                                                            \
  do {                                                                                             \
    char ours[128];                                                                                \
    char theirs[128];                                                                              \
    text_format(ours, sizeof ours, __VA_ARGS__);                                                   \
    snprintf(theirs, sizeof theirs, __VA_ARGS__);                                                  \
    assert_string_equal(ours, theirs);                                                             \
  } while (0)

TEST(formats_match_the_c_library) {
  assert_formats_like_printf("%d %d %u %ld", 0, -17, 4000000000U, INT64_MIN);
  assert_formats_like_printf("%zu %lx %p", SIZE_MAX, 0xabcUL, (void *)0x1230);
  assert_formats_like_printf("[%5d] [%-5d] [%05u] [%*s]", 42, 42, 42U, 4, "ab");
  assert_formats_like_printf("%.2f %10.1f %f %.0f", 0.004, -12.36, 1.5, 7.2);
  assert_formats_like_printf("%c%% %.*s", 'x', 3, "abcdef");
}

TEST(long_text_is_cut_and_terminated) {
  char text[6];
  assert_int_equal(text_format(text, sizeof text, "%s %d", "abcd", 123), 5);
  assert_string_equal(text, "abcd ");
}

TEST(sizes_take_units_and_refuse_overflow) {
  assert_true(options_set("limit", "3 MiB"));
  assert_int_equal(options.limit, 3 * MIB);
  assert_true(options_set("LIMIT", "2g"));
  assert_int_equal(options.limit, 2 * GIB);
  const char *bad[] = {"", "M", "-1", "1.5G", "12Q", "auto", "99999999999999999999", "16777216T"};
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    assert_false(options_set("limit", bad[i]));
    assert_int_equal(options.limit, 2 * GIB);
  }
}

TEST(an_option_reads_back_as_it_can_be_set) {
  char value[8];
  assert_true(options_set("huge", "0") && options_get("huge", value, sizeof value));
  assert_string_equal(value, "off");
  assert_true(options_get("retain", value, sizeof value));
  assert_string_equal(value, "auto");
  assert_true(options_set("retain", "1G"));
  assert_false(options_get("retain", value, sizeof value));
  assert_false(options_get("colour", value, sizeof value));
}

static void load_mixed_options(void) {
  char *environment[] = {"A=b", "CROFT_OPTIONS= stats , colour=red,,cache=101,retain = 4k\r\n",
                         NULL};
  options_load_from(environment);
  options_load_from(environment);
  REQUIRE(options.stats == 1 && options.cache == 3 && options.retain == 4096);
}

TEST(each_bad_setting_gets_one_warning_and_the_default) {
  Ending ending = run_in_child(load_mixed_options);
  assert_int_equal(ending.status, 0);
  assert_string_equal(
      ending.errors,
      "croft: CROFT_OPTIONS: there is no option named 'colour'; ignoring it\n"
      "croft: CROFT_OPTIONS: ignoring 'cache=101': the value must be a number from 0 to 100\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(formats_match_the_c_library),
      cmocka_unit_test(long_text_is_cut_and_terminated),
      cmocka_unit_test(sizes_take_units_and_refuse_overflow),
      cmocka_unit_test(an_option_reads_back_as_it_can_be_set),
      cmocka_unit_test(each_bad_setting_gets_one_warning_and_the_default),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
