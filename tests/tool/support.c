/* Numbers and text, as users type and read them. */

#include "support/format.h"
#include "support/names.h"
#include "support/parse.h"
#include "support/test.h"
#include "support/text.h"

#include <glib.h>

TEST(sizes_and_durations_take_the_usual_units) {
  uint64_t bytes;
  assert_true(parse_size("4096", &bytes) && bytes == 4096);
  assert_true(parse_size("64k", &bytes) && bytes == 65536);
  assert_true(parse_size("1.5 MiB", &bytes) && bytes == 1572864);
  assert_true(parse_size("2GB", &bytes) && bytes == UINT64_C(1) << 31);
  double seconds;
  assert_true(parse_duration("250ms", &seconds) && seconds == 0.25);
  assert_true(parse_duration("1.5m", &seconds) && seconds == 90);
}

TEST(anything_else_is_refused) {
  const char *bad[] = {"",
                       "-1",
                       " 1",
                       "1e3",
                       "0x10",
                       "nan",
                       "inf",
                       ".",
                       "1.2.3",
                       "1,5",
                       "1Q",
                       "K",
                       "99999999999999999999"};
  for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
    assert_false(parse_count(bad[i], &(uint64_t){0}));
    assert_false(parse_size(bad[i], &(uint64_t){0}));
    assert_false(parse_duration(bad[i], &(double){0}));
  }
}

TEST(rounding_carries_into_the_next_unit) {
  assert_string_equal(format_bytes(1023).text, "1023 B");
  assert_string_equal(format_bytes(1048575).text, "1.00 MiB");
  assert_string_equal(format_bytes(9.999 * 1024).text, "10.0 KiB");
  assert_string_equal(format_seconds(0.9999).text, "1.00 s");
  assert_string_equal(format_seconds(0.0123).text, "12.3 ms");
  assert_string_equal(format_seconds(0).text, "0 s");
  assert_string_equal(format_count(-1234567).text, "-1,234,567");
  assert_string_equal(format_number(0.05).text, "0.0500");
}

TEST(text_keeps_its_characters_and_loses_its_controls) {
  assert_string_equal(text_line("é→😀\t\033[2J\n"), "é→😀 \\x1b[2J ");
  assert_string_equal(text_printable("\xc2\x9b \xed\xa0\x80 \xe2\x82"),
                      "\\xc2\\x9b \\xed\\xa0\\x80 \\xe2\\x82");
  assert_string_equal(shell_join((char *[]){"a/b", "", "it's", "$x", NULL}),
                      "a/b '' 'it'\\''s' '$x'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizes_and_durations_take_the_usual_units),
      cmocka_unit_test(anything_else_is_refused),
      cmocka_unit_test(rounding_carries_into_the_next_unit),
      cmocka_unit_test(text_keeps_its_characters_and_loses_its_controls),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
