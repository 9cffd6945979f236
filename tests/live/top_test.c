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

TEST(untouched_blocks_hide_no_other_memory_even_after_a_fork) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("untouched 32 8388608");
  subject_tell("hold 16384 1024");
  subject_tell("map 33554432");
  for (int forks = 0; forks < 2; forks++) {
    json_t *reading = take_reading(pid);
    assert_in_range(figure(reading, "other_bytes"), 30 * MIB, 36 * MIB);
    assert_in_range(figure(reading, "not_resident_bytes"), 220 * MIB, 260 * MIB);
    subject_tell("workers 1 0");
  }
}

TEST(a_small_size_that_grows_is_listed_beside_large_ones_that_do_not) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  for (int size = 256; size <= 65536; size *= 2) {
    char line[40];
    snprintf(line, sizeof line, "hold %d %d", 8 * (int)MIB / size, size);
    subject_tell(line);
  }
  subject_tell("leak 1");
  AWAIT(shell("croft top --count 1 %d | grep -E '^  2(08|24) B .* \\+'", pid).status == 0);
}

TEST(a_tree_has_each_process_and_their_sums) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  subject_tell("hold 4096 1024");
  subject_tell("workers 3 16384");
  json_t *tree = json_loads(shell("croft top --tree --json - %d", pid).out, 0, NULL);
  json_t *process, *processes = json_object_get(tree, "processes");
  assert_int_equal(json_array_size(processes), 4);
  assert_int_equal(figure(json_array_get(processes, 0), "pid"), pid);
  long long live = 0, resident = 0;
  size_t i;
  json_array_foreach(processes, i, process) {
    live += figure(process, "live_bytes");
    resident += figure(process, "resident_bytes");
  }
  assert_int_equal(figure(tree, "live_bytes"), live);
  assert_int_equal(figure(tree, "resident_bytes"), resident);
  assert_true(live >= 32 * (long long)MIB);
  assert_true(figure(tree, "proportional_bytes") < resident - 8 * (long long)MIB);
  assert_contains(shell("croft top --tree --count 1 %d", pid).out, " and 3 descendants on Croft");
  assert_contains(shell("croft top --count 1 %d", pid).out, "3 child processes on Croft");
  assert_null(json_object_get(take_reading(pid), "processes"));
}

TEST(a_tree_may_have_a_root_that_is_not_on_croft_and_gains_new_processes) {
  pid_t pid = subject_start("sh -c '" PRELOADED "setpriv --pdeathsig KILL live_subject; :'");
  assert_contains(shell("croft top %d", pid).err, "1 child process on Croft, which --tree");
  shell("timeout 100 croft top --tree --follow --every 10ms --json lines %d >/dev/null 2>&1 &",
        pid);
  AWAIT(shell("test -s lines").status == 0);
  subject_tell("workers 2 0");
  AWAIT(shell("tail -n 2 lines | head -n 1 | grep -o '\"pid\"' | wc -l | grep -x 4").status == 0);
}

TEST(following_writes_a_line_for_each_reading) {
  pid_t pid = subject_start(PRELOADED "live_subject");
  char *lines = shell("croft top --follow --json - --every 10ms --count 3 %d", pid).out;
  int count = 0;
  for (char *line; (line = strsep(&lines, "\n")) != NULL && *line != '\0'; count++) {
    assert_int_equal(figure(json_loads(line, 0, NULL), "pid"), pid);
  }
  assert_int_equal(count, 3);
  assert_status(shell("croft top --json - --count 3 %d", pid), 2);
}

TEST(the_prometheus_file_is_replaced_whole_and_says_when_the_process_has_ended) {
  assert_status(shell("cp \"$BUILD\"/tests/live_subject 'a\"b\\c'"), 0);
  pid_t pid = subject_start(PRELOADED "./a?b?c");
  subject_tell("hold 8192 1024");
  shell("mkdir out; timeout 100 croft top --every 10ms --prometheus out/m %d >shown 2>&1 &", pid);
  AWAIT(shell("ln out/m first").status == 0);
  AWAIT(shell("test first -ef out/m").status != 0);
  const char *text = shell("cat first").out;
  assert_contains(text, "# TYPE croft_live_bytes gauge\n");
  assert_contains(text,
                  shell("printf %%s 'croft_live_bytes{pid=\"%d\",program=\"a\\\"b\\\\c\"} %lld'",
                        pid, figure(take_reading(pid), "live_bytes"))
                      .out);
  assert_string_equal(
      shell("grep -vE '^(# (HELP|TYPE) croft_\\w+ .+|croft_\\w+\\{.*\\} [0-9.]+)$' first").out, "");
  kill(pid, SIGKILL);
  AWAIT(shell("grep '^croft_up.* 0$' out/m").status == 0);
  assert_string_equal(shell("ls out").out, "m\n");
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
}

TEST(trim_takes_the_collectors_free_pages) {
  pid_t pid = subject_start("env CROFT_OPTIONS=retain=1G live_collected");
  subject_tell("drop");
  json_t *before = json_object_get(take_reading(pid), "collector");
  assert_true(figure(before, "heap_bytes") >= 12 * MIB);
  assert_contains(shell("croft trim --wait 10ms %d", pid).out, "has yet to act");
  subject_tell("allocate");
  assert_in_range(figure(json_object_get(take_reading(pid), "collector"), "heap_bytes"), 0,
                  2 * MIB);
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

TEST(a_tree_is_trimmed_process_by_process) {
  pid_t pid = start_with_free_memory();
  subject_tell("workers 2 0");
  subject_tell("churn 1");
  Outcome outcome = shell("croft trim --tree --wait 100 %d | tee said", pid);
  assert_string_equal(shell("grep -c 'pid .* gave back [67].\\.. MiB' said").out, "3\n");
  assert_contains(outcome.out, "In all, 3 processes gave back");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SUBJECT_TEST(a_sleeping_process_shows_its_live_bytes_exactly),
      SUBJECT_TEST(so_does_a_stripped_static_one),
      SUBJECT_TEST(the_parts_add_up_to_the_resident_bytes_and_each_is_in_its_place),
      SUBJECT_TEST(untouched_blocks_hide_no_other_memory_even_after_a_fork),
      SUBJECT_TEST(a_small_size_that_grows_is_listed_beside_large_ones_that_do_not),
      SUBJECT_TEST(a_tree_has_each_process_and_their_sums),
      SUBJECT_TEST(a_tree_may_have_a_root_that_is_not_on_croft_and_gains_new_processes),
      SUBJECT_TEST(following_writes_a_line_for_each_reading),
      SUBJECT_TEST(the_prometheus_file_is_replaced_whole_and_says_when_the_process_has_ended),
      SUBJECT_TEST(the_rate_counts_what_a_thread_cache_serves),
      SUBJECT_TEST(a_stopped_process_can_be_read),
      SUBJECT_TEST(a_process_whose_first_thread_has_ended_can_be_read),
      SUBJECT_TEST(the_text_refreshes_and_keeps_a_programs_name_from_the_terminal),
      SUBJECT_TEST(the_collectors_heap_and_pauses_are_shown),
      SUBJECT_TEST(trim_takes_the_collectors_free_pages),
      SUBJECT_TEST(a_busy_process_trims_and_says_how_much),
      SUBJECT_TEST(a_sleeping_process_trims_at_its_next_allocation),
      SUBJECT_TEST(a_tree_is_trimmed_process_by_process),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
