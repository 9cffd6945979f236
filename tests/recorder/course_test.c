/* Finding when a process grew, on curves that are known. */
#include "support/test.h"
#include "why/course.h"

enum { READINGS = 201 }; /* one a second */

typedef struct FoundRise {
  int start, end; /* seconds, or -1 */
  double mib_a_second;
} FoundRise;

static FoundRise rise_of(int (*mib_at)(int second)) {
  static RecordReading readings[READINGS];
  g_autoptr(GPtrArray) list = g_ptr_array_new();
  for (int i = 0; i < READINGS; i++) {
    uint64_t bytes = (uint64_t)mib_at(i) * MIB;
    readings[i] = (RecordReading){.time = 1000 * (uint64_t)i, .resident = bytes, .held = bytes};
    g_ptr_array_add(list, &readings[i]);
  }
  static const RecordHead head;
  Course course = course_of(&(Recorded){&head, {{.readings = list}}, 1});
  return course.rise_start == NULL
             ? (FoundRise){-1, -1, 0}
             : (FoundRise){(int)(course.rise_start->reading - readings),
                           (int)(course.rise_end->reading - readings), course_rate(&course) / MIB};
}

static int load_then_leak(int second) {
  return second < 5 ? 100 * second : 495 + second;
}

TEST(a_steep_start_is_no_part_of_the_leak) {
  FoundRise rise = rise_of(load_then_leak);
  assert_int_equal(rise.start, 5);
  assert_int_equal(rise.end, 200);
  assert_float_equal(rise.mib_a_second, 1, 0.001);
}

static int level_then_leak(int second) {
  return 100 + 4 * MAX(second - 150, 0);
}

TEST(a_late_leak_begins_where_it_does) {
  assert_int_equal(rise_of(level_then_leak).start, 150);
}

static int stairs(int second) {
  return 100 + second / 40 * 50;
}

static int saw(int second) {
  return 100 + second + (200 - second) % 10 * 20;
}

static int leak_then_last_straw(int second) {
  return 100 + second + (second == 200) * 40;
}

TEST(steps_teeth_and_a_last_straw_do_not_hide_a_long_leak) {
  assert_in_range(rise_of(stairs).start, 0, 39);
  assert_in_range(rise_of(saw).start, 0, 10);
  assert_int_equal(rise_of(leak_then_last_straw).start, 0);
}

static int creep_then_burst(int second) {
  return 100 + second / 20 + (second == 200) * 400;
}

TEST(a_burst_that_outweighs_the_rest_is_the_growth) {
  assert_int_equal(rise_of(creep_then_burst).start, 199);
}

static int rise_then_level(int second) {
  return 100 + 10 * MIN(second, 20);
}

static int jitter(int second) {
  return 300 + second % 3;
}

TEST(a_process_that_has_levelled_off_is_not_growing) {
  FoundRise rise = rise_of(rise_then_level);
  assert_int_equal(rise.start, 0);
  assert_int_equal(rise.end, 20);
  assert_int_equal(rise_of(jitter).start, -1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_steep_start_is_no_part_of_the_leak),
      cmocka_unit_test(a_late_leak_begins_where_it_does),
      cmocka_unit_test(steps_teeth_and_a_last_straw_do_not_hide_a_long_leak),
      cmocka_unit_test(a_burst_that_outweighs_the_rest_is_the_growth),
      cmocka_unit_test(a_process_that_has_levelled_off_is_not_growing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
