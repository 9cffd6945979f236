/* croft top and croft trim. */
#include "live/subject.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static json_t *take_reading(pid_t pid) {
  Outcome outcome = shell("croft top --json - %d", pid);
  assert_status(outcome, 0);
  json_t *reading = json_loads(outcome.out, 0, NULL);
  assert_non_null(reading);
  return reading;
}

static long long figure(const json_t *object, const char *key) {
  assert_true(json_is_integer(json_object_get(object, key)));
  return json_integer_value(json_object_get(object, key));
}

static void assert_sees_held_blocks(const char *command) {
  pid_t pid = subject_start(command);
  long long before = figure(take_reading(pid), "live_bytes");
  subject_tell("hold 32768 1024");
  subject_tell("hold 3 4194304");
  json_t *reading = take_reading(pid), *sizes = json_object_get(reading, "sizes");
  assert_int_equal(figure(reading, "live_bytes") - before, 44 * MIB);
  assert_in_range(figure(reading, "resident_bytes"), 44 * MIB, 56 * MIB);
  assert_int_equal(figure(json_array_get(sizes, 0), "size"), 1024);
  assert_in_range(figure(json_array_get(sizes, 0), "blocks"), 32768, 32770);
  assert_int_equal(figure(json_array_get(sizes, 1), "bytes"), 12 * MIB);
  subject_tell("release 0");
  assert_int_equal(figure(take_reading(pid), "live_bytes"), before);
}

TEST(a_sleeping_process_shows_its_live_bytes_exactly) {
  assert_sees_held_blocks(PRELOADED "live_subject");
}

TEST(so_does_a_stripped_static_one) {
  assert_sees_held_blocks("live_subject_static");
}

TEST(the_parts_add_up_to_the_resident_bytes_and_each_is_in_its_place) {
  pid_t pid = subject_start(PRELOADED "CROFT_OPTIONS=retain=1G live_subject");
  subject_tell("hold 131072 128");
  subject_tell("release 8");
  subject_tell("hold 400 20480");
  subject_tell("release 0");
  subject_tell("map 33554432");
  json_t *reading = take_reading(pid);
  assert_in_range(figure(reading, "live_bytes"), 2 * MIB, 3 * MIB);
  assert_in_range(figure(reading, "slab_free_bytes"), 13 * MIB, 15 * MIB);
  assert_in_range(figure(reading, "free_page_bytes") + figure(reading, "thread_cache_bytes"),
                  7 * MIB, 12 * MIB);
  assert_in_range(figure(reading, "other_bytes"), 30 * MIB, 36 * MIB);
  static const char *const parts[] = {"malloc_live_bytes", "thread_cache_bytes", "slab_free_bytes",
                                      "free_page_bytes",   "metadata_bytes",     "other_bytes",
                                      "file_bytes"};
  long long sum = -figure(reading, "not_resident_bytes");
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    sum += figure(reading, parts[i]);
  }
  assert_int_equal(sum, figure(reading, "resident_bytes"));
}

static long long counted_bytes(pid_t pid) {
  return (long long)subject_published(pid).reply.counted_bytes;
}

TEST(the_rate_counts_what_a_thread_cache_serves) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  assert_int_equal(figure(take_reading(pid), "allocated_bytes_per_second"), 0);
  shell("timeout 100 croft top %d >/dev/null 2>&1 &", pid);
  AWAIT(subject_published(pid).request.counting_beat != 0);
  for (int round = 0; round < 1000; round++) {
    subject_tell("hold 100 100");
    subject_tell("release 0");
  }
  assert_in_range(counted_bytes(pid), 10000000 - 130 * KIB, 10000000 + 10 * KIB);
  subject_tell("churn 2");
  AWAIT(figure(take_reading(pid), "allocated_bytes_per_second") > 100000);
}

TEST(a_stopped_process_can_be_read) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("hold 8192 1024");
  kill(pid, SIGSTOP);
  assert_in_range(figure(take_reading(pid), "live_bytes"), 8 * MIB, 9 * MIB);
}

