/* glibc's settings for its malloc keep their meaning. */
#include "support/shell.h"

#include <stdlib.h>

#define assert_finds(environment, steps, expected)                                                 \
  do {                                                                                             \
    Outcome outcome = shell("%s drop_in_tuned %s", environment, steps);                            \
    assert_string_equal(outcome.err, "");                                                          \
    assert_string_equal(outcome.out, expected " ");                                                \
  } while (0)

TEST(each_spelling_sets_the_same_option) {
  const char *names = "retain mmap_threshold arenas";
  assert_finds("", names, "auto auto 0");
  assert_finds("MALLOC_TRIM_THRESHOLD_=9000000 MALLOC_MMAP_THRESHOLD_=200000 MALLOC_ARENA_MAX=2",
               names, "9000000 200000 2");
  assert_finds("GLIBC_TUNABLES=glibc.malloc.arena_max=2:glibc.rtld.nns=2:glibc.malloc.hugetlb=1:"
               "glibc.malloc.trim_threshold=9000000:glibc.malloc.mmap_threshold=200000",
               "retain mmap_threshold arenas huge", "9000000 200000 2 on");
  assert_finds("", "-1=9000000 -3=200000 -8=2 retain mmap_threshold arenas",
               "1 1 1 9000000 200000 2");
}

TEST(the_more_specific_setting_prevails) {
  assert_finds("GLIBC_TUNABLES=glibc.malloc.arena_max=3 MALLOC_ARENA_MAX=2", "arenas", "3");
  assert_finds("CROFT_OPTIONS=arenas=4 GLIBC_TUNABLES=glibc.malloc.arena_max=3",
               "arenas -8=5 arenas", "4 1 5");
}

TEST(a_program_can_keep_its_heap) {
  assert_finds("", "mapped", "1");
  assert_finds("", "kept", "0");
  assert_finds("MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=2000000000", "mapped kept", "0 1");
  assert_finds("MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=-1", "kept", "1");
  assert_finds("MALLOC_MMAP_THRESHOLD_=500000000 MALLOC_TOP_PAD_=500000000", "mapped kept", "0 1");
}

TEST(two_settings_for_one_option_may_come_in_either_order) {
  assert_finds("", "-3=131072 -4=65536 mapped -4=0 -3=131072 mapped -4=9 mapped",
               "1 1 2 1 1 0 1 2");
  assert_finds("", "-2=131072 retain -2=9000000 -1=5 retain -2=0 retain", "1 auto 1 1 9000000 1 5");
}

TEST(mallopt_accepts_what_tunes_only_glibc) {
  assert_finds("", "1=0 -5=3 -7=4 -8=0 -100=1 arenas huge", "1 1 1 1 1 0 auto");
}

TEST(numbers_are_read_as_glibc_reads_them) {
  assert_finds("MALLOC_TRIM_THRESHOLD_=0x100000 MALLOC_ARENA_MAX=010", "retain arenas",
               "1048576 8");
  assert_finds("MALLOC_ARENA_MAX=' 2 \r' MALLOC_TRIM_THRESHOLD_=", "arenas retain", "2 auto");
  assert_finds("GLIBC_TUNABLES='::glibc.malloc.top_pad=: glibc.malloc.arena_max=2\r\n:'", "arenas",
               "2");
  assert_finds("MALLOC_ARENA_MAXIMUM=2 GLIBC_TUNABLES=xglibc.malloc.arena_max=2", "arenas", "0");
}

TEST(a_bad_value_is_named_and_ignored) {
  Outcome outcome = shell("MALLOC_TRIM_THRESHOLD_=64M drop_in_tuned retain");
  assert_string_equal(outcome.out, "auto ");
  assert_string_equal(outcome.err, "croft: ignoring MALLOC_TRIM_THRESHOLD_=64M: the value must be "
                                   "a whole number, with no unit\n");
}

int main(void) {
  clearenv();
  setenv("PATH", "/usr/bin:/bin", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_spelling_sets_the_same_option),
      cmocka_unit_test(the_more_specific_setting_prevails),
      cmocka_unit_test(a_program_can_keep_its_heap),
      cmocka_unit_test(two_settings_for_one_option_may_come_in_either_order),
      cmocka_unit_test(mallopt_accepts_what_tunes_only_glibc),
      cmocka_unit_test(numbers_are_read_as_glibc_reads_them),
      cmocka_unit_test(a_bad_value_is_named_and_ignored),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