TEST(a_process_whose_first_thread_has_ended_can_be_read) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("hold 8192 1024");
  subject_tell("churn 1");
  subject_tell("leave");
  assert_status(shell("until grep -q zombie /proc/%d/status; do sleep 0.01; done", pid), 0);
  assert_in_range(figure(take_reading(pid), "live_bytes"), 8 * MIB, 9 * MIB);
}

TEST(the_text_refreshes_and_keeps_a_programs_name_from_the_terminal) {
  assert_status(shell("cp \"$BUILD\"/tests/live_subject \"$(printf 'a\\033[2Jb')\""), 0);
  pid_t pid = subject_start(PRELOADED "./a*b");
  subject_tell("hold 8192 1024");
  Outcome outcome = shell("croft top --every 10ms --count 3 %d | tee shown", pid);
  assert_lacks(outcome.out, "\033");
  assert_string_equal(shell("grep -c '^  live blocks  *8.0[0-9] MiB' shown").out, "3\n");
}

TEST(the_collectors_heap_and_pauses_are_shown) {
  pid_t pid = subject_start("live_collected");
  subject_tell("collect");
  json_t *reading = take_reading(pid), *collector = json_object_get(reading, "collector");
  assert_in_range(figure(collector, "live_bytes"), 16 * MIB, 20 * MIB);
  assert_int_equal(figure(reading, "live_bytes"), figure(collector, "live_bytes"));
  assert_true(figure(collector, "heap_bytes") >= 16 * MIB);
  assert_true(figure(collector, "collections") >= 2);
  assert_in_range(figure(collector, "pause_longest_ns"), 1, figure(collector, "pause_total_ns"));
  assert_contains(shell("croft top --count 1 %d", pid).out, "collections so far");
  assert_contains(shell("croft trim %d", pid).err, "this needs Croft's malloc");
}

static pid_t start_with_free_memory(void) {
  pid_t pid = subject_start(PRELOADED "CROFT_OPTIONS=retain=1G live_subject");
  subject_tell("hold 65536 1024");
  subject_tell("release 0");
  assert_true(figure(take_reading(pid), "resident_bytes") > 64 * MIB);
  return pid;
}

TEST(a_busy_process_trims_and_says_how_much) {
  pid_t pid = start_with_free_memory();
  subject_tell("churn 1");
  Outcome outcome = shell("croft trim --wait 100 %d", pid);
  assert_contains(outcome.out, "gave back ");
  assert_in_range(atoi(strstr(outcome.out, "gave back ") + strlen("gave back ")), 62, 70);
  assert_true(figure(take_reading(pid), "resident_bytes") < 8 * MIB);
}

TEST(a_sleeping_process_trims_at_its_next_allocation) {
  pid_t pid = start_with_free_memory();
  Outcome outcome = shell("croft trim --wait 50ms %d", pid);
  assert_status(outcome, 0);
  assert_contains(outcome.out, "has yet to act");
  subject_tell("hold 1 1024");
  assert_true(figure(take_reading(pid), "resident_bytes") < 8 * MIB);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SUBJECT_TEST(a_sleeping_process_shows_its_live_bytes_exactly),
      SUBJECT_TEST(so_does_a_stripped_static_one),
      SUBJECT_TEST(the_parts_add_up_to_the_resident_bytes_and_each_is_in_its_place),
      SUBJECT_TEST(the_rate_counts_what_a_thread_cache_serves),
      SUBJECT_TEST(a_stopped_process_can_be_read),
      SUBJECT_TEST(a_process_whose_first_thread_has_ended_can_be_read),
      SUBJECT_TEST(the_text_refreshes_and_keeps_a_programs_name_from_the_terminal),
      SUBJECT_TEST(the_collectors_heap_and_pauses_are_shown),
      SUBJECT_TEST(a_busy_process_trims_and_says_how_much),
      SUBJECT_TEST(a_sleeping_process_trims_at_its_next_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
